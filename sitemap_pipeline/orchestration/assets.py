"""pages/<source> -> chunks/<source> -> validated_sitemap -> published_sitemap -> indexnow_submission"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypedDict

import dagster as dg
from pydantic import Field

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import KINDS
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.generation import building, indexnow, releasing
from sitemap_pipeline.orchestration import figures
from sitemap_pipeline.orchestration.history import MESSAGE, SCOPE, STAGE, STATUS
from sitemap_pipeline.orchestration.interrupts import deferring_interrupts
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.tracker import Tracker, tracker_of
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.sweep import sweep
from sitemap_pipeline.publication.work import Candidate
from sitemap_pipeline.validation.gate import CHECKS


class GateConfig(dg.Config):
    allow_drop: bool = Field(False, description="Accept a large loss of URLs, for this run only.")


class Common(TypedDict):
    pool: str
    required_resource_keys: set[str]


def common(names: Names) -> Common:
    return {"pool": names.pool, "required_resource_keys": {names.resource}}


def pages_asset(site: Site, names: Names, source: str) -> dg.AssetsDefinition:
    spec = site.sources[source]
    kind = "sql" if spec.is_sql else next(kind for kind in KINDS if getattr(spec, kind) is not None)

    @dg.asset(
        key=names.key("pages", source),
        description=figures.as_markdown(spec.description or f"The pages of the source {source}, by culture."),
        group_name=names("sitemap"),
        kinds={{"pages": "yaml"}.get(kind, kind)},
        deps=[dg.AssetKey.from_user_string(key) for key in spec.deps],
        partitions_def=dg.DynamicPartitionsDefinition(name=names.partitions),
        backfill_policy=dg.BackfillPolicy.single_run(),
        **common(names),
    )
    def pages(context: dg.AssetExecutionContext) -> None:
        tracker = tracker_of(context, names)
        with tracker.stage(f"reading {source}", context.log):
            partitioned = context.has_partition_key or context.has_partition_key_range
            with deferring_interrupts():
                keys = list(context.partition_keys) if partitioned else []
                every = context.instance.get_dynamic_partitions(names.partitions)
            scope = context.run.tags.get(SCOPE)
            # No partition means all. So does every partition, in case a culture was enabled a moment ago.
            if not partitioned or (not scope and keys == every):
                tracker.tag({SCOPE: (scope := "all")})
            if not scope and not keys:
                raise SitemapError("The range of cultures is empty. Give its ends in the partition list's order.")
            read = tracker.run.read(source, None if scope == "all" else scope.split(",") if scope else keys)
            for culture in dict.fromkeys([*keys, *read]):
                shown = figures.of_pages(read[culture].tally(culture)) if culture in read else _NOT_READ
                if culture in keys:
                    context.add_asset_metadata(shown, partition_key=culture)
                else:
                    context.log_event(dg.AssetMaterialization(context.asset_key, metadata=shown, partition=culture))

    return pages


_NOT_READ = {"Note": "Not read: the source is not published in this culture, or the run left the culture out."}


def chunk_description(source: str) -> str:
    return f"The XML files of the source {figures.as_markdown(source)}. Only those whose pages changed are written."


def chunks_asset(site: Site, names: Names) -> dg.AssetsDefinition:
    """One step for all sources, because duplicates cross them."""
    specs = [
        dg.AssetSpec(
            names.key("chunks", source),
            deps=[names.key("pages", source)],
            description=chunk_description(source),
            group_name=names("sitemap"),
            kinds={"polars"},
            skippable=True,
        )
        for source in site.sources
    ]

    @dg.multi_asset(name=names("chunks"), specs=specs, can_subset=True, **common(names))
    def chunks(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        tracker = tracker_of(context, names)
        with tracker.stage("building", context.log):
            shown = report_candidate(tracker, building.build(tracker.run))
        for source in site.sources:
            if names.key("chunks", source) in context.selected_asset_keys:
                yield dg.MaterializeResult(asset_key=names.key("chunks", source), metadata=shown[source])

    return chunks


def report_candidate(tracker: Tracker, candidate: Candidate) -> dict[str, figures.Metadata]:
    """Put the set's counts in the run's tags, and return each source's figures."""
    manifest = Manifest.load(tracker.home.store, candidate.manifest)
    tracker.tag(_counts(candidate, manifest))
    return {name: figures.of_chunks(manifest, name, candidate.activity.get(name)) for name in tracker.home.site.sources}


