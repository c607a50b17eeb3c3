"""Stored lists of URL hashes, and the search for a URL that is in them twice.

The planner keeps such lists for its windows, and the gate for the chunks that it has read. Both can then look for
duplicates among a hundred million URLs without loading a page or a file.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sitemap_pipeline.parallel import IO_THREADS, in_parallel
from sitemap_pipeline.protocol.url_hashes import BASE_BITS
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.spill import Hashes, buckets

# With more candidates than this, a sieve would let most hashes through.
MOST_CANDIDATES = 2_000_000

_SIEVE_BITS = 24


class HashList(NamedTuple):
    """A slice of a stored array of relative hashes. It stands for these URLs under each of the numbered bases."""

    object_key: str
    start: int
    length: int
    base_numbers: tuple[int, ...]

    def load(self, objects: Objects) -> Hashes:
        return np.frombuffer(objects.load(self.object_key), "<u8", self.length, 8 * self.start)


class Sieve:
    """Lets through each hash that is a candidate under any base, and a few others."""

    def __init__(self, candidates: Hashes) -> None:
        self._is_candidate = np.zeros(1 << _SIEVE_BITS, np.bool_)
        self._is_candidate[candidates >> (64 - _SIEVE_BITS)] = True

    def positions(self, hashes: Hashes) -> NDArray[np.intp]:
        return np.flatnonzero(self._is_candidate[hashes >> (64 - _SIEVE_BITS)])


def repeated_urls(objects: Objects, lists: Sequence[HashList], *, candidates: Hashes | None) -> Hashes:
    """Return the sorted hashes of the URLs that these lists have more than once.

    `candidates` are the only hashes that can be repeated, or None if nothing is known.
    """
    few = _if_few(candidates)
    if few is None:
        few = _if_few(_repeated_under_any_base(objects, lists))
    if few is not None and not len(few):
        return few
    sieve = None if few is None else Sieve(few)
    with buckets(expected=sum(each.length * len(each.base_numbers) for each in lists)) as seen:
        for each, hashes in loaded(objects, lists):
            passed = hashes[sieve.positions(hashes)] if sieve else hashes
            for base_number in each.base_numbers:
                seen.add(passed ^ np.uint64(base_number))
        return seen.repeated()


def loaded(objects: Objects, lists: Sequence[HashList]) -> Iterator[tuple[HashList, Hashes]]:
    return zip(lists, in_parallel(lambda each: each.load(objects), lists, threads=IO_THREADS), strict=True)


def _if_few(candidates: Hashes | None) -> Hashes | None:
    """Return the candidates if there are few enough for a sieve. None means that any hash may be repeated."""
    return candidates if candidates is not None and len(candidates) <= MOST_CANDIDATES else None


def _repeated_under_any_base(objects: Objects, lists: Sequence[HashList]) -> Hashes | None:
    """Find candidates by going over each list once, and not once for each of its bases.

    Where five cultures share their paths, that is a fifth of the work. Return None where it would not halve the work,
    or where a list is there twice under one base.
    """
    distinct = sum(each.length for each in lists)
    is_shared = sum(each.length * len(each.base_numbers) for each in lists) >= 2 * distinct
    if not is_shared or any(len(set(each.base_numbers)) < len(each.base_numbers) for each in lists):
        return None
    with buckets(expected=distinct) as seen:
        for _, hashes in loaded(objects, lists):
            seen.add(hashes & ~np.uint64((1 << BASE_BITS) - 1))
        return seen.repeated()
