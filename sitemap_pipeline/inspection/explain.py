"""The `explain` command tells which file and row list a URL, or why it is left out.

It looks in two places, and reads no source. The published files say whether the URL is listed. The stored pages behind
them, searched by `RowSearch`, say which rows make it and what became of each.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, TypedDict

import polars as pl

from sitemap_pipeline.errors import ConfigError, Refused
from sitemap_pipeline.generation.building import source_pages
from sitemap_pipeline.inspection.row_search import RowReport, RowSearch, is_alike
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import robots, urls
from sitemap_pipeline.protocol.cultures import resolve_cultures
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.publication.pointer import Publication
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.sources.part_store import PartStore
from sitemap_pipeline.sources.unique_keys import DUPLICATE
from sitemap_pipeline.validation.scan import HEADER_LINES
from sitemap_pipeline.validation.summaries import Summaries, published_entries, summaries_in

MOST_ROWS = 20


class Explanation(TypedDict):
    """This says where a URL is listed, or why it is not. The source, culture and key are its row's, if it has one."""

    url: str
    listed: bool
    file: str | None
    line: int | None
    source: str | None
    culture: str | None
    key: str | None
    entry: str | None
    news_file: str | None
    reason: str | None
    rows: list[RowReport]


class _Listing(NamedTuple):
    """This is a URL's entry in a published file."""

    chunk: Chunk
    line: int
    entry: str


def explain(site_store: SiteStore, given: str) -> Explanation:
    """Explain a URL, or a path on the canonical host, by the current publication."""
    current = site_store.publications.current()
    if current is None:
        raise Refused("Nothing is published yet. Run `sitemap-pipeline generate` first.")
    manifest = current.manifest
    origin, path = _parse(given, manifest.canonical_origin)
    url = origin + path
    listings = _listings(site_store, current, origin, url)
    listing = next((each for each in listings if not each.chunk.news), None)
    near = list(_rows_near(site_store, manifest, origin, path))
    rows = [row for row in near if row["url"] == url]
    if not rows and not listing:
        for row in near:
            if _differ_only_in_escapes(row["url"], url):
                return explain(site_store, row["url"])
    found = Explanation(
        url=url,
        listed=listing is not None,
        file=None,
        line=None,
        source=None,
        culture=None,
        key=None,
        entry=None,
        news_file=next((each.chunk.url for each in listings if each.chunk.news), None),
        reason=None,
        rows=rows[:MOST_ROWS],
    )
    if listing:
        chunk, winner = listing.chunk, _mark_duplicates(rows, listing.chunk)
        found["file"], found["line"], found["entry"] = chunk.url, listing.line, listing.entry
        found["source"], found["culture"] = chunk.source, chunk.culture
        found["key"] = winner["key"] if winner else None
    elif rows:
        found["source"], found["culture"], found["key"] = rows[0]["source"], rows[0]["culture"], rows[0]["key"]
        found["reason"] = _reason(rows)
    else:
        hints = _hints(site_store, manifest, origin, path, near)
        found["reason"] = " ".join(["No row of any published source makes this URL.", *hints])
    return found


def _parse(given: str, canonical_origin: str) -> tuple[str, str]:
    """Return the origin and the encoded path of what the user typed."""
    origin, path = urls.split(given)
    if origin is None and not given.strip().startswith("/"):
        raise ConfigError(f'"{given}" is neither a URL nor a path. Start it with https:// or with /.')
    if origin and origin.startswith("//"):
        return canonical_origin.partition("//")[0] + origin, path
    return origin or canonical_origin, path


def _differ_only_in_escapes(one: str, other: str) -> bool:
    """Tell whether two URLs are the same but for the case of their escapes. WordPress stores `%c3` for `%C3`."""
    return _with_upper_escapes(one) == _with_upper_escapes(other)


def _with_upper_escapes(url: str) -> str:
    return re.sub(urls.ESCAPE, lambda escape: escape[0].upper(), url)


