"""A sample of each source's pages in a stored set, with what became of each. Only the sampled files are read."""

from collections import Counter
from collections.abc import Callable, Sequence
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
from sitemap_pipeline.watching.row_keys import row_keys


@dataclass(frozen=True)
class Population:
    """The URLs to take a sample from."""

    sizes: Sequence[tuple[Chunk, int]]
    """Each file, with how many of them it holds."""
    urls_in: Callable[[Chunk], pl.Series]
    """Reads those of one file."""

    @classmethod
    def of_whole_set(cls, store: Store, manifest: Manifest) -> "Population":
        """News files are left out, because they only repeat URLs."""
        sizes = [(chunk, chunk.urls) for chunk in manifest.chunks if not chunk.news]
        return cls(sizes, lambda chunk: published_entries(store, chunk)["loc"])


@dataclass(frozen=True)
class CheckedPage:
    """One page of a sample."""

    culture: str
    judgement: Judgement
    row_key: str | None
    """The key of its row, as people write it. It is looked up only for a page that failed."""

    def __str__(self) -> str:
        row = f" (row {self.row_key})" if self.row_key else ""
        return f"{self.judgement.url}{row}: {self.judgement.reason}"


@dataclass(frozen=True)
class Sample:
    """The checked pages of one source."""

    source: str
    pages: list[CheckedPage]

    def having(self, *outcomes: Outcome) -> list[CheckedPage]:
        return [page for page in self.pages if page.judgement.outcome in outcomes]

    @property
    def failed(self) -> list[CheckedPage]:
        return [page for page in self.pages if page.judgement.has_failed]

    @property
    def good_percent(self) -> float | None:
        """The share of good pages among those that the site was willing to be asked for. None if there were none."""
        good = len(self.having(Outcome.GOOD))
        asked = good + len(self.failed)
        return 100 * good / asked if asked else None

    def warning_about(self, *outcomes: Outcome) -> str | None:
        """Say how many pages had these outcomes, and the commonest reasons."""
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
) -> list[Sample]:
    """Request a sample of each source that has any URL in the population. `turn` and `evenly` are as in `choose`."""
    # Imported only now, so that a run without page checks spends no time on loading an HTTP client.
    from sitemap_pipeline.watching.visiting import visit_own_pages

    chosen: dict[str, dict[str, Chunk]] = {}
    for source in manifest.snapshots:
        progress(f"choosing pages of {source}")
        sizes = [(chunk, size) for chunk, size in population.sizes if chunk.source == source]
        picks = sampling.choose([(c.culture, size) for c, size in sizes], checks.sample, turn=turn, evenly=evenly)
        if picks:
            chosen[source] = _read(population, [chunk for chunk, _ in sizes], picks)
    if not chosen:
        return []
    page_urls = sampling.in_turns(list(chunk_of) for chunk_of in chosen.values())
    judgements = visit_own_pages(checks, manifest, page_urls, progress)
    samples = []
    for source, chunk_of in chosen.items():
        failed = {url: chunk for url, chunk in chunk_of.items() if judgements[url].has_failed}
        keys = row_keys(site_store, manifest, source, failed)
        pages = [CheckedPage(chunk.culture, judgements[url], keys.get(url)) for url, chunk in chunk_of.items()]
        samples.append(Sample(source, pages))
    return samples


def _read(population: Population, chunks: Sequence[Chunk], picks: Sequence[sampling.Pick]) -> dict[str, Chunk]:
    """Give the URL of each pick, in their order, with its file."""
    wanted = sampling.rows_by_file(picks)

    def urls_by_row(file: int) -> dict[int, str]:
        return dict(zip(wanted[file], population.urls_in(chunks[file]).gather(wanted[file]), strict=True))

    found = dict(zip(wanted, in_parallel(urls_by_row, wanted), strict=True))
    return {found[pick.file][pick.row]: chunks[pick.file] for pick in picks}
