"""Read a source once, and store its pages as a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.records import digest_of_json, save
from sitemap_pipeline.publication.work import Part, Snapshot, Tally
from sitemap_pipeline.sources.feed import Reader, batches
from sitemap_pipeline.sources.pages import Normaliser, leave_out
from sitemap_pipeline.sources.parts import Parts
from sitemap_pipeline.sources.readers import query_of, reader
from sitemap_pipeline.sources.sorting import size_of, sorted_by_key
from sitemap_pipeline.sources.sql import database_address
from sitemap_pipeline.sources.tallies import tally_pages
from sitemap_pipeline.sources.tree import BELOW_HIDDEN, HiddenBranches
from sitemap_pipeline.sources.unique_keys import with_unique_keys

# Raise this with any change to the pages that the same rows give.
NORMALISER_VERSION = 2
PART_ROWS = 50_000
PART_BYTES = 16 << 20

_NOT_SHAPING = {"description", "deps", "timeout", "max_drop_percent", "cultures", "refresh_minutes"}


def recipe(site: Site, name: str, cultures: Mapping[str, Culture]) -> str:
    """Digest all that decides which pages a source's rows give. `cultures` are all of the site's."""
    source = site.sources[name]
    return digest_of_json(
        {
            "version": NORMALISER_VERSION,
            "source": source.model_dump(exclude=_NOT_SHAPING),
            "query": query_of(site, name),
            "database": database_address(site, site.database_of(name)) if source.is_sql else None,
            "site": site.model_dump(include={"cultures", "base_path", "trailing_slash", "x_default"}),
            "cultures": [asdict(culture) for culture in cultures.values()],
        }
    )


def take_snapshot(
    parts: Parts,
    site: Site,
    name: str,
    cultures: Mapping[str, Culture],
    *,
    batch_size: int,
    now: float,
    label: int,
    read: Reader | None = None,
    most_rows: int | None = None,
    progress: Callable[[int], None] = lambda rows: None,
) -> tuple[str, Snapshot]:
    """Return the snapshot's object key, and the snapshot."""
    source = site.sources[name]
    normalise = Normaliser(site, name, cultures, now=datetime.fromtimestamp(now, UTC))
    branches = HiddenBranches([path for path, override in source.overrides.items() if override.hide_children])
    tallies: dict[str, Tally] = defaultdict(Tally)

    def pages() -> Iterator[pl.DataFrame]:
        count = 0
        rows_of = read or reader(site, name, cultures, batch_size=batch_size)
        with closing(batches(rows_of, timeout=source.timeout, waiting=lambda: progress(count))) as rows:
            for batch in rows:
                found = normalise(batch if most_rows is None else batch.head(most_rows - count))
                count += found.height
                progress(count)
                yield branches.collect(found)
                if count == most_rows:
                    break

    def store_part(part: pl.DataFrame) -> tuple[Part, dict[str, Tally]]:
        part = with_unique_keys(leave_out(part, branches.covers(part), BELOW_HIDDEN))
        return parts.save(label, part), tally_pages(part)

    stored = []
    try:
        with closing(sorted_by_key(pages())) as frames:
            cut = (part for frame in frames for part in _cut(frame))
            for part, counted in in_parallel(store_part, cut, threads=parts.store.threads):
                stored.append(part)
                for culture, tally in counted.items():
                    tallies[culture] += tally
    except (SourceError, OSError) as error:
        raise SourceError(f'{site.where("sources", name)}: source "{name}" could not be read: {error}') from None
    snapshot = Snapshot(recipe=recipe(site, name, cultures), parts=stored, tallies=tallies)
    return save(parts.store, "snapshots", label, snapshot.encode()), snapshot


def _cut(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Parts of bounded size that keep a page's translations together."""
    while frame.height:
        rows = min(PART_ROWS, frame.height)
        while rows > 1 and size_of(frame[:rows]) > PART_BYTES:
            rows //= 2
        # Only look ahead a little: a search of the whole column would first copy it.
        last, ahead = frame["key"][rows - 1], 256
        while (same := int((frame["key"][rows : rows + ahead] == last).sum())) > 0:
            rows, ahead = rows + same, ahead * 2
        yield frame[:rows]
        frame = frame[rows:]