def _listings(site_store: SiteStore, current: Publication, origin: str, url: str) -> list[_Listing]:
    """Find the URL's entries in the publication's files, news files included."""
    summaries = summaries_in(site_store.store, current.manifest, [site_store.publications.ledger(current.entry)])
    chunks = [chunk for chunk in current.manifest.chunks if chunk.origin == origin]
    found = in_parallel(partial(_listings_in, summaries, url), chunks, threads=site_store.store.threads)
    return [listing for listings in found for listing in listings]


def _listings_in(summaries: Summaries, url: str, chunk: Chunk) -> list[_Listing]:
    """Find the URL's entries in one file. The file is read only if its summary has the URL's hash."""
    if summaries.hasher.of_urls(pl.Series([url]))[0] not in summaries.of(chunk)["url"].to_numpy():
        return []
    entries = published_entries(summaries.objects.store, chunk).with_row_index("line", HEADER_LINES + 1).filter(loc=url)
    return [_Listing(chunk, line, entry) for line, entry in entries.select("line", "entry").iter_rows()]


def _rows_near(site_store: SiteStore, manifest: Manifest, origin: str, path: str) -> Iterator[RowReport]:
    """Yield the rows of all published sources that make this URL, or almost do."""
    site = site_store.site
    for pages in source_pages(site, PartStore(Objects(site_store.store)), manifest):
        overrides = site.sources[pages.name].overrides if pages.name in site.sources else {}
        yield from RowSearch(pages, overrides, origin, path).rows()


def _mark_duplicates(rows: list[RowReport], chunk: Chunk) -> RowReport | None:
    """Return the row that this chunk lists. The others that nothing else leaves out are marked as its duplicates."""
    eligible = [row for row in rows if not row["left_out"]]
    winner = next((row for row in eligible if (row["source"], row["culture"]) == (chunk.source, chunk.culture)), None)
    for row in eligible:
        if row is not winner:
            row["left_out"] = DUPLICATE
    return winner


def _reason(rows: list[RowReport]) -> str:
    """Say why a URL that these rows make is not listed."""
    if not all(row["left_out"] for row in rows):
        return "A row makes it, but the site file has changed since the publication. Generate again."
    row = rows[0]
    reason = f'Row {row["key"]} of source "{row["source"]}" is left out: {row["left_out"]}.'
    return f"{reason} That page is {', and also '.join(row['hidden_by'])}." if row["hidden_by"] else reason


def _hints(site_store: SiteStore, manifest: Manifest, origin: str, path: str, near: list[RowReport]) -> Iterator[str]:
    """Yield a sentence for each possible cause that no row makes a URL. `near` are the rows that almost do."""
    site, settings = site_store.site, site_store.settings.current()
    if near and is_alike(near[0]["url"], origin + path):
        yield f"One makes {near[0]['url']}; letter case and a last slash count."
    elif near:
        yield f"In {near[0]['culture']}, that page's URL is {near[0]['url']}."
    if origin not in manifest.origins():
        yield f"The set is on {', '.join(manifest.origins())}."
    if not path.startswith(f"{manifest.base_path}/"):
        yield f"The site is below {manifest.base_path}/."
    cultures = resolve_cultures(site, settings.model_copy(update={"cultures": "all"})).values()
    owners = [culture for culture in cultures if f"{origin}{path}/".startswith(f"{culture.base}/")]
    owner = max(owners, key=lambda culture: len(culture.base), default=None)
    if owner and owner.name not in manifest.cultures:
        yield f"Its culture, {owner.name}, is switched off."
    if not robots.allows(robots.ranked(site.robots), path):
        yield "robots.txt disallows it."
    enabled = site.enabled_sources(settings)
    if switched_off := [source for source in site.sources if source not in enabled]:
        yield f"These sources are switched off: {', '.join(switched_off)}."
    yield "A row that a query's own WHERE leaves out is never seen here."
