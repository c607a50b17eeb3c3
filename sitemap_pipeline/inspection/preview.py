"""The `check` command tries the store and each source's first rows, and publishes nothing.

The rows go through the same reading and planning as in a real run, but into a store in memory.
"""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import TypedDict

import polars as pl

from sitemap_pipeline.chunks.windows import Window
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, Refused, SitemapError, SourceError, StoreError
from sitemap_pipeline.generation.previewing import preview_source
from sitemap_pipeline.generation.releasing import origin_warnings
from sitemap_pipeline.generation.run import Run, check_settings
from sitemap_pipeline.inspection.hints import alternate_hints, index_hints, robots_hints
from sitemap_pipeline.inspection.status import TallyReport, activity
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.sources.cursors import cursor_advice
from sitemap_pipeline.sources.feed import batches
from sitemap_pipeline.sources.readers import reader
from sitemap_pipeline.sources.tally import Tally
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline.validation.guards import check_rejected
from sitemap_pipeline.validation.index_checks import check_indexes

PREVIEW_ROWS = 1000
PREVIEW_URLS = 4

_MOST_INDEX_ERRORS = 3


class StoreCheck(TypedDict):
    location: str
    ok: bool


class SourceCheck(TallyReport):
    """This tells what became of a source's first rows."""

    name: str
    ok: bool
    first_urls: list[str]


class SiteCheck(TypedDict):
    """This is all that `check` found, as its JSON gives it."""

    ok: bool
    store: StoreCheck
    cultures: dict[str, str]
    """This maps each culture to what its URLs start with."""
    sources: list[SourceCheck]
    warnings: list[str]
    errors: list[str]


@dataclass(frozen=True)
class _Trial:
    """This is what came of reading and planning one source's first rows."""

    tally: Tally = field(default_factory=Tally)
    window: Window | None = None
    manifest: Manifest | None = None
    errors: list[SitemapError] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def check_site(site_store: SiteStore) -> tuple[SiteCheck, int]:
    """Return the report, and the exit status of the worst problem in it."""
    site = site_store.site
    errors: list[SitemapError] = []
    try:
        site_store.publications.demand_ownership()
        settings = site_store.settings.current()
        site_store.store.probe()
    except (StoreError, Refused) as error:
        errors.append(error)
        settings = site.settings
    store = StoreCheck(location=str(site_store.store), ok=not errors)
    check_settings(site, settings)
    run = Run(SiteStore(site, MemoryStore(), clock=site_store.clock), "check", settings, Pointer())
    warnings = origin_warnings(site, list(dict.fromkeys(culture.origin for culture in run.cultures.values())))
    errors += _mirror_errors(site)
    trials = {name: _try_source(run, name) for name in run.sources}
    windows = {name: trial.window for name, trial in trials.items() if trial.window is not None}
    sources: list[SourceCheck] = []
    for name, trial in trials.items():
        errors += trial.errors
        warnings += trial.advice
        first_urls = _first_urls(windows[name]) if name in windows else []
        sources.append({"name": name, "ok": not trial.errors, **activity(trial.tally), "first_urls": first_urls})
    if not errors and not any(source["urls"] for source in sources):
        warnings.append("none of the sources' first rows lists any URL, and a set without one is never published.")
    errors += _index_errors(run, [trial.manifest for trial in trials.values() if trial.manifest])
    warnings += robots_hints(site, run.cultures, windows)
    warnings += index_hints(site)
    if settings.hreflang:
        warnings += alternate_hints(windows)
    report = SiteCheck(
        ok=not errors,
        store=store,
        cultures={name: f"{culture.base}/" for name, culture in run.cultures.items()},
        sources=sources,
        warnings=warnings,
        errors=list(map(str, errors)),
    )
    return report, max((error.exit_status for error in errors), default=0)


def _try_source(run: Run, name: str) -> _Trial:
    """Read and plan a source's first rows. A source that has none of the enabled cultures is not read."""
    if not run.sources[name]:
        return _Trial()
    try:
        preview, advice = preview_source(run, name, PREVIEW_ROWS), _cursor_advice(run, name)
    except SitemapError as error:
        return _Trial(errors=[error])
    tally = preview.activity.total
    errors = [SitemapError(str(finding)) for finding in check_rejected({name: tally})]
    window = preview.pages.window(0) if preview.pages.starts else None
    return _Trial(tally, window, preview.manifest, errors, advice)


def _mirror_errors(site: Site) -> list[SitemapError]:
    if site.publish_to and site.resolve(site.publish_to.to).is_file():
        return [ConfigError(f"{site.where('publish_to')}: {site.publish_to.to} is a file. Name a folder or a bucket.")]
    return []


def _index_errors(run: Run, manifests: list[Manifest]) -> list[SitemapError]:
    """Return the first few things that the gate would say of the indexes and robots.txt, for these sources together."""
    if not manifests:
        return []
    whole = manifests[0].model_copy(update={"chunks": [chunk for each in manifests for chunk in each.chunks]})
    compress = bool(run.site.publish_to and run.site.publish_to.compress)
    findings = check_indexes(whole, run.site.robots, now=run.site_store.clock(), compress=compress)
    return [SitemapError(str(finding)) for finding in islice(findings, _MOST_INDEX_ERRORS)]


def _first_urls(window: Window) -> list[str]:
    """Return the first URLs of the first culture that has any. The last gives way to one from the next culture."""
    by_culture = (window.urls(name, window.view(name).listed) for name in window.cultures)
    heads = [urls.head(PREVIEW_URLS).to_list() for urls in by_culture if len(urls)]
    if not heads:
        return []
    if len(heads) == 1:
        return heads[0]
    return [*heads[0][: PREVIEW_URLS - 1], heads[1][0]]


def _cursor_advice(run: Run, name: str) -> list[str]:
    """Say what an incremental source's cursor will miss, judged from its first rows as the database gives them."""
    source = run.site.sources[name]
    if source.incremental is None:
        return []
    read = reader(run.site, name, run.settings.model_copy(update={"batch_size": PREVIEW_ROWS}))
    try:
        with closing(batches(read, timeout=source.timeout, waiting=lambda: None)) as found:
            first_rows = _first_with_rows(found)
    except SourceError as error:
        raise SourceError(f'{run.site.where("sources", name)}: source "{name}" could not be read: {error}') from None
    return cursor_advice(run.site, name, first_rows, now=datetime.fromtimestamp(run.site_store.clock(), UTC))


def _first_with_rows(found: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return the first batch that has rows. If none has, the last one still tells the columns' types."""
    batch = pl.DataFrame()
    for batch in found:
        if batch.height:
            return batch
    return batch
