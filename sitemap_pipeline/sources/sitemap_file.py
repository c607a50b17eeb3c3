"""Rows from an existing sitemap, or from the downloaded files of an existing index.

Each URL makes one row, with all that any of the files says of it.
"""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin

import polars as pl

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import hreflang, parsing, url_columns, urls
from sitemap_pipeline.protocol.cultures import resolve_cultures
from sitemap_pipeline.protocol.local_copies import local_copies, where_to_save
from sitemap_pipeline.sources import remarks
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed
from sitemap_pipeline.sources.old_entries import LISTS, NEWS, OldFile, read_old_file
from sitemap_pipeline.sources.old_links import CultureMatcher, Link, Translations
from sitemap_pipeline.sources.url_lists import listed_urls

MAX_BYTES = 256 << 20

ONLY_LINKED = "only a link names it, and it fits none of the site's cultures"
NEWS_LANGUAGE = "an article's language changes to its culture's"

_PLACEMENT = dict.fromkeys(("loc", "key", "culture", remarks.REMARK, remarks.REMARK_VALUE, remarks.LEFT_OUT), pl.String)


def read_sitemap(feed: Feed, path: Path, *, site: Site, settings: Settings, encoding: str | None) -> None:
    cultures = resolve_cultures(site, settings.model_copy(update={"cultures": "all"}))
    origin = settings.canonical_origin or ""
    files = [entries.with_columns(file=number) for number, entries in enumerate(_sitemaps(path, encoding))]
    entries = pl.concat([pl.DataFrame(schema={"loc": pl.String, "file": pl.Int32}), *files], how="diagonal")
    rows = _merged(entries.with_columns(loc=_normalised(entries["loc"], origin)))
    matcher = CultureMatcher(cultures, origin)
    rows = rows.with_columns(key=_row_keys(rows))
    if "links" in rows.columns:
        rows = _with_translations(rows, Translations(_links_by_url(rows, origin), matcher))
    if "news_language" in rows.columns:
        rows = _with_news_cultures(rows, matcher)
    if "videos" in rows.columns:
        rows = rows.with_columns(videos="[" + pl.col("videos").list.join(",") + "]")
    if "news_title" in rows.columns and "news_name" not in rows.columns:
        rows = rows.with_columns(news_name=pl.lit(None, pl.String))
    rows = rows.drop("file", "line", "links", "news_language", strict=False)
    for start in range(0, max(rows.height, 1), BATCH_ROWS):
        feed.emit(rows.slice(start, BATCH_ROWS))


def _sitemaps(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    """The entries of the file, or of each file that it lists."""
    entries, is_index = _read(path, encoding)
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
    entries, is_index = _read(path, encoding)
    if is_index:
        raise SourceError(f"{listed_at}: an index may not list another index. Make {path.name} a source instead.")
    return entries


def _read(path: Path, encoding: str | None) -> OldFile:
    try:
        data = parsing.unpacked(parsing.read_file(path, MAX_BYTES), MAX_BYTES)
    except ValueError as error:
        raise SourceError(f"{path.name} cannot be read: {error}.") from None
    return read_old_file(path.name, data, encoding)


def _normalised(addresses: pl.Series, origin: str) -> pl.Series:
    """Each URL in the one spelling that it will be listed in. What is not a URL stays, to be rejected as written."""
    is_normal = addresses.str.contains(rf"^https?://[a-z0-9.-]+[a-z]/[{urls.characters(urls.IN_REFERENCE)}]*$")

    def respelled(written: pl.Series) -> pl.Series:
        origins, paths = url_columns.split(written)
        own = pl.lit(origins)
        start = (
            pl.when(own.is_null() & written.str.starts_with("/"))
            .then(pl.lit(origin))
            .when(own.str.starts_with("//"))
            .then(origin.partition("//")[0] + own)
            .when(own != "")
            .then(own)
        )
        return pl.select(start + paths).to_series().fill_null(written)

    return url_columns.where_flagged(addresses, ~is_normal, respelled)


def _merged(entries: pl.DataFrame) -> pl.DataFrame:
    """One row for each URL. Where one file lists a URL again, a copy of that row follows, to count as a duplicate."""
    if entries["loc"].hash().n_unique() == entries.height:
        return entries
    is_repeated = pl.col("loc").is_duplicated() & pl.col("loc").is_not_null()
    values = []
    for name in entries.drop("loc").columns:
        if name in LISTS:
            values.append(pl.col(name).explode().drop_nulls().unique(maintain_order=True))
        elif name == "lastmod":
            values.append(pl.col(name).max())
        elif name in NEWS and "news_title" in entries.columns:
            values.append(pl.col(name).filter(pl.col("news_title").is_not_null()).first())
        else:
            values.append(pl.col(name).drop_nulls().first())
    repeated = entries.filter(is_repeated)
    merged = repeated.group_by("loc", maintain_order=True).agg(values).select(entries.columns)
    again = repeated.filter(~pl.struct("loc", "file").is_first_distinct()).select("loc")
    return pl.concat([entries.filter(~is_repeated), merged, again.join(merged, on="loc").select(entries.columns)])


def _row_keys(rows: pl.DataFrame) -> pl.Series:
    """A row's URL, or the line of an entry that has none."""
    if "line" not in rows.columns:
        return rows["loc"]
    return rows["loc"].fill_null("line " + rows["line"].cast(pl.String))


def _links_by_url(rows: pl.DataFrame, origin: str) -> dict[str, tuple[Link, ...]]:
    """The links of each URL that has any. The versions of a page mostly have the same, and share them in memory."""
    links = rows.select("loc", "links").drop_nulls().explode("links").drop_nulls()
    parts = links["links"].str.splitn(" ", 2).struct.rename_fields(["code", "href"]).struct.unnest()
    hrefs = parts["href"]
    is_relative = ~hrefs.str.contains("^https?://")
    if is_relative.any():
        pairs = zip(links["loc"].filter(is_relative), hrefs.filter(is_relative), strict=True)
        hrefs = hrefs.clone().scatter(is_relative.arg_true(), [_resolved(loc, href) for loc, href in pairs])
    codes = parts["code"].str.to_lowercase().str.replace_all("_", "-", literal=True)
    links = links.with_columns(links=codes + " " + _normalised(hrefs, origin))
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
    placements, defaults = [], []
    for url, is_listed in zip(linked, linked.is_in(rows["loc"].implode()), strict=True):
        culture, row_key = translations.culture(url), translations.row_key(url)
        reason, link = next(translations.dropped_links(url), (None, None))
        left_out = None if is_listed or culture else ONLY_LINKED
        placements.append((url, row_key, culture, reason, link and f"{link.code} {link.href}", left_out))
        if translations.is_unusual_default(url):
            defaults.append((url, row_key, hreflang.DEFAULT, None, None, None))
    placed = pl.DataFrame(placements, schema=_PLACEMENT, orient="row")
    rows = rows.join(placed, on="loc", how="full", coalesce=True, suffix=" of page", maintain_order="left_right")
    shared = [name for name in ("key", remarks.LEFT_OUT) if f"{name} of page" in rows.columns]
    rows = rows.with_columns(pl.coalesce(f"{name} of page", name).alias(name) for name in shared)
    rows = rows.drop(f"{name} of page" for name in shared)
    return pl.concat([rows, pl.DataFrame(defaults, schema=_PLACEMENT, orient="row")], how="diagonal")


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
