"""This module is the check `pages_answer`, which requests a sample of each source's new URLs before they are published.

Only a verdict, good or bad, counts. A page that gives none, because the site is down or limits us, is only a warning.
With a sample of 50 and `max_failed_percent: 20`:

    39 good, 11 bad           refused, since 11 of 50 is 22%
    1 bad, 49 timeouts        passes, since a share is of at least 10 pages, and 1 of 10 is 10%
    1 bad, the only new URL   refused, since 1 of 1 is 100%
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from sitemap_pipeline.config.delivery import PageChecks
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
from sitemap_pipeline.watching.left_alone import save_left_alone
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.refusals import Refusal, Refusals, last_refusals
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
    new_urls = _new_urls(run, manifest, Receipt.load(run.site_store.store, receipt.receipt).ledger)
    answer = _NewPagesCheck(run, checks, manifest, new_urls).answer()
    if answer.problems:
        mark_refused(run, receipt.candidate.reads)
    return answer


@dataclass(frozen=True)
class _NewPagesCheck:
    """This is one check of one set's new URLs."""

    run: Run
    checks: PageChecks
    manifest: Manifest
    new_urls: Population
    left_alone: dict[str, str] = field(default_factory=dict)
    """The origins that have turned us away or kept failing so far, each with the reason."""

    def answer(self) -> PagesAnswer:
        """Request the samples, judge each source, and remember which were refused."""
        first_samples = self._request(self.new_urls, self.checks.sample)
        refusals_cell = last_refusals(self.run.site_store.store)
        earlier = refusals_cell.read().by_source
        refusals: dict[str, Refusal] = {}
        answer = PagesAnswer(samples=[], problems=[], warnings=[])
        for sample in first_samples:
            problems = list(_source_problems(sample, self.checks.max_failed_percent))
            if not problems and self.checks.max_failed_percent < 100:
                sample = self._with_second_look(sample)
                problems = list(_culture_problems(sample))
            if problems:
                refusals[sample.source] = Refusal.of(sample, problems[0])
            elif refusal := self._standing_refusal(earlier.get(sample.source), sample):
                refusals[sample.source] = refusal
                problems = [f"These URLs were refused before, and too few answer now to lift that. {refusal.problem}"]
            answer.samples.append(sample)
            answer.problems.extend(problems)
            answer.warnings.extend(_warnings(sample, is_refused=bool(problems)))
        if refusals != earlier:
            refusals_cell.write(Refusals(by_source=refusals))
        save_left_alone(self.run.site_store, self.left_alone)
        return answer

    def _request(self, population: Population, count: int) -> list[Sample]:
        # A refusal leaves the sequence as it is. So a second try gets the same pages, and cannot pass by chance.
        # These turns count down, because those of `page_health` count up and must not repeat the same pages.
        turn = -self.run.pointer.sequence
        checks = self.checks.model_copy(update={"sample": count})
        return check_samples(
            self.run.site_store,
            checks,
            self.manifest,
            population,
            turn=turn,
            evenly=True,
            progress=self.run.progress,
            left_alone=self.left_alone,
        )

    def _with_second_look(self, sample: Sample) -> Sample:
        """Add more pages of each culture whose verdicts are all bad, but too few to refuse it.

        A sample of 50 has only 3 or 4 pages of each of 13 cultures, so one culture's wrong template would pass.
        """
        doubtful = [
            culture
            for culture, judged in _wholly_bad_cultures(sample).items()
            if len(judged) < LEAST_VERDICTS_FOR_A_CULTURE <= self.new_urls.within(sample.source, [culture]).size
        ]
        if not doubtful:
            return sample
        population = self.new_urls.within(sample.source, doubtful)
        (second,) = self._request(population, LEAST_VERDICTS_FOR_A_CULTURE * len(doubtful))
        seen = {page.judgement.url for page in sample.pages}
        return Sample(sample.source, sample.pages + [page for page in second.pages if page.judgement.url not in seen])

    def _standing_refusal(self, earlier: Refusal | None, sample: Sample) -> Refusal | None:
        if earlier and self.checks.max_failed_percent < 100 and earlier.still_stands(sample, self.new_urls):
            return earlier
        return None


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


def _source_problems(sample: Sample, max_failed_percent: float) -> Iterator[str]:
    """Give a problem if too many of a source's pages are bad."""
    denominator = max(len(sample.with_verdict), min(len(sample.pages), LEAST_DENOMINATOR))
    if 100 * len(sample.having(Outcome.BAD)) > max_failed_percent * denominator:
        limit = f" page_checks.max_failed_percent allows {max_failed_percent:g}%."
        yield _describe(f'Source "{sample.source}"', sample.with_verdict) + limit


def _culture_problems(sample: Sample) -> Iterator[str]:
    """Give a problem for each culture that has enough verdicts, and only bad ones."""
    for culture, judged in _wholly_bad_cultures(sample).items():
        if len(judged) >= LEAST_VERDICTS_FOR_A_CULTURE:
            yield _describe(f'Source "{sample.source}" in {culture}', judged)


def _wholly_bad_cultures(sample: Sample) -> dict[str, list[CheckedPage]]:
    """Give each culture that has bad pages and no good one, with those pages."""
    with_a_good_page = {page.culture for page in sample.having(Outcome.GOOD)}
    bad_pages: dict[str, list[CheckedPage]] = {}
    for page in sample.having(Outcome.BAD):
        if page.culture not in with_a_good_page:
            bad_pages.setdefault(page.culture, []).append(page)
    return bad_pages


def _warnings(sample: Sample, *, is_refused: bool) -> Iterator[str]:
    """Tell of bad pages that were too few for a refusal, and of pages that got no verdict."""
    if sample.having(Outcome.BAD) and not is_refused:
        yield _describe(f'Source "{sample.source}"', sample.with_verdict)
    if unchecked := sample.warning_about(Outcome.NO_ANSWER, Outcome.TURNED_AWAY, Outcome.NOT_REQUESTED):
        yield unchecked if is_refused else f"{unchecked} The check {PAGES_ANSWER} lets such pages pass."


def _describe(subject: str, judged: Sequence[CheckedPage]) -> str:
    """Say how many of some pages with a verdict are bad, and show the first few."""
    bad = [page for page in judged if page.judgement.has_failed]
    examples = "; ".join(map(str, bad[:SHOWN_PAGES]))
    return f"{subject}: {len(bad):,} of {len(judged):,} new pages failed, such as {examples}."
