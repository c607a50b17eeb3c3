"""`explain`: which file and row list a URL, or why it is left out."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from sitemap_pipeline.chunks.windows import DISALLOWED, FOREIGN
from sitemap_pipeline.errors import ConfigError, Refused
from sitemap_pipeline.generation.building import source_pages
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import limits, robots, urls
from sitemap_pipeline.protocol.cultures import Culture, resolve_cultures
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Part
from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.parts import Parts
from sitemap_pipeline.sources.paths import TOO_LONG
from sitemap_pipeline.sources.unique_keys import DUPLICATE
from sitemap_pipeline.validation.guards import enabled_pairs
from sitemap_pipeline.validation.scan import HEADER_LINES
from sitemap_pipeline.validation.summaries import published_entries, published_hashes

Row = dict[str, Any]
MOST_ROWS = 20


def explain(home: SiteStore, given: str) -> dict[str, Any]:
    current = home.publications.current()
    if current is None:
        raise Refused("Nothing is published yet. Run `sitemap-pipeline generate` first.")
    manifest, (origin, path) = current.manifest, urls.split(given)
    if origin is None and not given.strip().startswith("/"):
        raise ConfigError(f'"{given}" is neither a URL nor a path. Start it with https:// or with /.')
    origin = origin or manifest.canonical_origin
    origin = manifest.canonical_origin.partition("//")[0] + origin if origin.startswith("//") else origin
    url = origin + path

    found = list(_listings(home, manifest, origin, url))
    chunk, line, entry = next((each for each in found if not each[0].news), (None, None, None))
    rows = list(_rows(home, manifest.cultures, manifest.snapshots, origin, path))
    exact = [row for row in rows if row["url"] == url]
    if not exact and not chunk and (same := [row["url"] for row in rows if _same_escapes(row["url"], url)]):
        return explain(home, same[0])
    eligible = [row for row in exact if not row["left_out"]]
    winner = next(
        (row for row in eligible if chunk and (row["source"], row["culture"]) == (chunk.source, chunk.culture)), None
    )
    for row in eligible:
        if chunk and row is not winner:
            row["left_out"] = DUPLICATE
    if chunk:
        reason = None
    elif eligible:
        reason = "A row makes it, but the site file has changed since the publication. Generate again."
    elif exact:
        reason = f'Row {exact[0]["key"]} of source "{exact[0]["source"]}" is left out: {exact[0]["left_out"]}.'
    else:
        reason = " ".join(
            ["No row of any published source makes this URL.", *_hints(home, manifest, origin, path, rows)]
        )
    return {
        "url": url,
        "listed": chunk is not None,
        "file": chunk.url if chunk else None,
        "line": line,
        "source": chunk.source if chunk else exact[0]["source"] if exact else None,
        "culture": chunk.culture if chunk else exact[0]["culture"] if exact else None,
        "key": winner["key"] if winner else exact[0]["key"] if exact else None,
        "entry": entry,
        "news_file": next((each[0].url for each in found if each[0].news), None),
        "reason": reason,
        "rows": exact[:MOST_ROWS],
    }


def _same_escapes(one: str, other: str) -> bool:
    """`%c3` and `%C3` are one URL, and WordPress stores the first."""
    return len({re.sub(urls.ESCAPE, lambda escape: escape[0].upper(), url) for url in (one, other)}) == 1


def _listings(home: SiteStore, manifest: Manifest, origin: str, url: str) -> Iterator[tuple[Chunk, int, str]]:
    wanted = pl.Series([url]).hash()

    def look(chunk: Chunk) -> list[tuple[Chunk, int, str]]:
        if not (published_hashes(home.store, chunk)["url"] == wanted).any():
            return []
        entries = published_entries(home.store, chunk).with_row_index("line", HEADER_LINES + 1).filter(loc=url)
        return [(chunk, line, entry) for line, entry in entries.select("line", "entry").iter_rows()]

    for found in in_parallel(look, (c for c in manifest.chunks if c.origin == origin), threads=home.store.threads):
        yield from found


def _rows(
    home: SiteStore, cultures: Mapping[str, Culture], snapshots: Mapping[str, Mapping[str, str]], origin: str, path: str
) -> Iterator[Row]:
    """Rows that make this URL, or one that differs from it only in letter case or a last slash."""
    rules, parts = robots.ranked(home.site.robots), Parts(home.store)
    rests = {path, *(path[len(c.prefix) :] for c in cultures.values() if path.lower().startswith(c.prefix.lower()))}
    loose = [rest.lower().rstrip("/") + end for rest in rests for end in ("", "/")]

    def matching(part: Part) -> list[Row]:
        return parts.load(part).filter(pl.col("path").str.to_lowercase().is_in(loose)).head(1000).to_dicts()

    for source in source_pages(home.site, parts, cultures, snapshots):
        for snapshot in source.distinct:
            own = [culture for name, culture in source.cultures.items() if source.snapshots[name] is snapshot]
            for row in (row for rows in in_parallel(matching, snapshot.parts) for row in rows):
                homes = [culture for culture in own if row.get("culture") in (None, culture.name)] or own[:1]
                if absolute := row.get("origin"):
                    homes = [culture for culture in homes if culture.origin.endswith(absolute)][:1] or homes[:1]
                for culture in homes:
                    foreign = absolute and not culture.origin.endswith(absolute)
                    start = absolute if foreign else culture.origin
                    full = row["path"] if absolute else culture.prefix + row["path"]
                    faults = {
                        FOREIGN: foreign,
                        TOO_LONG: len(start + full) > limits.LONGEST_URL,
                        DISALLOWED: not robots.allows(rules, full),
                    }
                    left_out = row.get("left_out") or next((reason for reason, found in faults.items() if found), None)
                    if (start + full).lower().rstrip("/") == (origin + path).lower().rstrip("/"):
                        key = keys.shown(row["key"])
                        yield {
                            "url": start + full,
                            "source": source.name,
                            "culture": culture.name,
                            "key": key,
                            "left_out": left_out,
                        }


def _hints(home: SiteStore, manifest: Manifest, origin: str, path: str, near: list[Row]) -> Iterator[str]:
    site, settings = home.site, home.settings.current()
    if near:
        yield f"One makes {near[0]['url']}; letter case and a last slash count."
    if origin not in manifest.origins():
        yield f"The set is on {', '.join(manifest.origins())}."
    every = resolve_cultures(site, settings.model_copy(update={"cultures": "all"})).values()
    owners = [culture for culture in every if (origin + path).startswith(f"{culture.base}/")]
    if owners and (owner := max(owners, key=lambda culture: len(culture.base))).name not in manifest.cultures:
        yield f"Its culture, {owner.name}, is switched off."
    if not robots.allows(robots.ranked(site.robots), path):
        yield "robots.txt disallows it."
    if off := [source for source in site.sources if source not in enabled_pairs(site, settings)]:
        yield f"These sources are switched off: {', '.join(off)}."
    yield "A row that a query's own WHERE leaves out is never seen here."
