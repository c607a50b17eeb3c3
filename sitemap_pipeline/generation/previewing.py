"""Read and plan the first rows of one source, as `check` does. The run should be on a store in memory."""

from typing import NamedTuple

from sitemap_pipeline.chunks.set_plan import SetPlan
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.generation.activity import Activity, activity_of
from sitemap_pipeline.generation.building import plan_files, source_pages
from sitemap_pipeline.generation.reading import prepare_read
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.publication.manifest import Manifest


class Preview(NamedTuple):
    activity: Activity
    pages: SourcePages
    """Its windows know their duplicates."""
    manifest: Manifest
    """A set of this source alone, whose files are planned but not rendered."""


def preview_source(run: Run, source: str, most_rows: int) -> Preview:
    """The source must have an enabled culture."""
    store, now = run.site_store.store, run.site_store.clock()
    snapshot = prepare_read(run, source, None, now=now).in_full(most_rows=most_rows)
    key = run.objects.save("snapshots", snapshot.encode())
    manifest = plan_files(run, {source: dict.fromkeys(run.sources[source], key)}, now=now)
    (pages,) = source_pages(run.site, run.part_store, manifest)
    windows = SetPlan.load(store, manifest.plan).windows[source]
    return Preview(activity_of(store, manifest)[source], pages.without_duplicates(windows), manifest)
