"""The planner's second pass: find the pages whose URL another page has. It works on stored hashes alone.

The earlier source wins, then the earlier culture, then the lower key. Two URLs count as one when two independent
hashes of them agree, 96 bits in all.

A URL can be repeated only if it was repeated in the publication, or if a window that the publication lacks has it. So
after a small change, the other windows' hashes are only sieved for those few.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sitemap_pipeline.chunks.hash_lists import MOST_CANDIDATES, HashList, Sieve, loaded, repeated_urls
from sitemap_pipeline.chunks.lineup import Mask
from sitemap_pipeline.chunks.set_plan import SetPlan, WindowPlan
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.survey import URL_DETAIL
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.spill import Hashes

# A page's rank is its source's, its culture's and its window's number and its slot, in one 64-bit number. A site has at
# most 200 sources and 200 cultures, so each of those fits in 8 bits, which leaves 24 for each of the others.
_SOURCE_SHIFT, _CULTURE_SHIFT, _WINDOW_SHIFT = 56, 48, 24


def find_duplicates(objects: Objects, sources: Mapping[str, SourcePages], plan: SetPlan, published: SetPlan) -> SetPlan:
    """Return the plan with its `repeated_urls`, and with each window's `duplicates`."""
    if published.hashing != plan.hashing or not all(map(objects.is_intact, published.object_keys())):
        published = SetPlan()
    if published.hashing and _urls_in_order(published) == _urls_in_order(plan) and _has_the_same_slots(plan, published):
        known = {name: [window.duplicates for window in windows] for name, windows in published.windows.items()}
        return _with_duplicates(plan, known, published.repeated_urls)
    lists = [each for windows in plan.windows.values() for window in windows for each in _hash_lists(window)]
    repeated = repeated_urls(objects, lists, candidates=_candidates(objects, plan, published))
    if not len(repeated):
        return _with_duplicates(plan, {name: [None] * len(windows) for name, windows in plan.windows.items()}, None)
    losers = _Contest(objects, sources, plan, repeated).losers()
    return _with_duplicates(plan, losers, objects.save("hashes", repeated.tobytes()))


class _WindowUrls(NamedTuple):
    source: str
    first_key: str
    lists: tuple[HashList, ...]


class _Claims(NamedTuple):
    """The pages of one window and culture whose URL's hash is repeated."""

    culture: str
    url: NDArray[np.intp]
    """The position of each one's hash among the repeated hashes."""
    rank: Hashes
    """The lowest rank wins."""
    check: NDArray[np.uint32]
    slot: NDArray[np.uint32]


@dataclass(frozen=True)
class _Contest:
    """Decides among the pages that claim a repeated URL, in two passes, with memory for one winner a URL."""

    objects: Objects
    sources: Mapping[str, SourcePages]
    plan: SetPlan
    repeated: Hashes

    def losers(self) -> dict[str, list[str | None]]:
        """Return the object key of each window's duplicates, by source."""
        best_rank = np.full(len(self.repeated), np.iinfo(np.uint64).max, np.uint64)
        best_check = np.zeros(len(self.repeated), np.uint32)
        for _, _, all_claims in self._all_claims():
            for claims in all_claims:
                np.minimum.at(best_rank, claims.url, claims.rank)
                leads = best_rank[claims.url] == claims.rank
                best_check[claims.url[leads]] = claims.check[leads]
        losers: dict[str, list[str | None]] = defaultdict(list)
        for name, window, all_claims in self._all_claims():
            masks: dict[str, Mask] = {}
            for claims in all_claims:
                loses = (best_rank[claims.url] != claims.rank) & (best_check[claims.url] == claims.check)
                if loses.any():
                    masks[claims.culture] = np.zeros(window.slots, np.bool_)
                    masks[claims.culture][claims.slot[loses]] = True
            losers[name].append(self.sources[name].save_duplicates(window.slots, masks) if masks else None)
        return losers

    def _all_claims(self) -> Iterator[tuple[str, WindowPlan, list[_Claims]]]:
        places = [(name, number) for name, windows in self.plan.windows.items() for number in range(len(windows))]
        found = in_parallel(self._claims_in, places, threads=self.objects.store.threads)
        for (name, number), all_claims in zip(places, found, strict=True):
            yield name, self.plan.windows[name][number], all_claims

    def _claims_in(self, place: tuple[str, int]) -> list[_Claims]:
        name, number = place
        window, cultures = self.plan.windows[name][number], list(self.sources[name].cultures)
        all_claims, details = [], None
        for group, each in zip(window.groups, _hash_lists(window), strict=True):
            hashes = each.load(self.objects)
            passed = self._sieve.positions(hashes)
            passed = passed[hashes[passed].argsort()]  # a search for sorted values is several times faster
            for culture, base_number in zip(group.cultures, group.base_numbers, strict=True):
                urls = hashes[passed] ^ np.uint64(base_number)
                at = self.repeated.searchsorted(urls).clip(max=len(self.repeated) - 1)
                is_repeated = self.repeated[at] == urls
                if not is_repeated.any():
                    continue
                if details is None:
                    details = np.frombuffer(self.objects.load(window.url_details), URL_DETAIL)
                own = details[each.start + passed[is_repeated]]
                first_rank = list(self.sources).index(name) << _SOURCE_SHIFT
                first_rank |= cultures.index(culture) << _CULTURE_SHIFT | number << _WINDOW_SHIFT
                rank = own["slot"].astype(np.uint64) + np.uint64(first_rank)
                all_claims.append(_Claims(culture, at[is_repeated], rank, own["check"], own["slot"]))
        return all_claims

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(self.repeated)


def _hash_lists(window: WindowPlan) -> list[HashList]:
    lists, start = [], 0
    for group in window.groups:
        lists.append(HashList(window.url_hashes, start, group.count, tuple(group.base_numbers)))
        start += group.count
    return lists


def _urls_in_order(plan: SetPlan) -> list[_WindowUrls]:
    """Name each window's URLs. A change to the other values of its pages leaves this as it is."""
    return [
        _WindowUrls(name, window.first_key, tuple(_hash_lists(window)))
        for name, windows in plan.windows.items()
        for window in windows
    ]


def _has_the_same_slots(plan: SetPlan, published: SetPlan) -> bool:
    """Tell whether the published duplicates fit the plan's windows, given that both have the same URLs in order."""

    def slots(of: SetPlan) -> object:
        windows = (window for windows in of.windows.values() for window in windows)
        return of.cultures, [(window.slots, window.url_details, window.groups) for window in windows]

    return slots(plan) == slots(published)


def _candidates(objects: Objects, plan: SetPlan, published: SetPlan) -> Hashes | None:
    """Return the hashes of the only URLs that can be repeated, or None if those are too many to be of use."""
    known = set(_urls_in_order(published))
    new_lists = [each for urls in _urls_in_order(plan) if urls not in known for each in urls.lists]
    if not published.hashing or sum(each.length for each in new_lists) > MOST_CANDIDATES:
        return None
    earlier = objects.load(published.repeated_urls) if published.repeated_urls else b""
    return np.concatenate([np.frombuffer(earlier, "<u8"), *(hashes for _, hashes in loaded(objects, new_lists))])


def _with_duplicates(plan: SetPlan, losers: Mapping[str, list[str | None]], repeated: str | None) -> SetPlan:
    windows = {
        name: [window.model_copy(update={"duplicates": losers[name][at]}) for at, window in enumerate(windows)]
        for name, windows in plan.windows.items()
    }
    return plan.model_copy(update={"windows": windows, "repeated_urls": repeated})