def validated_asset(site: Site, names: Names) -> dg.AssetsDefinition:
    key = names.key("validated_sitemap")

    spec = dg.AssetSpec(
        key,
        description="The gate. It reads the stored files back; only a set that passes every check can be published.",
        group_name=names("sitemap"),
        kinds={"xml"},
        deps=[names.key("chunks", source) for source in site.sources],
    )

    @dg.multi_asset(
        name=key.to_python_identifier(),
        specs=[spec],
        check_specs=[dg.AssetCheckSpec(n, asset=key, description=text, blocking=True) for n, text in CHECKS.items()],
        **common(names),
    )
    def validated(context: dg.AssetExecutionContext, config: GateConfig) -> Iterator[Any]:
        tracker = tracker_of(context, names)
        with tracker.stage("validating", context.log):
            verdict = releasing.validate(tracker.run, allow_drop=config.allow_drop)
            for warning in verdict.warnings:
                context.log.warning(warning)
            for check in CHECKS:
                passed, shown = figures.of_check(verdict, check)
                yield dg.AssetCheckResult(check_name=check, passed=passed, metadata=shown)
            verdict.demand_pass()
        yield dg.MaterializeResult(metadata=figures.of_verdict(verdict))

    return validated


def published_asset(names: Names, *, interval_minutes: int) -> dg.AssetsDefinition:
    interval = timedelta(minutes=interval_minutes)

    @dg.asset(
        key=names.key("published_sitemap"),
        description="What crawlers get. Publishing flips one pointer, so they see the old set or the new, whole.",
        group_name=names("sitemap"),
        kinds={"xml"},
        deps=[names.key("validated_sitemap")],
        freshness_policy=dg.FreshnessPolicy.time_window(warn_window=interval * 1.5, fail_window=interval * 2),
        **common(names),
    )
    def published(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        tracker = tracker_of(context, names)
        with tracker.stage("publishing", context.log):
            home, (candidate, manifest) = tracker.home, releasing.candidate_of(tracker.run)
            indexnow.before_flip(home)
            tracker.stop_if_cancelled()
            outcome = "published" if releasing.publish(tracker.run) else "unchanged"
            warnings = releasing.origin_warnings(home.site, manifest.origins())
            warned = {MESSAGE: " ".join(warnings[:3])} if warnings else {}
            tracker.tag({STATUS: outcome, STAGE: "done", **warned, **_counts(candidate, manifest)})
        shown: figures.Metadata = {"Outcome": outcome}
        with suppress(SitemapError):  # the publication stands, whatever the store does now
            if publication := home.publications.current():
                shown = figures.of_publication(publication, outcome, tracker.history.link)
            # Here as well as hourly, for sites that run from cron with no daemon.
            sweep(home.publications, home.site.sources, active=[context.run.run_id])
        return dg.MaterializeResult(metadata=shown)

    return published


def indexnow_asset(names: Names) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key("indexnow_submission"),
        description="Tells IndexNow which URLs changed, if a key is saved. It never fails a publication.",
        group_name=names("sitemap"),
        deps=[names.key("published_sitemap")],
        **common(names),
    )
    def submission(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        return dg.MaterializeResult(metadata=announce(tracker_of(context, names).home, context.log))

    return submission


def announce(home: SiteStore, log: dg.DagsterLogManager) -> figures.Metadata:
    outcome = indexnow.announce(home)
    if outcome is None:
        return {"Outcome": "IndexNow is off: no key is saved, or the site is staging."}
    if outcome.problem:
        log.warning(outcome.problem)
    return {"Outcome": outcome.problem or "sent", "URLs sent": outcome.sent, "URLs refused": outcome.refused}


def _counts(candidate: Candidate, manifest: Manifest) -> dict[str, str]:
    counts = {
        "urls": manifest.urls,
        "files": len(manifest.chunks),
        "files_written": candidate.files_written,
        "cultures": len(manifest.cultures),
        "rejected": sum(tally.rejected for tally in candidate.activity.values()),
    }
    return {f"sitemap/{name}": str(count) for name, count in counts.items()}
