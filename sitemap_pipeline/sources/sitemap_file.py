"""Reads a source's rows from an old sitemap, or from the downloaded files of an old index.

The files are read whole, because any of them may say something about any URL. Then:

1. Each URL is brought into the spelling that it will be listed in.
2. The entries of one URL are merged into one row, with all that the files say of it.
3. hreflang links decide each row's `culture`, and give the versions of a page the same `key` (see `old_links`).
4. An article that no link placed goes to a culture of its language.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

import polars as pl

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import hreflang, parsing, url_columns, urls
from sitemap_pipeline.protocol.cultures import resolve_cultures
from sitemap_pipeline.protocol.dates import DateReader
from sitemap_pipeline.protocol.local_copies import local_copies, where_to_save
from sitemap_pipeline.sources import remarks
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed
from sitemap_pipeline.sources.old_entries import LISTS, NEWS, OldFile, read_old_file
from sitemap_pipeline.sources.old_links import CultureMatcher, Link, Translations
from sitemap_pipeline.sources.url_lists import listed_urls

MAX_BYTES = 256 << 20

ONLY_LINKED = "only a link names it, and it fits none of the site's cultures"
NEWS_LANGUAGE = "an article's language changes to its culture's"


class _Placement(NamedTuple):
    """What the links decide about one URL. The fields are the columns of _PLACEMENT_COLUMNS, in order."""

    loc: str
    row_key: str
    culture: str | None
    remark: str | None = None
    remark_value: str | None = None
    left_out: str | None = None


_PLACEMENT_COLUMNS = dict.fromkeys(
    ("loc", "key", "culture", remarks.REMARK, remarks.REMARK_VALUE, remarks.LEFT_OUT), pl.String
)


def read_sitemap(feed: Feed, path: Path, *, site: Site, settings: Settings, encoding: str | None) -> None:
    """Emits the rows of the sitemap or index at `path`. There is always a batch, to show the columns."""
    # A run for some of the cultures must place each URL just as a run for all of them does.
    cultures = resolve_cultures(site, settings.model_copy(update={"cultures": "all"}))
    origin = settings.canonical_origin or ""
    files = [entries.with_columns(file=number) for number, entries in enumerate(_entries_by_file(path, encoding))]
    entries = pl.concat([pl.DataFrame(schema={"loc": pl.String, "file": pl.Int32}), *files], how="diagonal")
    rows = _merged(entries.with_columns(loc=_normalised(entries["loc"], origin)))
    matcher = CultureMatcher(cultures, origin)
    rows = rows.with_columns(key=_row_keys(rows))
    if "links" in rows.columns:
        rows = _with_translations(rows, Translations(_links_by_url(rows, origin), matcher))
    if "news_language" in rows.columns:
        rows = _with_news_cultures(rows, matcher)
    if "videos" in rows.columns:
        # Each video is a JSON object, and the column must be one JSON list.
        rows = rows.with_columns(videos="[" + pl.col("videos").list.join(",") + "]")
    if "news_title" in rows.columns and "news_name" not in rows.columns:
        rows = rows.with_columns(news_name=pl.lit(None, pl.String))
    rows = rows.drop("file", "line", "links", "news_language", strict=False)
    for start in range(0, max(rows.height, 1), BATCH_ROWS):
        feed.emit(rows.slice(start, BATCH_ROWS))


def _entries_by_file(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    """Yields a table of entries for the sitemap, or for each file that the index lists."""
    entries, is_index = _read_xml(path, encoding)
    if not is_index:
        yield entries
        return
    copies = local_copies(path, entries["loc"].drop_nulls())
    children = []
    for listed in entries.unique("loc", keep="first", maintain_order=True).iter_rows(named=True):
        where, address = f"{path.name}:{listed['line']}", listed["loc"]
        if address is None:
            raise SourceError(f"{where}: this <sitemap> has no <loc>.")
        if address not in copies:
            raise SourceError(
                f"{where}: the index lists {address[:200]}, but no file here is its copy. {where_to_save(address)}."
            )
        children.append((where, copies[address]))
    yield from in_parallel(lambda child: _read_child(*child, encoding), children)


def _read_child(listed_at: str, path: Path, encoding: str | None) -> pl.DataFrame:
    """The entries of a file that an index lists."""
    if path.name.lower().endswith((".txt", ".txt.gz")):
        batches = [pl.DataFrame(schema={"url": pl.String}), *listed_urls(path, encoding)]
        return pl.concat(batches, how="diagonal").rename({"url": "loc"})
    entries, is_index = _read_xml(path, encoding)
    if is_index:
        raise SourceError(f"{listed_at}: an index may not list another index. Make {path.name} a source instead.")
    return entries


def _read_xml(path: Path, encoding: str | None) -> OldFile:
    try:
        data = parsing.unpacked(parsing.read_file(path, MAX_BYTES), MAX_BYTES)
    except ValueError as error:
        raise SourceError(f"{path.name} cannot be read: {error}.") from None
    return read_old_file(path.name, data, encoding)


def _normalised(addresses: pl.Series, origin: str) -> pl.Series:
    """Each URL in the one spelling that it will be listed in. What is not a URL stays, to be rejected as written."""
    is_normal = addresses.str.contains(rf"^https?://[a-z0-9.-]+[a-z]/[{urls.characters(urls.IN_REFERENCE)}]*$")
    return url_columns.where_flagged(addresses, ~is_normal, partial(_respelled, site_origin=origin))


def _respelled(written: pl.Series, site_origin: str) -> pl.Series:
    """Encodes URLs, and completes `/a` with the site's origin and `//host/a` with its scheme."""
    origins, paths = url_columns.split(written)
    origin = pl.lit(origins)
    site_scheme = site_origin.partition("//")[0]
    start = (
        pl.when(origin.is_null() & written.str.starts_with("/"))
        .then(pl.lit(site_origin))
        .when(origin.str.starts_with("//"))
        .then(site_scheme + origin)
        .when(origin != "")
        .then(origin)
    )
    return pl.select(start + paths).to_series().fill_null(written)


