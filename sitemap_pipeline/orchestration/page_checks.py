"""The check pages_answer and the asset page_health request a sample of a site's pages.

The check does so before publishing, and the asset afterwards. A site has them only if its file has `page_checks`.
"""

from collections.abc import Iterator, Sequence

import dagster as dg

from sitemap_pipeline.generation.references import ReceiptRef
from sitemap_pipeline.orchestration.asset_options import SINGLE_RUN, AssetOptions
from sitemap_pipeline.orchestration.generation_run import GenerationRun, generation_of
from sitemap_pipeline.orchestration.materializations import record_cultures
from sitemap_pipeline.orchestration.metadata import Metadata, TableCell, table
from sitemap_pipeline.orchestration.names import DagsterNames
from sitemap_pipeline.watching.health import check_health, was_checked_recently
from sitemap_pipeline.watching.new_pages import PAGES_ANSWER, check_new_pages
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.samples import Sample
from sitemap_pipeline.watching.sampling import in_turns

SHOWN_WARNINGS = 3


def pages_answer_specs(names: DagsterNames) -> list[dg.AssetCheckSpec]:
    """Return the spec of pages_answer in a list, which is empty if the site checks no pages before publishing."""
    checks = names.site.page_checks
    if checks is None or not checks.before_publishing:
        return []
    description = "Few of a sample of each source's new pages are gone, redirect, say noindex or are not canonical."
    return [dg.AssetCheckSpec(PAGES_ANSWER, asset=names.validated, description=description, blocking=True)]


def demand_pages_answer(generation: GenerationRun, receipt: ReceiptRef) -> Iterator[dg.AssetCheckResult]:
    """Give the check's result, and then raise Refused if it failed.

    This is part of the gate's own step, before that hands on its receipt. A step of its own could be left out of a run.
    """
    answer = check_new_pages(generation.run, receipt)
    if answer is None:
        return
    metadata = _describe(answer.samples, answer.warnings)
    if answer.problems:
        metadata["Problems"] = " ".join(answer.problems)
    yield dg.AssetCheckResult(check_name=PAGES_ANSWER, passed=not answer.problems, metadata=metadata)
    answer.demand_pass()
    _warn(generation, answer.warnings)


def page_health_assets(names: DagsterNames, options: AssetOptions) -> list[dg.AssetsDefinition]:
    """Return the asset page_health in a list, which is empty if the site has no `page_checks`."""
    if names.site.page_checks is None:
        return []
    description = "Requests a sample of the published pages, and other ones each time. It never removes a URL."
    # It comes last, so that a slow site holds nothing else up.
    spec = options.step_spec(names, names.page_health, description, deps=[names.published, names.indexnow], kinds=set())

    @dg.multi_asset(
        name=names.page_health.to_python_identifier(),
        specs=[spec.replace_attributes(skippable=True)],
        backfill_policy=SINGLE_RUN,
        required_resource_keys={names.generation_resource},
    )
    def page_health(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        generation = generation_of(context, names)
        with generation.step(context, None, gives=names.page_health) as run:
            # A source that is refreshed every few minutes must not bring a round of requests each time.
            if generation.changes_only and was_checked_recently(run.site_store):
                context.log.info("The pages were checked less than an hour ago, so none was requested.")
                return
            health = check_health(run.site_store, run.progress)
            assert health
            _warn(generation, health.warnings)
            metadata = {"Publication": health.publication} | _describe(health.samples, health.warnings)
            record_cultures(context, generation, names.page_health, metadata)
        yield dg.MaterializeResult()

    return [page_health]


def _warn(generation: GenerationRun, warnings: Sequence[str]) -> None:
    if warnings:
        generation.reporter.warn(" ".join(warnings[:SHOWN_WARNINGS]))


def _describe(samples: Sequence[Sample], warnings: Sequence[str]) -> Metadata:
    """Make the metadata of a round of requests. The counts are given as numbers, which Dagster plots over time."""
    metadata: Metadata = {
        "Pages requested": sum(len(each.pages) - len(each.having(Outcome.NOT_REQUESTED)) for each in samples),
        "Pages failed": sum(len(each.failed) for each in samples),
    }
    for sample in samples:
        if sample.good_percent is not None:
            metadata[f"Good pages in {sample.source} (%)"] = round(sample.good_percent, 1)
    # The table has a limit, and one source that is all bad must not push the others out of it.
    if rows := in_turns(map(_failed_rows, samples)):
        metadata["Bad pages"] = table(rows)
    if warnings:
        metadata["Warnings"] = " ".join(warnings)
    return metadata


def _failed_rows(sample: Sample) -> list[dict[str, TableCell]]:
    return [
        {
            "source": sample.source,
            "culture": page.culture,
            "key": page.row_key,
            "url": page.judgement.url,
            "problem": page.judgement.reason,
        }
        for page in sample.failed
    ]
