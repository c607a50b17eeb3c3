"""The chunk assets on Celery: the same plan, render and assemble, with rendering and checking in steps of their own."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

import dagster as dg

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.generation import building, releasing
from sitemap_pipeline.orchestration.assets import chunk_description, common, report_candidate
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.tracker import tracker_of
from sitemap_pipeline.publication.records import object_key, save
from sitemap_pipeline.store import Store


class InStore(dg.IOManager):
    """Workers share no disk, so the little that steps pass on goes through the store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        self._store.put(_key(context), json.dumps(obj).encode())

    def load_input(self, context: dg.InputContext) -> Any:
        found = self._store.get(_key(context))
        if found is None:
            raise dg.Failure("The earlier step's output has been swept. Start a whole new run.", allow_retries=False)
        return json.loads(found.data)


def _key(context: dg.InputContext | dg.OutputContext) -> str:
    return object_key("tasks", "0" * 32, "/".join(context.get_identifier()).encode())


def io_key(names: Names) -> str:
    return names("sitemap_step_outputs")


def chunks_asset(site: Site, names: Names) -> dg.AssetsDefinition:
    io: dict[str, Any] = {"io_manager_key": io_key(names)}
    inputs = {source: f"pages_{source}" for source in site.sources}
    outputs = {source: f"chunks_{source}" for source in site.sources}

    @dg.op(
        name=names("plan_files"),
        ins={name: dg.In(dg.Nothing) for name in inputs.values()},
        out={"plan": dg.Out(**io), "shares": dg.DynamicOut(**io)},
        **common(names),
    )
    def plan(context: dg.OpExecutionContext) -> Iterator[Any]:
        tracker = tracker_of(context, names)
        with tracker.stage("building", context.log):
            planned = building.plan(tracker.run)
            key = save(tracker.home.store, "tasks", uuid4().hex, planned.encode())
        yield dg.Output(key, "plan")
        # A single share is not worth a trip to a worker: the last step does it.
        if len(shares := planned.shares()) > 1:
            yield from (dg.DynamicOutput(number, str(number), "shares") for number in range(len(shares)))

    @dg.op(name=names("write_and_check_files"), out=dg.Out(**io), **common(names))
    def write(context: dg.OpExecutionContext, plan: str, share: int) -> dict[str, str]:
        tracker = tracker_of(context, names)
        with tracker.stage("building", context.log):
            planned = building.Plan.load(tracker.home.store, plan)
            batches = planned.shares()[share]
            written = building.render_batches(tracker.run, planned, batches)
            chunks = [chunk.model_copy(update={"key": written[chunk.name]}) for batch in batches for chunk in batch]
            releasing.check_ahead(tracker.run, chunks, now=planned.now)
        return written

    @dg.op(
        name=names("assemble_files"),
        out={name: dg.Out(dg.Nothing, is_required=False) for name in outputs.values()},
        **common(names),
    )
    def assemble(context: dg.OpExecutionContext, plan: str, shares: list[dict[str, str]]) -> Iterator[Any]:
        tracker = tracker_of(context, names)
        with tracker.stage("building", context.log):
            planned = building.Plan.load(tracker.home.store, plan)
            written = {name: key for share in shares for name, key in share.items()}
            written = written or building.render_batches(tracker.run, planned, planned.batches())
            shown = report_candidate(tracker, building.assemble(tracker.run, planned, written))
        for source, name in outputs.items():
            if name in context.selected_output_names:
                yield dg.Output(None, name, metadata=shown[source])

    @dg.graph(
        name=names("chunks"),
        ins={name: dg.GraphIn() for name in inputs.values()},
        out={name: dg.GraphOut() for name in outputs.values()},
    )
    def graph(**pages: Any) -> Any:
        planned, shares = plan(**pages)
        assembled = assemble(planned, shares.map(lambda share: write(planned, share)).collect())
        return {name: getattr(assembled, name) for name in outputs.values()} if len(outputs) > 1 else assembled

    return dg.AssetsDefinition.from_graph(
        graph,
        keys_by_input_name={name: names.key("pages", source) for source, name in inputs.items()},
        keys_by_output_name={name: names.key("chunks", source) for source, name in outputs.items()},
        internal_asset_deps={name: {names.key("pages", source)} for source, name in outputs.items()},
        descriptions_by_output_name={name: chunk_description(source) for source, name in outputs.items()},
        group_name=names("sitemap"),
        can_subset=True,
    )
