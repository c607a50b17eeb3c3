"""Find the pages whose URL another page has. The earlier source wins, then the earlier culture, then the lower key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256

import numpy as np
import polars as pl

from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.windows import View, Window, mask
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.spill import Hashes, buckets

SCHEMA = {"source": pl.String, "culture": pl.String, "key": pl.String}


def find_duplicates(sources: Sequence[SourcePages]) -> pl.DataFrame:
    """The losers. Two URLs count as one when two independent 64-bit hashes of them agree."""
    cultures = [culture for source in sources for culture in source.cultures.values()]
    bases = sorted({base for culture in cultures for base in (culture.origin, culture.base)}, key=len)

    def listed_hashes(source: SourcePages, number: int) -> Hashes:
        window = source.window(number)
        return np.concatenate([hashes[view.listed] for _, view, hashes in _url_hashes(window, bases, seed=0)])

    with buckets(expected=sum(source.most_urls() for source in sources)) as seen:
        for source in sources:
            for hashes in in_parallel(partial(listed_hashes, source), range(len(source.starts))):
                seen.add(hashes)
        repeated = seen.repeated()
    found = [pl.DataFrame(schema=SCHEMA)]
    if len(repeated):
        winners = np.zeros(len(repeated), np.uint64)
        found += [losers for source in sources for losers in _losers(source, bases, repeated, winners)]
    return pl.concat(found)


def _losers(source: SourcePages, bases: list[str], repeated: Hashes, winners: Hashes) -> Iterator[pl.DataFrame]:
    """`winners` holds, for each repeated hash, the second hash of the first page seen with it."""

    def suspects_in(number: int) -> dict[str, pl.DataFrame]:
        window, found = source.window(number), {}
        both = zip(_url_hashes(window, bases, seed=0), _url_hashes(window, bases, seed=1), strict=True)
        for (culture, view, first), (_, _, second) in both:
            order = first.argsort()  # a search for sorted values is several times faster
            at = np.empty(len(first), np.uint32)
            at[order] = repeated.searchsorted(first[order]).clip(max=len(repeated) - 1)
            rows = pl.DataFrame({"key": window.keys, "at": at, "check": second | 1})
            found[culture] = rows.filter(view.listed & (repeated[at] == first))
        return found

    suspects = defaultdict(list)
    for found in in_parallel(suspects_in, range(len(source.starts))):
        for culture, rows in found.items():
            suspects[culture].append(rows)
    for culture in source.cultures:
        for rows in suspects.pop(culture, []):
            at, check = rows["at"].to_numpy(), rows["check"].to_numpy()
            wins = (winners[at] == 0) & mask(rows["at"].is_first_distinct())
            winners[at[wins]] = check[wins]
            if (losers := rows.filter(~wins & (winners[at] == check))).height:
                yield losers.select(source=pl.lit(source.name), culture=pl.lit(culture), key="key")


def _url_hashes(window: Window, bases: list[str], *, seed: int) -> Iterator[tuple[str, View, Hashes]]:
    """Hash each URL as its longest known base and the rest, so that cultures which share paths hash them once."""
    of_paths: dict[int, Hashes] = {}
    for culture in window.cultures:
        view = window.view(culture)
        paths = view.rows["path"]
        if id(view.rows) not in of_paths:
            of_paths[id(view.rows)] = paths.hash(seed).to_numpy()
        hashes = of_paths[id(view.rows)] ^ _hash(view.base, seed)
        for base in bases:
            rest = base.removeprefix(view.base)
            if rest.startswith("/") and (below := paths.str.starts_with(rest + "/")).any():
                hashes[mask(below)] = paths.filter(below).str.slice(len(rest)).hash(seed).to_numpy() ^ _hash(base, seed)
        yield culture, view, hashes


def _hash(base: str, seed: int) -> np.uint64:
    return np.frombuffer(sha256(base.encode()).digest(), np.uint64)[seed]  # type: ignore[no-any-return]
