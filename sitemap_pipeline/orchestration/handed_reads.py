"""This module chooses, among the reads that Dagster has recorded, those that go into a run's set."""

from collections.abc import Mapping

from sitemap_pipeline.generation.references import ReadRef
from sitemap_pipeline.orchestration.generation_run import GenerationRun
from sitemap_pipeline.orchestration.reference_io import Recorded


def pages_input(source: str) -> str:
    """Name the input through which the building step receives a source's pages asset."""
    return f"pages_{source}"


def handed_reads(generation: GenerationRun, pages: Mapping[str, Recorded]) -> list[ReadRef] | None:
    """Return the reads of the sources that were asked for. The other sources keep what is published.

    Dagster splits a backfill into several runs when one source has to wait for a project's asset and another does not.
    The set is then built once, from the reads of them all, and this returns None in each run but the last.
    """
    names, scope, reads = generation.names, generation.scope, []
    for source, cultures in generation.run.sources.items():
        recorded = [each for each in pages[pages_input(source)].references if isinstance(each, ReadRef)]
        if names.chunks(source) in scope.assets:
            reads += recorded
        elif {names.pages(source), names.chunks(source), names.validated} <= scope.backfill_assets:
            by_siblings = [read for read in recorded if scope.shares_backfill_with(read.run_id)]
            if not by_siblings and set(cultures) & set(scope.partitions):
                return None
            reads += by_siblings
    return reads
