"""These are the assets that build a set: `pages/<source>` reads a source, and `chunks/<source>` writes its files."""

from collections.abc import Iterator, Mapping

import dagster as dg

from sitemap_pipeline.config.source import KINDS, Source
from sitemap_pipeline.generation import building, reading
from sitemap_pipeline.generation.activity import Activity, activity_of
from sitemap_pipeline.generation.references import CandidateRef, ReadRef
from sitemap_pipeline.orchestration.asset_options import SINGLE_RUN, AssetOptions
from sitemap_pipeline.orchestration.generation_run import GenerationRun, generation_of
from sitemap_pipeline.orchestration.handed_reads import handed_reads, pages_input
from sitemap_pipeline.orchestration.history import RunCounts
from sitemap_pipeline.orchestration.materializations import materialization, record_cultures
from sitemap_pipeline.orchestration.metadata import NOT_READ, Metadata, as_markdown, describe_chunks, describe_rows
from sitemap_pipeline.orchestration.names import DagsterNames
from sitemap_pipeline.orchestration.project_sources import ProjectSources
from sitemap_pipeline.orchestration.reference_io import Recorded
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.sources.python import value_reader
from sitemap_pipeline.sources.snapshot import Snapshot


def pages_asset(
    names: DagsterNames, options: AssetOptions, project: ProjectSources, source: str
) -> dg.AssetsDefinition:
    """Make the asset `pages/<source>`, which reads one source and hands on a reference to the rows that it stored."""
    asset_key = names.pages(source)
    inputs = {}
    if source in project.assets:
        inputs["rows"] = dg.AssetIn(dg.AssetKey.from_user_string(project.assets[source]))

    @dg.multi_asset(
        name=asset_key.to_python_identifier(),
        specs=[_pages_spec(names, options, source)],
        ins=inputs,
        backfill_policy=SINGLE_RUN,
        required_resource_keys={names.generation_resource, *project.resources.get(source, ())},
    )
    def pages(context: dg.AssetExecutionContext, **given: object) -> dg.MaterializeResult[ReadRef | None]:
        generation = generation_of(context, names)
        with generation.step(context, f"reading {source}", gives=asset_key) as run:
            reader = value_reader(given["rows"]) if inputs else project.function_reader(context, source)
            read = reading.read_source(
                run, source, generation.scope.cultures, changes_only=generation.changes_only, reader=reader
            )
            by_culture = dict.fromkeys(generation.scope.partitions, NOT_READ)
            if read:
                snapshot = Snapshot.load(run.site_store.store, read.snapshot)
                by_culture |= {culture: describe_rows(culture, snapshot.tally(culture)) for culture in read.cultures}
            record_cultures(context, generation, asset_key, {}, reference=read, by_culture=by_culture)
        return dg.MaterializeResult(value=read, data_version=dg.DataVersion(read.digest if read else "off"))

    return pages


def chunks_asset(names: DagsterNames, options: AssetOptions, project: ProjectSources) -> dg.AssetsDefinition:
    """Make the step that builds the files of all sources. They share a step because two can give the same URL."""

    @dg.multi_asset(
        name=names.prefixed("chunks"),
        specs=[chunks_spec(names, options, source) for source in names.site.sources],
        ins={pages_input(source): dg.AssetIn(names.pages(source)) for source in names.site.sources},
        can_subset=True,
        backfill_policy=SINGLE_RUN,
        required_resource_keys={names.generation_resource, *project.all_resources},
    )
    def chunks(
        context: dg.AssetExecutionContext, **pages: Recorded
    ) -> Iterator[dg.MaterializeResult[CandidateRef | None]]:
        generation, sources = generation_of(context, names), selected_sources(context, names)
        with generation.step(context, "building", gives=names.chunks(sources[0])) as run:
            reads, candidate = handed_reads(generation, pages), None
            if reads is None:
                report_deferral(context, generation, sources)
            else:
                candidate = building.build_set(run, reads, readers=project.readers_for_building(context))
                report_candidate(context, generation, candidate, sources)
        version = dg.DataVersion(candidate.digest) if candidate else None
        for source in sources:
            yield dg.MaterializeResult(asset_key=names.chunks(source), value=candidate, data_version=version)

    return chunks


def chunks_spec(names: DagsterNames, options: AssetOptions, source: str) -> dg.AssetSpec:
    description = f"Chunks: the XML files of {as_markdown(source)}. Only those whose pages changed are written."
    spec = options.step_spec(
        names, names.chunks(source), description, deps=[names.pages(source)], kinds={"chunks", "xml"}
    )
    return spec.replace_attributes(skippable=True).with_io_manager_key(names.io_manager)


def selected_sources(context: dg.AssetExecutionContext, names: DagsterNames) -> list[str]:
    return [source for source in names.site.sources if names.chunks(source) in context.selected_asset_keys]


