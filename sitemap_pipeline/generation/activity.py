"""What became of a source's rows in one set: how many were read, listed and left out, and why."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sitemap_pipeline.chunks.set_plan import SetPlan, WindowPlan
from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.sources.snapshot import Snapshot
from sitemap_pipeline.sources.tally import EVERY_CULTURE, UNKNOWN_CULTURE, Tally
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.guards import SWITCHED_OFF


@dataclass(frozen=True)
class Activity:
    total: Tally = field(default_factory=Tally)
    """Each row counts once here, but a duplicate or disallowed URL counts in each culture that it is in."""
    by_culture: dict[str, Tally] = field(default_factory=dict)
    """In each of these, the rows are the URLs plus all that was left out. Language choosers count as a culture."""


def activity_of(store: Store, manifest: Manifest) -> dict[str, Activity]:
    """Return the activity of each of a set's sources, but for one whose records are damaged."""
    counts, found = manifest.counts(), {}
    try:
        plan = SetPlan.load(store, manifest.plan) if manifest.plan else SetPlan()
    except Damaged:
        plan = SetPlan()
    for source, keys in manifest.snapshots.items():
        with suppress(Damaged):
            snapshots = {key: Snapshot.load(store, key) for key in set(keys.values())}
            by_culture = {culture: snapshots[key] for culture, key in keys.items()}
            lenders = {lender for culture in keys for lender in manifest.cultures[culture].fallbacks}
            found[source] = _source_activity(by_culture, plan.windows.get(source, []), counts[source], lenders)
    return found


def _source_activity(
    snapshots: Mapping[str, Snapshot], windows: Sequence[WindowPlan], urls: Mapping[str, int], lenders: Collection[str]
) -> Activity:
    """Add up what the read and the planner left out. `snapshots` and `urls` are by culture.

    `lenders` are the cultures that an enabled one falls back to. Their rows are in use even while they are off.
    """
    if not snapshots:
        return Activity()
    total = Tally(urls=sum(urls.values()))
    for window in windows:
        total += window.left_out
    by_culture = {}
    for culture, snapshot in snapshots.items():
        total += snapshot.tallies.get(culture, Tally())
        by_culture[culture] = snapshot.tally(culture)
    # The rows that belong to no published culture are in every snapshot, so they are counted from the first alone.
    first = next(iter(snapshots.values()))
    for culture, tally in first.tallies.items():
        if culture not in snapshots:
            is_used = culture in (EVERY_CULTURE, UNKNOWN_CULTURE, CHOOSER, *lenders)
            total += tally if is_used else Tally(rows=tally.rows, left_out={SWITCHED_OFF: tally.rows})
    if CHOOSER in first.tallies:
        by_culture[CHOOSER] = first.tallies[CHOOSER]
    for window in windows:
        for culture, tally in window.left_out_by_culture.items():
            by_culture[culture] += tally
    return Activity(total, {name: tally + Tally(urls=urls.get(name, 0)) for name, tally in by_culture.items()})