def _merged(entries: pl.DataFrame) -> pl.DataFrame:
    """Merges the entries of each URL into one row, with all their lists' items and their latest `lastmod`.

    A URL in several files is no fault. But where one file lists a URL again, a copy of the merged row is added, so
    that it is counted as a duplicate later.
    """
    if entries["loc"].hash().n_unique() == entries.height:
        return entries
    is_repeated = pl.col("loc").is_duplicated() & pl.col("loc").is_not_null()
    values = []
    for name in entries.drop("loc").columns:
        if name in LISTS:
            values.append(pl.col(name).explode().drop_nulls().unique(maintain_order=True))
        elif name == "lastmod":
            values.append(pl.col(name).sort_by("lastmod in UTC", name).last())
        elif name in NEWS and "news_title" in entries.columns:
            # All the fields of an article come from the same entry.
            values.append(pl.col(name).filter(pl.col("news_title").is_not_null()).first())
        else:
            values.append(pl.col(name).drop_nulls().first())
    repeated = entries.filter(is_repeated)
    if "lastmod" in repeated.columns:
        # The texts may differ in zone and spelling, so they are compared as dates. What is no date sorts first.
        in_utc, _ = DateReader().column(repeated["lastmod"], now=datetime.now(UTC))
        repeated = repeated.with_columns(in_utc.alias("lastmod in UTC"))
    merged = repeated.group_by("loc", maintain_order=True).agg(values).select(entries.columns)
    duplicates = repeated.filter(~pl.struct("loc", "file").is_first_distinct()).select("loc")
    return pl.concat([entries.filter(~is_repeated), merged, duplicates.join(merged, on="loc").select(entries.columns)])


def _row_keys(rows: pl.DataFrame) -> pl.Series:
    """A row's URL, or the line of an entry that has none."""
    if "line" not in rows.columns:
        return rows["loc"]
    return rows["loc"].fill_null("line " + rows["line"].cast(pl.String))


