"""This module checks a sample of each source's pages in a stored set.

`check_samples` chooses the pages, reads their URLs from only those chunks that hold one, requests them, and looks up
the rows of those that failed. It gives one `Sample` for each source.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import polars as pl

from sitemap_pipeline.config.delivery import PageChecks
from sitemap_pipeline.generation.run import Progress
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.summaries import published_entries
from sitemap_pipeline.watching import sampling
from sitemap_pipeline.watching.outcomes import Judgement, Outcome
from sitemap_pipeline.watching.row_keys import find_row_keys


@dataclass(frozen=True)
class Population:
    """A population is the URLs that a sample is taken from: all those of a set, or only its new ones."""

    sizes: Sequence[tuple[Chunk, int]]
    """Each chunk, with the number of the population's URLs in it."""
    urls_in: Callable[[Chunk], pl.Series]
    """Reads the population's URLs in one chunk."""

    @classmethod
    def of_whole_set(cls, store: Store, manifest: Manifest) -> "Population":
        """Make the population of all URLs in a set. News files are left out, because they only repeat URLs."""
        sizes = [(chunk, chunk.urls) for chunk in manifest.chunks if not chunk.news]
        return cls(sizes, lambda chunk: published_entries(store, chunk)["loc"])

    @property
    def size(self) -> int:
        return sum(size for _, size in self.sizes)

    def within(self, source: str, cultures: Collection[str]) -> "Population":
        """Give the part of the population that is in some cultures of one source."""
        sizes = [(chunk, size) for chunk, size in self.sizes if chunk.source == source and chunk.culture in cultures]
        return Population(sizes, self.urls_in)


@dataclass(frozen=True)
class CheckedPage:
    """This is one page of a sample, and what became of it."""

    culture: str
    judgement: Judgement
    row_key: str | None
    """The key of its row, as people write it. It is looked up only for a page that failed."""

    def __str__(self) -> str:
        row = f" (row {self.row_key})" if self.row_key else ""
        return f"{self.judgement.url}{row}: {self.judgement.reason}"


@dataclass(frozen=True)
class Sample:
    """A sample holds the checked pages of one source."""

    source: str
    pages: list[CheckedPage]

    def having(self, *outcomes: Outcome) -> list[CheckedPage]:
        """Give the pages that had any of these outcomes."""
        return [page for page in self.pages if page.judgement.outcome in outcomes]

    @property
    def with_verdict(self) -> list[CheckedPage]:
        return self.having(Outcome.GOOD, Outcome.BAD)

    @property
    def failed(self) -> list[CheckedPage]:
        return [page for page in self.pages if page.judgement.has_failed]

    @property
    def good_percent(self) -> float | None:
        """Give the share of good pages among those that are good or have failed, or None if no page is either."""
        good = len(self.having(Outcome.GOOD))
        good_or_failed = good + len(self.failed)
        return 100 * good / good_or_failed if good_or_failed else None

    def warning_about(self, *outcomes: Outcome) -> str | None:
        """Say that the pages with these outcomes were not checked, and why. Return None if no page had one."""
        reasons = Counter(page.judgement.reason for page in self.having(*outcomes))
        if not reasons:
            return None
        listed = "; ".join(f"{count:,} because {reason}" for reason, count in reasons.most_common(3))
        return f'Source "{self.source}": {reasons.total():,} of {len(self.pages):,} pages were not checked: {listed}.'


def check_samples(
    site_store: SiteStore,
    checks: PageChecks,
    manifest: Manifest,
    population: Population,
    *,
    turn: int,
    evenly: bool,
    progress: Progress,
    left_alone: dict[str, str],
) -> list[Sample]:
    """Request a sample of each source that has any URL in the population.

    Another `turn` gives other pages. A source's cultures share its sample `evenly`, or else by their sizes.
    The origins in `left_alone` get no request. One that turns us away or keeps failing is added, with the reason.
    """
    # Imported only now, so that a run without page checks spends no time on loading an HTTP client.
    from sitemap_pipeline.watching.visiting import visit_own_pages

    chosen_by_source: dict[str, dict[str, Chunk]] = {}
    for source in manifest.snapshots:
        progress(f"choosing pages of {source}")
        if chunk_by_url := _choose_urls(population, source, checks.sample, turn=turn, evenly=evenly):
            chosen_by_source[source] = chunk_by_url
    if not chosen_by_source:
        return []
    # If the time for the check runs out, each source has had its share of it.
    page_urls = sampling.in_turns(list(chunk_by_url) for chunk_by_url in chosen_by_source.values())
    judgements = visit_own_pages(checks, manifest, page_urls, progress, left_alone)
    samples = []
    for source, chunk_by_url in chosen_by_source.items():
        failed = {url: chunk for url, chunk in chunk_by_url.items() if judgements[url].has_failed}
        row_keys = find_row_keys(site_store, manifest, source, failed)
        pages = [CheckedPage(chunk.culture, judgements[url], row_keys.get(url)) for url, chunk in chunk_by_url.items()]
        samples.append(Sample(source, pages))
    return samples


def _choose_urls(population: Population, source: str, count: int, *, turn: int, evenly: bool) -> dict[str, Chunk]:
    """Choose `count` of a source's URLs. Give them in the order in which to request them, each with its chunk."""
    sizes = [(chunk, size) for chunk, size in population.sizes if chunk.source == source]
    chunks = [chunk for chunk, _ in sizes]
    picks = sampling.choose([(chunk.culture, size) for chunk, size in sizes], count, turn=turn, evenly=evenly)
    rows_by_file = sampling.rows_by_file(picks)

    def read_picked_urls(file: int) -> dict[sampling.Pick, str]:
        urls = population.urls_in(chunks[file])
        return {sampling.Pick(file, row): urls[row] for row in rows_by_file[file]}

    url_by_pick: dict[sampling.Pick, str] = {}
    for of_one_file in in_parallel(read_picked_urls, rows_by_file):
        url_by_pick |= of_one_file
    return {url_by_pick[pick]: chunks[pick.file] for pick in picks}
