"""Which reader a source needs."""

from functools import partial
from pathlib import Path

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import Source
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.sources import python, sql, tables
from sitemap_pipeline.sources.feed import Feed, Reader
from sitemap_pipeline.sources.frames import column_name, emit_dicts
from sitemap_pipeline.sources.sitemap_file import read_sitemap

MAX_FILE_BYTES = 64 << 30
MAX_QUERY_BYTES = 1 << 20


def reader(site: Site, name: str, *, batch_size: int) -> Reader:
    source = site.sources[name]
    if source.is_sql:
        database, query = site.database_of(name), query_of(site, name)
        site.database_url(database)  # a variable that is not set is an error now, not in the middle of a run
        return partial(sql.read_query, site=site, database=database, query=query, batch_size=batch_size)
    if source.python:
        return partial(python.read_function, reference=source.python, folder=site.file.parent)
    if source.pages is not None:
        return partial(_read_pages, source=source)
    path = _existing(site, name, "file", MAX_FILE_BYTES)
    suffix = path.suffix.lower()
    if path.name.lower().endswith((".xml", ".xml.gz")):
        return partial(read_sitemap, path=path, site=site)
    if suffix in (".csv", ".tsv"):
        wanted = [column_name(column) for column in source.placeholders]
        return partial(tables.read_csv, path=path, wanted=wanted)
    if suffix in (".txt", ".parquet"):
        return partial(tables.read_list if suffix == ".txt" else tables.read_parquet, path=path)
    raise ConfigError(
        f'{site.where("sources", name, "file")}: source "{name}" cannot read {path.name}. '
        "Use a file that ends in .xml, .xml.gz, .txt, .csv, .tsv or .parquet."
    )


def query_of(site: Site, name: str) -> str:
    source = site.sources[name]
    if source.query_file is None:
        return source.query or ""
    path = _existing(site, name, "query_file", MAX_QUERY_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{site.where('sources', name, 'query_file')}: save {path.name} as UTF-8.") from None


def has_own_keys(source: Source) -> bool:
    """Whether the rows come with a `key` column that the site file need not name."""
    return source.pages is not None or (source.file or "").lower().endswith((".xml", ".xml.gz"))


def _existing(site: Site, name: str, key: str, limit: int) -> Path:
    path = site.resolve(getattr(site.sources[name], key))
    problem = f'{site.where("sources", name, key)}: source "{name}" reads {path}'
    if not path.is_file():
        raise ConfigError(f"{problem}, which is not a file. Paths start at the site file's folder.")
    if path.stat().st_size > limit:
        raise ConfigError(f"{problem}, which is over the limit of {limit:,} bytes.")
    return path


def _read_pages(feed: Feed, source: Source) -> None:
    emit_dicts(feed, (page.model_dump(exclude_none=True) for page in source.pages or ()), names=["path", "key"])