def report_deferral(context: dg.AssetExecutionContext, generation: GenerationRun, sources: list[str]) -> None:
    """Note on these sources' chunks that this run built nothing, because a later run of its backfill will."""
    note: Metadata = {"Note": "A later run of this backfill builds the files, once it has read its other sources."}
    for source in sources:
        record_cultures(context, generation, generation.names.chunks(source), note)


def report_candidate(
    context: dg.AssetExecutionContext, generation: GenerationRun, candidate: CandidateRef, sources: list[str]
) -> None:
    """Show what a set holds: on these sources' chunks, on their pages, and in the run's row of the history."""
    names, store = generation.names, generation.site_store.store
    manifest = Manifest.load(store, candidate.manifest)
    activity = activity_of(store, manifest)
    generation.reporter.tag(RunCounts.of(candidate, manifest, activity).as_tags())
    for source in sources:
        tallies = activity.get(source, Activity()).by_culture
        by_culture = dict.fromkeys(generation.scope.partitions, NOT_READ)
        by_culture |= {culture: describe_rows(culture, tally) for culture, tally in tallies.items()}
        metadata = describe_chunks(manifest, source)
        record_cultures(context, generation, names.chunks(source), metadata, reference=candidate, by_culture=by_culture)
    for read in candidate.reads:
        if read.source in sources and read.source in activity:
            _correct_pages(context, generation, read, activity[read.source])
    _report_unasked_reads(context, generation, candidate, manifest, activity)


def _report_unasked_reads(
    context: dg.AssetExecutionContext,
    generation: GenerationRun,
    candidate: CandidateRef,
    manifest: Manifest,
    activity: Mapping[str, Activity],
) -> None:
    """Report the sources and cultures that the run had to read although they were not selected.

    A run of `products` alone also reads `articles` if the publication lacks them. The assets of `articles` then get
    materializations too, and the run gets a warning.
    """
    names, unasked = generation.names, []
    for read in candidate.reads:
        cultures = [culture for culture in read.cultures if not generation.scope.covers(read.source, culture)]
        if read.run_id != candidate.run_id or not cultures:
            continue
        unasked.append(f"{read.source} ({', '.join(cultures)})")
        for culture in cultures:
            rows = describe_rows(culture, activity[read.source].by_culture[culture])
            context.log_event(materialization(names.pages(read.source), culture, rows, read))
            files = rows | describe_chunks(manifest, read.source)
            context.log_event(materialization(names.chunks(read.source), culture, files, candidate))
    if unasked:
        generation.reporter.warn(
            f"This run also read {', '.join(unasked)}, which the publication lacked or had in an outdated form. "
            "If the graph does not show every source of the site file, press Reload definitions."
        )
    elif unknown := generation.scope.sources_unknown_at_launch():
        generation.reporter.warn(
            f"This run did not read {', '.join(unknown)}, which Dagster has not loaded yet. Press Reload definitions."
        )


def _correct_pages(
    context: dg.AssetExecutionContext, generation: GenerationRun, read: ReadRef, activity: Activity
) -> None:
    """Tell a pages asset of the duplicates and disallowed URLs among its pages, which only the whole set shows."""
    snapshot = Snapshot.load(generation.site_store.store, read.snapshot)
    for culture in read.cultures:
        tally = activity.by_culture.get(culture)
        if tally and tally.left_out != snapshot.tally(culture).left_out:
            asset_key, metadata = generation.names.pages(read.source), describe_rows(culture, tally)
            context.log_event(materialization(asset_key, culture, metadata, read))


def _pages_spec(names: DagsterNames, options: AssetOptions, source: str) -> dg.AssetSpec:
    """Describe a source's pages asset, with the project's automation condition adapted to that source."""
    entry = names.site.sources[source]
    kind = "sql" if entry.is_sql else next(kind for kind in KINDS if getattr(entry, kind) is not None)
    spec = options.step_spec(
        names,
        names.pages(source),
        as_markdown(entry.description) if entry.description else f"Pages: the rows of {as_markdown(source)}.",
        deps=[dg.AssetKey.from_user_string(dep) for dep in _upstream_of(entry)],
        kinds={"pages", "yaml" if kind == "pages" else kind},
    )
    condition = options.automation_condition
    if condition and _upstream_of(entry):
        # Dagster counts an upstream change as handled once the asset is materialized, even if the source was read
        # before that change. Here only a new request counts as handling it.
        handled = dg.AutomationCondition.newly_requested() | dg.AutomationCondition.initial_evaluation()
        condition = condition.replace("handled", handled.with_label("handled"))
    elif condition and any(map(_upstream_of, names.site.sources.values())):
        # This source has no upstream asset, so it would start the first run before the other sources' upstream assets
        # exist. It can wait, because the first run reads every source anyway.
        condition = condition & ~dg.AutomationCondition.missing()
    return spec.replace_attributes(automation_condition=condition).with_io_manager_key(names.io_manager)


def _upstream_of(source: Source) -> list[str]:
    """List the project's assets that a source depends on, each of them once."""
    return list(dict.fromkeys([*source.deps, source.asset] if source.asset else source.deps))
