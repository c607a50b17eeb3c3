"""This module does the work of the asset `page_health`.

It requests a sample of the published pages, and other ones each time. It only reports, and never removes a URL.
"""

from dataclasses import dataclass

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation.run import Progress
from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.watching.left_alone import take_left_alone
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.samples import Population, Sample, check_samples

RECENT_SECONDS = 3600


class LastSample(Record):
    """This record in the store has the number and the time of the last sample. The number decides its pages."""

    number: int = 0
    taken_at: float = 0


@dataclass(frozen=True)
class Health:
    """This is the result of one check: the number of the publication, and a sample of each of its sources."""

    publication: int
    samples: list[Sample]

    @property
    def warnings(self) -> list[str]:
        """Say of each source how many pages failed, and how many were not checked."""
        lines = []
        for sample in self.samples:
            if failed := sample.failed:
                counts = f"{len(failed):,} of {len(sample.pages):,} published pages"
                lines.append(f'Source "{sample.source}": {counts} failed, such as {failed[0]}.')
            if warning := sample.warning_about(Outcome.TURNED_AWAY, Outcome.NOT_REQUESTED):
                lines.append(warning)
        return lines


def check_health(site_store: SiteStore, progress: Progress) -> Health | None:
    """Check the current publication, or return None if the site does not ask for page checks."""
    checks = site_store.site.page_checks
    if checks is None:
        return None
    site_store.publications.demand_ownership()
    current = site_store.publications.current()
    if current is None:
        raise Refused("Nothing is published yet, so there are no pages to check. Run `sitemap-pipeline generate`.")
    now = site_store.clock()
    turn = _last_sample(site_store).update(lambda last: LastSample(number=last.number + 1, taken_at=now)).number
    population = Population.of_whole_set(site_store.store, current.manifest)
    samples = check_samples(
        site_store,
        checks,
        current.manifest,
        population,
        turn=turn,
        evenly=False,
        progress=progress,
        left_alone=take_left_alone(site_store),
    )
    return Health(current.entry.number, samples)


def was_checked_recently(site_store: SiteStore) -> bool:
    """Tell whether the last sample was taken within the last hour. One that is dated in the future does not count."""
    age_seconds = site_store.clock() - _last_sample(site_store).read().taken_at
    return 0 <= age_seconds < RECENT_SECONDS


def _last_sample(site_store: SiteStore) -> Cell[LastSample]:
    return Cell(site_store.store, "work/page_health.json", LastSample())
