"""Chooses the reader that a source needs, and checks that the file or database setting that it reads is there.

A reader is a function that takes a `Feed` and emits the source's rows to it, in batches.
"""

from functools import partial
from pathlib import Path

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import Source
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.sources import python, sql
from sitemap_pipeline.sources.csv_file import read_csv
from sitemap_pipeline.sources.feed import Feed, Reader
from sitemap_pipeline.sources.frames import emit_dicts
from sitemap_pipeline.sources.parquet_file import read_parquet
from sitemap_pipeline.sources.sitemap_file import read_sitemap
from sitemap_pipeline.sources.url_lists import read_list

MAX_FILE_BYTES = 64 << 30
MAX_QUERY_BYTES = 1 << 20


def reader(site: Site, name: str, settings: Settings) -> Reader:
    """Gives the reader for the source with this name. No row is read until the reader is called.

    The settings give the size of a query's batches, and the origins on which an old sitemap's pages are placed.

    Nothing of the user's Dagster project is at hand here. So a Python source is given no resources, and an asset source
    raises ConfigError. Within a project, `orchestration/` makes the readers of those two kinds instead.
    """
    source = site.sources[name]
    if source.is_sql:
        database, query = site.database_of(name), query_of(site, name)
        site.database_url(database)  # a variable that is not set is an error now, not in the middle of a run
        return partial(sql.read_query, site=site, database=database, query=query, batch_size=settings.batch_size)
    if source.python:
        return python.function_reader(site, name, {})
    if source.asset:
        raise python.only_in_dagster(site, name, f"the asset {source.asset}")
    if source.pages is not None:
        return partial(_read_inline_pages, source=source)
    return _file_reader(site, name, settings)


def _file_reader(site: Site, name: str, settings: Settings) -> Reader:
    source = site.sources[name]
    path = _existing_file(site, name, "file", MAX_FILE_BYTES)
    extension = _extension(path.name)
    if extension == ".xml":
        return partial(read_sitemap, path=path, site=site, settings=settings, encoding=source.encoding)
    if extension in (".csv", ".tsv"):
        return partial(read_csv, path=path, source=source)
    if extension == ".txt":
        return partial(read_list, path=path, encoding=source.encoding)
    if path.suffix.lower() == ".parquet":
        return partial(read_parquet, path=path)
    raise ConfigError(
        f'{site.where("sources", name, "file")}: source "{name}" cannot read {path.name}. Use a file that ends in '
        ".xml, .txt, .csv or .tsv, with or without .gz, or in .parquet. Save a spreadsheet as CSV."
    )


def _extension(file: str) -> str:
    """A file's extension in lower case, before any `.gz`."""
    return Path(file.lower().removesuffix(".gz")).suffix


def query_of(site: Site, name: str) -> str:
    """Gives a source's SQL, from `query` or from `query_file`. It is empty for a source that has neither."""
    source = site.sources[name]
    if source.query_file is None:
        return source.query or ""
    path = _existing_file(site, name, "query_file", MAX_QUERY_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{site.where('sources', name, 'query_file')}: save {path.name} as UTF-8.") from None


def has_own_keys(source: Source) -> bool:
    """Whether the rows come with a `key` column that the site file need not name."""
    return source.pages is not None or _extension(source.file or "") == ".xml"


def _existing_file(site: Site, name: str, setting: str, limit: int) -> Path:
    """Gives the file that a source names under `setting`, which must exist and have at most `limit` bytes."""
    path = site.resolve(getattr(site.sources[name], setting))
    problem = f'{site.where("sources", name, setting)}: source "{name}" reads {path}'
    if not path.is_file():
        raise ConfigError(f"{problem}, which is not a file. Paths start at the site file's folder.")
    if path.stat().st_size > limit:
        raise ConfigError(f"{problem}, which is over the limit of {limit:,} bytes.")
    return path


def _read_inline_pages(feed: Feed, source: Source) -> None:
    emit_dicts(feed, (page.model_dump(exclude_none=True) for page in source.pages or ()), names=["path", "key"])
