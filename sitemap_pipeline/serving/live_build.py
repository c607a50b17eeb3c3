"""A live build runs the steps of a generation, the gate included, on a store in memory."""

import time
from uuid import uuid4

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation import building, reading, releasing
from sitemap_pipeline.generation.run import Run, check_settings
from sitemap_pipeline.generation.sweep import sweep
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Pointer, Publication
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.policy import Policy
from sitemap_pipeline.validation.drop_guard import DAY_SECONDS, WINDOW_DAYS, DropGuard


def build_live(in_memory: SiteStore, policy: Policy) -> Publication | None:
    """Build, check and publish the set in memory. The result is None if it has the files that it had."""
    published = policy.published.publication if policy.published else None
    publications = in_memory.publications
    check_settings(in_memory.site, policy.settings)
    run = Run(in_memory, str(uuid4()), policy.settings, publications.claim(), policy.saved.scope())
    try:
        reads = list(filter(None, (reading.read_source(run, source) for source in run.sources)))
        # From the published boundaries, so that every worker, and the next publication, has the same chunks.
        layout = building.boundaries(published.manifest if published else None, policy.settings)
        verdict = releasing.check_set(run, building.build_set(run, reads, layout=layout))
        receipt = verdict.demand_pass()
        if published and run.current is None:
            _demand_no_drop(run, published, verdict.manifest)
        return publications.current() if releasing.publish_set(run, receipt) else None
    finally:
        publications.advance(publications.pointer())
        sweep(in_memory, grace=0)


def _demand_no_drop(run: Run, published: Publication, manifest: Manifest) -> None:
    """Refuse a worker's first build if it lost too many URLs against a recent publication. It has no earlier build."""
    now = time.time()
    if published.entry.published_at < now - WINDOW_DAYS * DAY_SECONDS:
        return
    findings = DropGuard(
        run.site, run.settings, Pointer(log=[published.entry]), published.manifest, manifest, None, now
    ).findings()
    if findings:
        raise Refused(f"{findings[0].message}. If that is right, run `sitemap-pipeline generate --allow-drop`.")
