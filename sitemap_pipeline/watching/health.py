"""The work of the asset `page_health`: a sample of the published pages, and other ones each time. It only reports."""

from dataclasses import dataclass

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation.run import Progress
from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.samples import Population, Sample, check_samples

RECENT_SECONDS = 3600


class Turn(Record):
    """How many samples of the published pages have been taken. It decides which pages the next one has."""

    number: int = 0
    taken_at: float = 0


@dataclass(frozen=True)
class Health:
    """What a sample of a publication's pages answered."""

    publication: int
    samples: list[Sample]

    @property
    def warnings(self) -> list[str]:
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
    turn = _last_turn(site_store).update(lambda last: Turn(number=last.number + 1, taken_at=now)).number
    population = Population.of_whole_set(site_store.store, current.manifest)
    samples = check_samples(
        site_store, checks, current.manifest, population, turn=turn, evenly=False, progress=progress
    )
    return Health(current.entry.number, samples)


def was_checked_recently(site_store: SiteStore) -> bool:
    return 0 <= site_store.clock() - _last_turn(site_store).read().taken_at < RECENT_SECONDS


def _last_turn(site_store: SiteStore) -> Cell[Turn]:
    return Cell(site_store.store, "work/page_health.json", Turn())
