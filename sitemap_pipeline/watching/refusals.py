"""This module remembers which sources `pages_answer` refused last time.

A site that is down gives no verdict, and the set goes out. Without this memory, a schedule would try a wrong template
again and again, and publish it in the first run that met the site at such a moment.
"""

from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.store import Store
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.samples import Population, Sample


class Refusal(Record):
    """This is what is kept of one source's refusal."""

    problem: str
    verdicts: int
    """How many pages of the sample were good or bad."""
    bad_urls: list[str]

    @classmethod
    def of(cls, sample: Sample, problem: str) -> "Refusal":
        bad_urls = [page.judgement.url for page in sample.having(Outcome.BAD)]
        return cls(problem=problem, verdicts=len(sample.with_verdict), bad_urls=bad_urls)

    def still_stands(self, sample: Sample, new_urls: Population) -> bool:
        """Tell whether a later sample of the source, which has no problem of its own, fails to lift this refusal.

        It is lifted when the site gives at least half as many verdicts as before, or when over half of the bad URLs
        are no longer listed.
        """
        if 2 * len(sample.with_verdict) >= min(self.verdicts, len(sample.pages)):
            return False
        still_listed = 0
        for chunk, size in new_urls.sizes:
            if chunk.source == sample.source and size:
                still_listed += int(new_urls.urls_in(chunk).is_in(self.bad_urls).sum())
        return 2 * still_listed >= len(self.bad_urls)


class Refusals(Record):
    """This record in the store has the refusals of the last check that requested pages."""

    by_source: dict[str, Refusal] = {}


def last_refusals(store: Store) -> Cell[Refusals]:
    return Cell(store, "work/pages_answer.json", Refusals())