def _links_by_url(rows: pl.DataFrame, origin: str) -> dict[str, tuple[Link, ...]]:
    """Gives the links of each URL that has any, with absolute URLs and codes in lower case."""
    links = rows.select("loc", "links").drop_nulls().explode("links").drop_nulls()
    parts = links["links"].str.splitn(" ", 2).struct.rename_fields(["code", "href"]).struct.unnest()
    hrefs = parts["href"]
    is_relative = ~hrefs.str.contains("^https?://")
    if is_relative.any():
        pairs = zip(links["loc"].filter(is_relative), hrefs.filter(is_relative), strict=True)
        hrefs = hrefs.clone().scatter(is_relative.arg_true(), [_resolved(loc, href) for loc, href in pairs])
    codes = parts["code"].str.to_lowercase().str.replace_all("_", "-", literal=True)
    links = links.with_columns(links=codes + " " + _normalised(hrefs, origin))
    # The versions of a page mostly have the same links. Joined into one text, equal lists can share one tuple.
    texts = links.group_by("loc", maintain_order=True).agg(pl.col("links").str.join("\0"))
    distinct = {text: tuple(Link(*link.split(" ", 1)) for link in text.split("\0")) for text in texts["links"].unique()}
    return {loc: distinct[text] for loc, text in texts.iter_rows()}


def _resolved(base: str, reference: str) -> str:
    try:
        return urljoin(base, reference)
    except ValueError:
        return reference


def _with_translations(rows: pl.DataFrame, translations: Translations) -> pl.DataFrame:
    """Gives rows their key and culture, and adds a row for each URL that only links name."""
    linked = pl.Series(translations.urls(), dtype=pl.String)
    placements, x_defaults = [], []
    for url, is_listed in zip(linked, linked.is_in(rows["loc"].implode()), strict=True):
        placement = _placement(url, translations, is_listed=is_listed)
        placements.append(placement)
        if translations.is_unusual_x_default(url):
            # A second row, in the culture x-default, is how a source names a page's x-default.
            x_defaults.append(_Placement(url, placement.row_key, hreflang.DEFAULT))
    placed = pl.DataFrame(placements, schema=_PLACEMENT_COLUMNS, orient="row")
    rows = rows.join(placed, on="loc", how="full", coalesce=True, suffix=" from links", maintain_order="left_right")
    # Where both tables have a column, the value from the links wins.
    for name in ("key", remarks.LEFT_OUT):
        from_links = f"{name} from links"
        if from_links in rows.columns:
            rows = rows.with_columns(pl.coalesce(from_links, name).alias(name)).drop(from_links)
    return pl.concat([rows, pl.DataFrame(x_defaults, schema=_PLACEMENT_COLUMNS, orient="row")], how="diagonal")


def _placement(url: str, translations: Translations, *, is_listed: bool) -> _Placement:
    """Places one URL. Its remark is about the first of its links that is dropped."""
    culture = translations.culture(url)
    remark = remark_value = None
    if dropped := next(translations.dropped_links(url), None):
        remark, link = dropped
        remark_value = f"{link.code} {link.href}"
    left_out = None if is_listed or culture else ONLY_LINKED
    return _Placement(url, translations.row_key(url), culture, remark, remark_value, left_out)


def _with_news_cultures(rows: pl.DataFrame, matcher: CultureMatcher) -> pl.DataFrame:
    """Puts each article that no link placed in a culture of its language, as that decides the language written."""
    added = ("culture", remarks.REMARK, remarks.REMARK_VALUE)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in added if name not in rows.columns)
    is_article = pl.col("news_language").is_not_null() & pl.col("loc").is_not_null()
    articles = rows.filter(is_article).to_dicts()
    for article in articles:
        language = article["news_language"]
        culture = article["culture"] = article["culture"] or matcher.by_news_language(article["loc"], language)
        if culture in (None, hreflang.DEFAULT) or not matcher.writes_news_in(culture, language):
            article[remarks.REMARK], article[remarks.REMARK_VALUE] = NEWS_LANGUAGE, language
    return pl.concat([rows.filter(~is_article), pl.DataFrame(articles, schema=rows.schema)])
