"""This module is the check `pages_answer`, which requests a sample of each source's new URLs before they are published.

Only a verdict, good or bad, counts. A page that gives none, because the site is down or limits us, is only a warning.
With a sample of 50 and `max_failed_percent: 20`:

    39 good, 11 bad           refused, since 11 of 50 is 22%
    1 bad, 49 timeouts        passes, since a share is of at least 10 pages, and 1 of 10 is 10%
    1 bad, the only new URL   refused, since 1 of 1 is 100%
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sitemap_pipeline.errors import Damaged, Refused
from sitemap_pipeline.generation.reading import mark_refused
from sitemap_pipeline.generation.references import ReceiptRef
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.ledger import Ledger
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.receipt import Receipt
from sitemap_pipeline.validation.differences import compare
from sitemap_pipeline.validation.summaries import summaries_in
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.samples import CheckedPage, Population, Sample, check_samples

PAGES_ANSWER = "pages_answer"
SHOWN_PAGES = 3
# Where few pages got a verdict, the share of bad ones is still taken of this many, or of all if there are fewer.
LEAST_DENOMINATOR = 10
# A culture can have its own template. It is refused by itself when it has this many verdicts, and all are bad.
LEAST_VERDICTS_FOR_A_CULTURE = 5


@dataclass(frozen=True)
class PagesAnswer:
    """This is the result of the check, with a sample of each source that has new URLs."""

    samples: list[Sample]
    problems: list[str]
    """Why the set is refused. It passes only if there is nothing here."""
    warnings: list[str]

    def demand_pass(self) -> None:
        """Raise Refused, with every problem, unless the set passed."""
        if self.problems:
            heading = f"The check {PAGES_ANSWER} refused the set, so nothing was published:"
            advice = "Mend the source's path or its rows, or put the pages online first. Then generate again."
            raise Refused("\n".join([heading, *(f"- {problem}" for problem in self.problems), advice]))


def check_new_pages(run: Run, receipt: ReceiptRef) -> PagesAnswer | None:
    """Check a set that passed the gate, or return None if the site does not ask for that.

    The caller must not hand the receipt on unless the set passes. The reads of one that fails are marked as refused.
    """
    checks = run.site.page_checks
    if checks is None or not checks.before_publishing:
        return None
    if receipt.changes is not None and receipt.changes.added == 0:
        return PagesAnswer(samples=[], problems=[], warnings=[])
    manifest = Manifest.load(run.site_store.store, receipt.candidate.manifest)
    # A refusal leaves the sequence as it is. So a second try gets the same pages, and cannot pass by chance.
    turn = run.pointer.sequence
    population = _new_urls(run, manifest, Receipt.load(run.site_store.store, receipt.receipt).ledger)
    samples = check_samples(run.site_store, checks, manifest, population, turn=turn, evenly=True, progress=run.progress)
    problems, warnings = [], []
    for sample in samples:
        own_problems = list(_problems(sample, checks.max_failed_percent))
        problems += own_problems
        if sample.having(Outcome.BAD) and not own_problems:
            warnings.append(_describe(f'Source "{sample.source}"', _with_verdict(sample)))
        if warning := sample.warning_about(Outcome.NO_ANSWER, Outcome.TURNED_AWAY, Outcome.NOT_REQUESTED):
            warnings.append(warning)
    if problems:
        mark_refused(run, receipt.candidate.reads)
    return PagesAnswer(samples, problems, warnings)


def _new_urls(run: Run, manifest: Manifest, ledger_key: str) -> Population:
    """Find the URLs that the current publication lacks. If there is none, or it is damaged, every URL is new."""
    store = run.site_store.store
    if run.current:
        with suppress(Damaged, ValueError):
            summaries = summaries_in(store, manifest, [run.objects.ledger, Ledger.load(store, ledger_key)])
            difference = compare(store, run.current.manifest, manifest, summaries=summaries)
            counts = in_parallel(partial(difference.count_in, kind="added"), difference.only_new, threads=store.threads)
            sizes = list(zip(difference.only_new, counts, strict=True))
            return Population(sizes, partial(difference.urls_in, kind="added"))
    return Population.of_whole_set(store, manifest)


def _with_verdict(sample: Sample) -> list[CheckedPage]:
    return sample.having(Outcome.GOOD, Outcome.BAD)


def _problems(sample: Sample, max_failed_percent: float) -> Iterator[str]:
    """Say why one source refuses the set: too many of its pages are bad, or all those of a culture are."""
    judged = _with_verdict(sample)
    denominator = max(len(judged), min(len(sample.pages), LEAST_DENOMINATOR))
    if 100 * len(sample.having(Outcome.BAD)) > max_failed_percent * denominator:
        limit = f" page_checks.max_failed_percent allows {max_failed_percent:g}%."
        yield _describe(f'Source "{sample.source}"', judged) + limit
    elif max_failed_percent < 100:
        for culture in dict.fromkeys(page.culture for page in judged):
            pages = [page for page in judged if page.culture == culture]
            if len(pages) >= LEAST_VERDICTS_FOR_A_CULTURE and all(page.judgement.has_failed for page in pages):
                yield _describe(f'Source "{sample.source}" in {culture}', pages)


def _describe(subject: str, judged: Sequence[CheckedPage]) -> str:
    """Say how many of some pages with a verdict are bad, and show the first few."""
    bad = [page for page in judged if page.judgement.has_failed]
    examples = "; ".join(map(str, bad[:SHOWN_PAGES]))
    return f"{subject}: {len(bad):,} of {len(judged):,} new pages failed, such as {examples}."
