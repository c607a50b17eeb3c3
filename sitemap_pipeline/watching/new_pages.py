"""The check `pages_answer`: before a set is published, a sample of each source's new URLs must answer."""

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
# Where most of a sample got no verdict, the bad pages are still counted against this many.
LEAST_BASIS = 10
# A culture can have its own template. It is refused by itself when it has this many verdicts, and all are bad.
LEAST_FOR_A_CULTURE = 5


@dataclass(frozen=True)
class PagesAnswer:
    """What the new pages of a set answered."""

    samples: list[Sample]
    problems: list[str]
    """Why the set is refused. It passes only if there is nothing here."""
    warnings: list[str]

    def demand_pass(self) -> None:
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
        return PagesAnswer([], [], [])
    manifest = Manifest.load(run.site_store.store, receipt.candidate.manifest)
    # A refusal leaves the sequence as it is, so trying again does not try one's luck with other pages.
    turn = run.pointer.sequence
    population = _new_urls(run, manifest, Receipt.load(run.site_store.store, receipt.receipt).ledger)
    samples = check_samples(run.site_store, checks, manifest, population, turn=turn, evenly=True, progress=run.progress)
    problems, warnings = [], []
    for sample in samples:
        own_problems = list(_problems(sample, checks.max_failed_percent))
        problems += own_problems
        if sample.having(Outcome.BAD) and not own_problems:
            warnings.append(_describe(f'Source "{sample.source}"', sample.having(Outcome.GOOD, Outcome.BAD)))
        if warning := sample.warning_about(Outcome.NO_ANSWER, Outcome.TURNED_AWAY, Outcome.NOT_REQUESTED):
            warnings.append(warning)
    if problems:
        mark_refused(run, receipt.candidate.reads)
    return PagesAnswer(samples, problems, warnings)


def _new_urls(run: Run, manifest: Manifest, ledger_key: str) -> Population:
    """Where there is no publication to compare with, or only a damaged one, every URL is new."""
    store = run.site_store.store
    if run.current:
        with suppress(Damaged, ValueError):
            summaries = summaries_in(store, manifest, [run.objects.ledger, Ledger.load(store, ledger_key)])
            difference = compare(store, run.current.manifest, manifest, summaries=summaries)
            counts = in_parallel(partial(difference.count_in, kind="added"), difference.only_new, threads=store.threads)
            files = list(zip(difference.only_new, counts, strict=True))
            return Population(files, partial(difference.urls_in, kind="added"))
    return Population.of_whole_set(store, manifest)


def _problems(sample: Sample, max_failed_percent: float) -> Iterator[str]:
    judged = sample.having(Outcome.GOOD, Outcome.BAD)
    basis = max(len(judged), min(len(sample.pages), LEAST_BASIS))
    if 100 * len(sample.having(Outcome.BAD)) > max_failed_percent * basis:
        limit = f" page_checks.max_failed_percent allows {max_failed_percent:g}%."
        yield _describe(f'Source "{sample.source}"', judged) + limit
    elif max_failed_percent < 100:
        for culture in dict.fromkeys(page.culture for page in judged):
            pages = [page for page in judged if page.culture == culture]
            if len(pages) >= LEAST_FOR_A_CULTURE and all(page.judgement.has_failed for page in pages):
                yield _describe(f'Source "{sample.source}" in {culture}', pages)


def _describe(subject: str, judged: Sequence[CheckedPage]) -> str:
    bad = [page for page in judged if page.judgement.has_failed]
    examples = "; ".join(map(str, bad[:SHOWN_PAGES]))
    return f"{subject}: {len(bad):,} of {len(judged):,} new pages failed, such as {examples}."
