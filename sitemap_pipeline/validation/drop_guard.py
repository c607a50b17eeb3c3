"""The drop guard refuses a set that has lost too much. It has two rules.

The count rule: a source and culture, or the whole set, that had 100 URLs or more is over `max_drop_percent` below its
highest count of the last 7 days. With the default of 50, counts of 1,000, 550 and then 300 are refused at the third.

The identity rule: over 90% of the URLs of a source that had 20 or more are nowhere in the new set. That catches 160
pages that all become `/undefined/N`, which the count rule cannot see.

Neither counts a URL that moved to another source, or one whose loss an operator asked for with a saved setting.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.publication.manifest import Counts, Manifest
from sitemap_pipeline.publication.pointer import High, Pointer
from sitemap_pipeline.publication.timeline import is_in_future
from sitemap_pipeline.validation.differences import Difference, Pair
from sitemap_pipeline.validation.findings import Finding

DAY_SECONDS = 86_400
WINDOW_DAYS = 7
COUNT_RULE_FROM_URLS = 100
IDENTITY_RULE_FROM_URLS = 20
IDENTITY_RULE_PERCENT = 90
EXAMPLE_URLS = 3
FINDINGS_WITH_EXAMPLES = 8


class Drop(NamedTuple):
    """A source and culture that is below its highest count. `after` includes its URLs that moved elsewhere."""

    source: str
    culture: str
    before: int
    after: int


class _Loss(NamedTuple):
    """What one rule found, and where to look for examples of it."""

    message: str
    source: str | None = None
    culture: str | None = None


@dataclass(frozen=True)
class DropGuard:
    """Compares a new manifest with the current publication. `findings` gives the verdict."""

    site: Site
    settings: Settings
    pointer: Pointer
    """Its current entry and its highs give the earlier counts."""
    current: Manifest | None
    """It is None, like `difference`, where the publication is too damaged to read."""
    new: Manifest
    difference: Difference | None
    now: float

    def findings(self) -> list[Finding]:
        losses = list(self._by_count())
        if not losses:
            losses += self._by_total()
        reported = {loss.source for loss in losses}
        losses += [loss for loss in self._by_identity() if loss.source not in reported]
        return [
            Finding("drop", "", 0, loss.message + (self._examples(loss) if at < FINDINGS_WITH_EXAMPLES else ""))
            for at, loss in enumerate(losses)
        ]

    @cached_property
    def drops(self) -> list[Drop]:
        highest: Counter[Pair] = Counter()
        for high in self._highs:
            highest |= self._guarded(high.counts)
        found = (Drop(*pair, before, self._after[pair] + self._moved[pair]) for pair, before in highest.items())
        return [drop for drop in found if drop.before >= COUNT_RULE_FROM_URLS and drop.after < drop.before]

    def next_highs(self) -> list[High]:
        """Return the highs for the next pointer: one a day, and none after a loss that was asked for."""
        if any(self._is_switched_off(*pair) for pair in _by_pair(self._before)):
            return []
        by_day: dict[float, tuple[float, Counter[Pair]]] = {}
        for high in self._highs:
            day = high.last_seen_at // DAY_SECONDS
            last_seen_at, counts = by_day.get(day, (0, Counter()))
            by_day[day] = max(last_seen_at, high.last_seen_at), counts | self._without_moved(high.counts)
        return [High(last_seen_at=last_seen_at, counts=_by_source(counts)) for last_seen_at, counts in by_day.values()]

    def _by_count(self) -> Iterator[_Loss]:
        for drop in self.drops:
            limit = self._limit(drop.source)
            if _is_over(drop.before - drop.after, drop.before, limit):
                message = f'source "{drop.source}" in {drop.culture} {_fall(drop.before, drop.after, limit)}'
                yield _Loss(message, drop.source, drop.culture)

    def _by_total(self) -> Iterator[_Loss]:
        """A source with a limit of its own is held to that alone."""

        def total(counts: Counter[Pair]) -> int:
            return sum(count for (source, _), count in counts.items() if self._own_limit(source) is None)

        before = max((total(self._guarded(high.counts)) for high in self._highs), default=0)
        # URLs that moved are in the new total already, unless they went to a source with a limit of its own. The
        # set has at least those that moved, wherever they went.
        after = max(total(self._after), total(self._moved))
        limit = self.settings.max_drop_percent
        if before >= COUNT_RULE_FROM_URLS and _is_over(before - after, before, limit):
            yield _Loss(f"the set {_fall(before, after, limit)}")

    def _by_identity(self) -> Iterator[_Loss]:
        before: Counter[str] = Counter()
        lost: Counter[str] = Counter()
        for (source, culture), count in self._guarded(self._before).items():
            if not self._has_moved_host(culture):
                before[source] += count
                fewer = max(count - self._after[source, culture], 0)
                lost[source] += self.difference.lost[source, culture] if self.difference else fewer
        for source, count in before.items():
            is_guarded = count >= IDENTITY_RULE_FROM_URLS and self._limit(source) < 100
            if is_guarded and _is_over(lost[source], count, IDENTITY_RULE_PERCENT):
                yield _Loss(
                    f'{lost[source]:,} of the {count:,} URLs of source "{source}" are gone from the set', source
                )

    def _examples(self, loss: _Loss) -> str:
        if self.difference is None:
            return ""
        try:
            gone = next(self.difference.urls("removed", source=loss.source, culture=loss.culture), None)
            new = next(self.difference.urls("added", source=loss.source, culture=loss.culture), None)
        except (Damaged, ValueError):
            return ""
        text = "" if gone is None else f". Gone: {', '.join(gone[:EXAMPLE_URLS])}"
        return text if new is None else f"{text}. New: {', '.join(new[:EXAMPLE_URLS])}"

    @cached_property
    def _before(self) -> Counts:
        return self.pointer.current.counts if self.pointer.current else {}

    @cached_property
    def _after(self) -> Counter[Pair]:
        return _by_pair(self.new.counts())

    @cached_property
    def _moved(self) -> Counter[Pair]:
        return self.difference.moved if self.difference else Counter()

    @cached_property
    def _highs(self) -> list[High]:
        """The counts within the window, of which the current publication's hold until now.

        A high from a clock that was ahead is forgotten, or it would hold until that time had come.
        """
        start = self.now - WINDOW_DAYS * DAY_SECONDS
        highs = [h for h in self.pointer.highs if start < h.last_seen_at and not is_in_future(h.last_seen_at, self.now)]
        return [*highs, High(last_seen_at=self.now, counts=self._before)]

    def _guarded(self, counts: Counts) -> Counter[Pair]:
        return Counter({pair: count for pair, count in _by_pair(counts).items() if not self._is_switched_off(*pair)})

    def _without_moved(self, counts: Counts) -> Counter[Pair]:
        """Lower each count by the share of its URLs that moved, and forget a source or culture that has gone.

        If 150 of a source's 600 URLs moved to another source, its earlier high of 1,000 becomes 750.
        """
        before, lowered = _by_pair(self._before), Counter[Pair]()
        for pair, count in _by_pair(counts).items():
            if pair in self._after:
                lowered[pair] = count - count * self._moved[pair] // max(before[pair], 1)
        return lowered

    def _is_switched_off(self, source: str, culture: str) -> bool:
        """Tell whether an operator took this source or culture out of the set by saving or resetting a setting."""
        saved = self.new.saved_scope.keys() | (self.current.saved_scope.keys() if self.current else set())
        if source in self.site.sources and source not in self.new.snapshots and "sources" in saved:
            return True
        return culture in self.site.cultures and culture not in self.new.cultures and "cultures" in saved

    def _has_moved_host(self, culture: str) -> bool:
        """Tell whether an operator moved this culture's URLs to another host by saving or resetting a setting."""
        if self.current is None or culture not in self.new.cultures:
            return False
        old = self.current
        is_asked = any(
            old.saved_scope.get(name) != self.new.saved_scope.get(name)
            for name in ("canonical_origin", "culture_subdomains")
        )
        return is_asked and old.cultures[culture].origin != self.new.cultures[culture].origin

    def _own_limit(self, source: str) -> float | None:
        return self.site.sources[source].max_drop_percent if source in self.site.sources else None

    def _limit(self, source: str) -> float:
        own = self._own_limit(source)
        return self.settings.max_drop_percent if own is None else own


def _is_over(lost: int, had: int, percent: float) -> bool:
    return 100 * lost > percent * had


def _fall(before: int, after: int, limit: float) -> str:
    return (
        f"lost {(before - after) / before:.0%} of its URLs ({before:,} to {after:,}, from its highest count of the "
        f"last {WINDOW_DAYS} days), and the limit is {limit:g}%"
    )


def _by_pair(counts: Counts) -> Counter[Pair]:
    return Counter({(source, culture): n for source, by_culture in counts.items() for culture, n in by_culture.items()})


def _by_source(counts: Counter[Pair]) -> Counts:
    nested: Counts = {}
    for (source, culture), count in counts.items():
        nested.setdefault(source, {})[culture] = count
    return nested
