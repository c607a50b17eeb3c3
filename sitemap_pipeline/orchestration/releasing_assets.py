"""These are the two assets that release a set of files once it is built.

`validated_sitemap` is the gate: it checks the stored files, and gives a receipt if they pass. `published_sitemap`
takes that receipt, and moves the site's pointer to the set.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

import dagster as dg
from pydantic import Field

from sitemap_pipeline.errors import Refused, SitemapError
from sitemap_pipeline.generation import indexnow, releasing
from sitemap_pipeline.generation.activity import activity_of
from sitemap_pipeline.generation.reading import START_OVER
from sitemap_pipeline.generation.references import CandidateRef, ReceiptRef
from sitemap_pipeline.generation.sweep import sweep_when_due
from sitemap_pipeline.orchestration.asset_options import SINGLE_RUN, AssetOptions
from sitemap_pipeline.orchestration.generation_run import GenerationRun, generation_of
from sitemap_pipeline.orchestration.history import IDLE_TAG, RunCounts
from sitemap_pipeline.orchestration.materializations import record_cultures
from sitemap_pipeline.orchestration.metadata import (
    Metadata,
    check_result,
    describe_changes,
    describe_verdict,
)
from sitemap_pipeline.orchestration.names import DagsterNames
from sitemap_pipeline.orchestration.overviews import published_overview
from sitemap_pipeline.orchestration.page_checks import demand_pages_answer, pages_answer_specs
from sitemap_pipeline.orchestration.reference_io import Recorded
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Changes
from sitemap_pipeline.validation.gate import CHECKS


class GateConfig(dg.Config):
    allow_drop: bool = Field(False, description="Accept a large loss of URLs, for this run only.")
    dry_run: bool = Field(False, description="Build and validate, show what would change, and publish nothing.")


def validated_asset(names: DagsterNames, options: AssetOptions) -> dg.AssetsDefinition:
    chunks = {f"chunks_{source}": names.chunks(source) for source in names.site.sources}
    description = "The gate. It reads the stored files back; only a set that passes every check can be published."
    spec = options.step_spec(names, names.validated, description, deps=list(chunks.values()), kinds={"xml"})
    checks = [dg.AssetCheckSpec(name, asset=spec.key, description=text, blocking=True) for name, text in CHECKS.items()]

    @dg.multi_asset(
        name=names.validated.to_python_identifier(),
        specs=[spec.replace_attributes(skippable=True).with_io_manager_key(names.io_manager)],
        ins={name: dg.AssetIn(asset_key) for name, asset_key in chunks.items()},
        check_specs=[*checks, *pages_answer_specs(names)],
        backfill_policy=SINGLE_RUN,
        required_resource_keys={names.generation_resource},
    )
    def validated(
        context: dg.AssetExecutionContext, config: GateConfig, **built: Recorded
    ) -> Iterator[dg.AssetCheckResult | dg.MaterializeResult[ReceiptRef]]:
        generation = generation_of(context, names)
        with generation.step(context, "validating", gives=names.validated) as run:
            # All the chunks assets of one run give the same candidate. The others give older ones.
            newest = max(built.values(), key=lambda recorded: recorded.position)
            candidate = next(iter(newest.references), None)
            if not isinstance(candidate, CandidateRef):
                raise Refused(f"Nothing was published, because no set has been built yet. {START_OVER}")
            verdict = releasing.check_set(run, candidate, allow_drop=config.allow_drop)
            for check in CHECKS:
                yield check_result(verdict, check)
            receipt = verdict.demand_pass()
            yield from demand_pages_answer(generation, receipt)
            if verdict.warnings:
                generation.reporter.warn(" ".join(verdict.warnings[:3]))
            if config.dry_run:
                _end_dry_run(context, generation, verdict)
                return
            record_cultures(context, generation, names.validated, describe_verdict(verdict), reference=receipt)
        yield dg.MaterializeResult(value=receipt, data_version=dg.DataVersion(receipt.digest))

    return validated


def published_asset(names: DagsterNames, options: AssetOptions, *, interval_minutes: int) -> dg.AssetsDefinition:
    interval = timedelta(minutes=interval_minutes)
    freshness = dg.FreshnessPolicy.time_window(warn_window=interval * 1.5, fail_window=interval * 2)
    description = "The current publication. One pointer flips, so crawlers see the old set or the new, whole."
    spec = options.step_spec(names, names.published, description, deps=[names.validated], kinds={"xml"})

    @dg.multi_asset(
        name=names.published.to_python_identifier(),
        specs=[spec.replace_attributes(freshness_policy=freshness)],
        ins={"validated": dg.AssetIn(names.validated)},
        backfill_policy=SINGLE_RUN,
        required_resource_keys={names.generation_resource},
    )
    def published(context: dg.AssetExecutionContext, validated: Recorded) -> dg.MaterializeResult[None]:
        generation = generation_of(context, names)
        with generation.step(context, "publishing", gives=names.published) as run:
            receipt = next(iter(validated.references), None)
            if not isinstance(receipt, ReceiptRef):
                raise Refused(f"Nothing was published, because no set has passed validation yet. {START_OVER}")
            indexnow.before_flip(run.site_store)
            generation.reporter.stop_if_cancelled()
            is_new = releasing.publish_set(run, receipt)
            _report_publication(context, generation, receipt, is_new=is_new)
        return dg.MaterializeResult(data_version=dg.DataVersion(receipt.digest))

    return published


def _end_dry_run(context: dg.AssetExecutionContext, generation: GenerationRun, verdict: releasing.Verdict) -> None:
    """Report what a dry run would change, and end the run.

    The gate gives no output in a dry run, so Dagster skips the steps after it and records no receipt.
    """
    message = "This was a dry run, so nothing was published."
    if changes := verdict.changes:
        message += f" It would add {changes.added:,} URLs, remove {changes.removed:,} and change {changes.changed:,}."
    metadata = {"Dry run": message} | describe_verdict(verdict)
    context.log_event(dg.AssetObservation(generation.names.validated, metadata=metadata))
    generation.reporter.warn(message)
    generation.reporter.succeed("checked")
    generation.end(context)


def _report_publication(
    context: dg.AssetExecutionContext, generation: GenerationRun, receipt: ReceiptRef, *, is_new: bool
) -> None:
    """Record the outcome in the history and on published_sitemap, and sweep the store if that is due."""
    site_store, outcome = generation.site_store, "published" if is_new else "unchanged"
    generation.reporter.succeed(outcome)
    # The schedule's whole runs stay in the history, changed or not. It is the frequent refreshes that would pile up.
    if generation.changes_only and not is_new and generation.scope.trigger() != "scheduled":
        generation.reporter.tag({IDLE_TAG: generation.names.tag_value})
    metadata: Metadata = {"Outcome": outcome}
    with suppress(SitemapError):  # the publication stands, whatever the store does now
        if receipt.candidate.run_id != generation.run.id:
            manifest = Manifest.load(site_store.store, receipt.candidate.manifest)
            generation.reporter.tag(
                RunCounts.of(receipt.candidate, manifest, activity_of(site_store.store, manifest)).as_tags()
            )
        metadata |= published_overview(generation.site_instance)
        metadata |= describe_changes(receipt.changes if is_new else Changes())
        sweep_when_due(site_store, active=[generation.run.id])
    record_cultures(context, generation, generation.names.published, metadata)
