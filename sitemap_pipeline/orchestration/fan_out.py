"""This module makes the chunks assets for Celery, where several workers share the writing of the files.

The single step in `building_assets` becomes three kinds of step. The middle one runs once for each share of the files:

    plan_files -> write_and_check_files[0], write_and_check_files[1], ... -> assemble_files
"""

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

import dagster as dg

from sitemap_pipeline.generation import building, releasing
from sitemap_pipeline.generation.references import CandidateRef
from sitemap_pipeline.orchestration.asset_options import SINGLE_RUN, AssetOptions
from sitemap_pipeline.orchestration.building_assets import (
    chunks_spec,
    report_candidate,
    report_deferral,
    selected_sources,
)
from sitemap_pipeline.orchestration.generation_run import generation_of
from sitemap_pipeline.orchestration.handed_reads import handed_reads, pages_input
from sitemap_pipeline.orchestration.names import DagsterNames
from sitemap_pipeline.orchestration.project_sources import ProjectSources
from sitemap_pipeline.orchestration.reference_io import Recorded
from sitemap_pipeline.publication.records import object_key, save
from sitemap_pipeline.store import Store

# plan_files gives this in place of a plan's key when a later run of the same backfill is to build the set.
_NO_PLAN = ""


class StoreIOManager(dg.IOManager):
    """This IO manager passes JSON between the three steps through the store, since workers share no disk."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        self._store.put(_object_key(context), json.dumps(obj).encode())

    def load_input(self, context: dg.InputContext) -> object:
        found = self._store.get(_object_key(context))
        if found is None:
            raise dg.Failure("The earlier step's output has been swept. Start a whole new run.", allow_retries=False)
        return json.loads(found.data)


def store_io_manager_key(names: DagsterNames) -> str:
    return names.prefixed("sitemap_step_outputs")


def chunks_asset(names: DagsterNames, options: AssetOptions, project: ProjectSources) -> dg.AssetsDefinition:
    """Make the chunks assets of all sources from one graph of the three ops."""
    sources = list(names.site.sources)
    plan_files, write_files, assemble_files = _plan_op(names, project), _write_op(names), _assemble_op(names)

    @dg.graph(
        name=names.prefixed("chunks"),
        ins={pages_input(source): dg.GraphIn() for source in sources},
        out={_chunks_output(source): dg.GraphOut() for source in sources},
    )
    def chunks(**pages: Any) -> Any:
        plan, shares = plan_files(**pages)
        assembled = assemble_files(plan, shares.map(lambda share: write_files(plan, share)).collect())
        if len(sources) == 1:
            return assembled
        return dict(zip(map(_chunks_output, sources), assembled, strict=True))

    asset = dg.AssetsDefinition.from_graph(
        chunks,
        keys_by_input_name={pages_input(source): names.pages(source) for source in sources},
        keys_by_output_name={_chunks_output(source): names.chunks(source) for source in sources},
        internal_asset_deps={_chunks_output(source): {names.pages(source)} for source in sources},
        partitions_def=dg.DynamicPartitionsDefinition(name=names.partitions),
        backfill_policy=SINGLE_RUN,
        can_subset=True,
    )
    specs = {names.chunks(source): chunks_spec(names, options, source) for source in sources}
    return asset.map_asset_specs(lambda spec: specs[spec.key])


def _plan_op(names: DagsterNames, project: ProjectSources) -> dg.OpDefinition:
    """Make the op that stores a plan of the set, and gives the plan's object key and the number of each share."""
    io_manager_key = store_io_manager_key(names)

    @dg.op(
        name=names.prefixed("plan_files"),
        ins={pages_input(source): dg.In() for source in names.site.sources},
        out={"plan": dg.Out(io_manager_key=io_manager_key), "shares": dg.DynamicOut(io_manager_key=io_manager_key)},
        required_resource_keys={names.generation_resource, *project.all_resources},
    )
    def plan_files(context: dg.AssetExecutionContext, **pages: Recorded) -> Iterator[Any]:
        generation = generation_of(context, names)
        with generation.step(context, "building") as run:
            reads = handed_reads(generation, pages)
            if reads is None:
                yield dg.Output(_NO_PLAN, "plan")
                return
            draft = building.plan_set(run, reads, readers=project.readers_for_building(context))
            plan_key = save(run.site_store.store, "tasks", uuid4().hex, draft.encode())
        yield dg.Output(plan_key, "plan")
        # A single share is not worth a trip to a worker, so the last step does it.
        share_count = len(draft.shares())
        if share_count > 1:
            for number in range(share_count):
                yield dg.DynamicOutput(number, str(number), "shares")

    return plan_files


def _write_op(names: DagsterNames) -> dg.OpDefinition:
    """Make the op that writes and checks one share of the files, and describes them in JSON."""

    @dg.op(
        name=names.prefixed("write_and_check_files"),
        out=dg.Out(io_manager_key=store_io_manager_key(names)),
        required_resource_keys={names.generation_resource},
    )
    def write_files(context: dg.AssetExecutionContext, plan: str, share: int) -> str:
        with generation_of(context, names).step(context, "building") as run:
            draft = building.Draft.load(run.site_store.store, plan)
            rendered = building.render_batches(run, draft, draft.shares()[share])
            releasing.check_ahead(run, draft.manifest, rendered.chunks, now=draft.now)
        return rendered.model_dump_json()

    return write_files


def _assemble_op(names: DagsterNames) -> dg.OpDefinition:
    """Make the op that joins the shares into one set, and gives that set as the output of each chunks asset."""
    output = dg.Out(is_required=False, io_manager_key=names.io_manager)

    @dg.op(
        name=names.prefixed("assemble_files"),
        out={_chunks_output(source): output for source in names.site.sources},
        required_resource_keys={names.generation_resource},
    )
    def assemble_files(
        context: dg.AssetExecutionContext, plan: str, shares: list[str]
    ) -> Iterator[dg.Output[CandidateRef | None]]:
        generation, sources = generation_of(context, names), selected_sources(context, names)
        with generation.step(context, "building", gives=names.chunks(sources[0])) as run:
            candidate = None
            if plan == _NO_PLAN:
                report_deferral(context, generation, sources)
            else:
                draft = building.Draft.load(run.site_store.store, plan)
                rendered = [building.Rendered.model_validate_json(share) for share in shares]
                rendered = rendered or [building.render_batches(run, draft, draft.batches())]
                candidate = building.assemble(run, draft, rendered)
                report_candidate(context, generation, candidate, sources)
        version = dg.DataVersion(candidate.digest) if candidate else None
        for source in sources:
            yield dg.Output(candidate, _chunks_output(source), data_version=version)

    return assemble_files


def _chunks_output(source: str) -> str:
    return f"chunks_{source}"


def _object_key(context: dg.InputContext | dg.OutputContext) -> str:
    """Return the key of a step's output in the store. The step that writes it and those that read it get the same."""
    return object_key("tasks", "0" * 32, "/".join(context.get_identifier()).encode())
