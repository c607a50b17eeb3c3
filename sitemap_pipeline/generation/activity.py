"""What became of a source's rows in one set: how many were read, listed and left out, and why."""

from contextlib import suppress
from dataclasses import dataclass, field

from sitemap_pipeline.chunks.source_plan import SourcePlan
from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.work import EVERY_CULTURE, UNKNOWN_CULTURE, Snapshot, Tally
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.guards import SWITCHED_OFF


@dataclass(frozen=True)
class Activity:
    total: Tally = field(default_factory=Tally)
    """Each row counts once here, but a duplicate or disallowed URL counts in each culture that it is in."""
    by_culture: dict[str, Tally] = field(default_factory=dict)
    """In each of these, the rows are the URLs plus all that was left out."""


def activity_of(store: Store, manifest: Manifest) -> dict[str, Activity]:
    """Return the activity of each of a set's sources, but for one whose records are damaged."""
    found = {}
    for source, snapshot_keys in manifest.snapshots.items():
        with suppress(Damaged):
            snapshots = {key: Snapshot.load(store, key) for key in set(snapshot_keys.values())}
            plan = SourcePlan.load(store, manifest.plans[source]) if source in manifest.plans else SourcePlan()
            by_culture = {culture: snapshots[key] for culture, key in snapshot_keys.items()}
            found[source] = source_activity(by_culture, plan, manifest.counts()[source])
    return found


def source_activity(snapshots: dict[str, Snapshot], plan: SourcePlan, urls: dict[str, int]) -> Activity:
    """Add up what the read and the plan left out. `snapshots` and `urls` are by culture."""
    if not snapshots:
        return Activity()
    total = plan.left_out + Tally(urls=sum(urls.values()))
    by_culture = {}
    for culture, snapshot in snapshots.items():
        total += snapshot.tallies.get(culture, Tally())
        planned = plan.left_out_by_culture.get(culture, Tally())
        by_culture[culture] = snapshot.tally(culture) + planned + Tally(urls=urls[culture])
    # A row without a culture is in every culture's snapshot, so it is counted from the first alone.
    for culture, tally in next(iter(snapshots.values())).tallies.items():
        if culture in (EVERY_CULTURE, UNKNOWN_CULTURE, CHOOSER):
            total += tally
        elif culture not in snapshots:
            total += Tally(rows=tally.rows, left_out={SWITCHED_OFF: tally.rows})
    return Activity(total, by_culture)
