"""Read a source once, and store its pages as a snapshot."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from uuid import uuid4

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.records import save
from sitemap_pipeline.publication.work import UNKNOWN_CULTURE, Part, Snapshot, Tally
from sitemap_pipeline.sources.feed import batches
from sitemap_pipeline.sources.pages import Normaliser, leave_out
from sitemap_pipeline.sources.parts import Parts
from sitemap_pipeline.sources.readers import query_of, reader
from sitemap_pipeline.sources.sorting import size_of, sorted_by_key
from sitemap_pipeline.sources.tallies import tally_pages
from sitemap_pipeline.sources.tree import BELOW_HIDDEN, HiddenBranches
from sitemap_pipeline.sources.unique_keys import with_unique_keys

# Raise this with any change to the pages that the same rows give.
NORMALISER_VERSION = 1
PART_ROWS = 50_000
PART_BYTES = 16 << 20


def recipe(site: Site, name: str) -> str:
    source = site.sources[name].model_dump(exclude={"description", "deps", "timeout", "max_drop_percent", "cultures"})
    return sha256(json.dumps([NORMALISER_VERSION, source, query_of(site, name)]).encode()).hexdigest()


def take_snapshot(
    parts: Parts,
    site: Site,
    name: str,
    cultures: Mapping[str, Culture],
    chosen: Collection[str],
    *,
    batch_size: int,
    now: float,
    most_rows: int | None = None,
    progress: Callable[[int], None] = lambda rows: None,
) -> tuple[str, Snapshot]:
    """The snapshot of the chosen cultures, and its key."""
    source, label = site.sources[name], uuid4().hex
    normalise = Normaliser(site, name, cultures, now=datetime.fromtimestamp(now, UTC))
    branches = HiddenBranches([path for path, override in source.overrides.items() if override.hide_children])
    tallies: dict[str, Tally] = defaultdict(Tally)

    def pages() -> Iterator[pl.DataFrame]:
        count = 0
        read = reader(site, name, batch_size=batch_size)
        with closing(batches(read, timeout=source.timeout, waiting=lambda: progress(count))) as rows:
            for batch in rows:
                found = normalise(batch if most_rows is None else batch.head(most_rows - count))
                count += found.height
                progress(count)
                if "culture" in found.columns:
                    found = found.filter(pl.col("culture").is_in([*chosen, UNKNOWN_CULTURE]).fill_null(True))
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
    for culture, tally in normalise.bad_values.items():
        tallies[culture] += tally
    snapshot = Snapshot(recipe=recipe(site, name), read_at=now, parts=stored, tallies=tallies)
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
