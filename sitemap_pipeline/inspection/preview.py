"""`check`: try the store and each source's first rows, and publish nothing."""

from typing import Any

from sitemap_pipeline.chunks.duplicates import find_duplicates
from sitemap_pipeline.chunks.planning import Options, plan_source
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.source_plan import SourcePlan
from sitemap_pipeline.errors import Refused, SitemapError, StoreError
from sitemap_pipeline.generation.activity import source_activity
from sitemap_pipeline.generation.releasing import origin_warnings
from sitemap_pipeline.generation.run import Run, check_settings
from sitemap_pipeline.inspection.status import activity
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Tally
from sitemap_pipeline.sources.snapshots import take_snapshot
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline.validation.guards import check_rejected

PREVIEW_ROWS = 1000
PREVIEW_URLS = 4


def check_site(home: SiteStore) -> tuple[dict[str, Any], int]:
    """The report, and the exit status of the worst problem in it."""
    errors: list[SitemapError] = []
    try:
        home.publications.demand_ownership()
        settings = home.settings.current()
        home.store.probe()
    except (StoreError, Refused) as error:
        errors.append(error)
        settings = home.site.settings
    store = {"location": str(home.store), "ok": not errors}
    check_settings(home.site, settings)
    run = Run(SiteStore(home.site, MemoryStore()), "check", settings, Pointer())
    origins = list(dict.fromkeys(culture.origin for culture in run.cultures.values()))
    sources = []
    for name in run.sources:
        try:
            tally, urls = _preview(run, name)
            problems = [SitemapError(str(finding)) for finding in check_rejected({name: tally})]
        except SitemapError as error:
            tally, urls, problems = Tally(), [], [error]
        errors += problems
        sources.append({"name": name, "ok": not problems, **activity(tally), "first_urls": urls})
    report = {
        "ok": not errors,
        "store": store,
        "cultures": {name: f"{culture.base}/" for name, culture in run.cultures.items()},
        "sources": sources,
        "warnings": origin_warnings(home.site, origins),
        "errors": list(map(str, errors)),
    }
    return report, max((error.exit_status for error in errors), default=0)


def _preview(run: Run, name: str) -> tuple[Tally, list[str]]:
    home, chosen, now = run.site_store, run.sources[name], run.site_store.clock()
    if not chosen:
        return Tally(), []
    size = run.settings.batch_size
    _, snapshot = take_snapshot(
        run.parts, home.site, name, run.all_cultures, batch_size=size, now=now, label=0, most_rows=PREVIEW_ROWS
    )
    cultures = {culture: run.cultures[culture] for culture in chosen}
    pages = SourcePages(run.parts, name, cultures, dict.fromkeys(chosen, snapshot), home.site.robots)
    pages = pages.without(find_duplicates([pages]))
    planned = plan_source(pages, [], Options(run.settings.urls_per_file, run.settings.hreflang, now))
    counts = {name: sum(c.urls for c in planned.chunks if c.culture == name and not c.news) for name in chosen}
    tally = source_activity(dict.fromkeys(chosen, snapshot), SourcePlan(left_out=planned.activity), counts).total
    views = map(pages.window(0).view, chosen) if snapshot.parts else []
    first = [[view.base + path for path in view.rows["path"].filter(view.listed)[:PREVIEW_URLS]] for view in views]
    # The default culture's first pages, and one from another culture.
    first = [urls for urls in first if urls]
    return tally, (first[0][: PREVIEW_URLS - 1] + first[1][:1] if len(first) > 1 else first[0]) if first else []
