"""`status` and `publications`: what is published, and what each source gave."""

from typing import TypedDict

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.generation.activity import Activity, activity_of
from sitemap_pipeline.protocol import urls
from sitemap_pipeline.protocol.xml import timestamp
from sitemap_pipeline.publication import public_names
from sitemap_pipeline.publication.pointer import Publication
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.hosts import robots_lines_to_add
from sitemap_pipeline.sources.tally import Tally


class ExampleReport(TypedDict):
    key: str
    reason: str
    value: str


class TallyReport(TypedDict):
    """What became of a source's rows, as the commands print it."""

    rows_read: int
    rejected: int
    urls: int
    left_out: dict[str, int]
    bad_values: dict[str, int]
    examples: list[ExampleReport]
    newest_change: str | None


class SourceReport(TallyReport):
    name: str
    enabled: bool


class PublicationReport(TypedDict):
    number: int
    published_at: str
    urls: int
    files: int
    cultures: int
    culture_names: list[str]
    canonical_origin: str
    run_id: str
    restored: bool
    changes: dict[str, int] | None


class StoreStatus(TypedDict):
    current: PublicationReport | None
    previous: PublicationReport | None
    sources: list[SourceReport]
    serving: str
    endpoints: dict[str, str]
    robots_lines: dict[str, list[str]]
    """By origin, the lines to add to a robots.txt that is not ours."""


def store_status(site_store: SiteStore) -> StoreStatus:
    site, publications = site_store.site, site_store.publications
    pointer, settings = publications.pointer(), site_store.settings.current()
    current, previous = publications.readable(pointer.current), publications.readable(pointer.previous)
    by_source = activity_of(site_store.store, current.manifest) if current else {}
    enabled = site.enabled_sources(settings)
    return {
        "current": publication_report(current) if current else None,
        "previous": publication_report(previous) if previous else None,
        "sources": [
            {"name": name, "enabled": name in enabled, **activity(by_source.get(name, Activity()).total)}
            for name in site.sources
        ],
        "serving": serving_status(site, settings, is_published=current is not None),
        "endpoints": _endpoints(site, settings, current),
        "robots_lines": robots_lines_to_add(site_store, current),
    }


def activity(tally: Tally) -> TallyReport:
    return {
        "rows_read": tally.rows,
        "rejected": tally.rejected,
        "urls": tally.urls,
        "left_out": tally.left_out,
        "bad_values": tally.bad_values,
        "examples": [{"key": each.key, "reason": each.reason, "value": each.value} for each in tally.examples],
        "newest_change": tally.newest_change,
    }


def publication_report(publication: Publication) -> PublicationReport:
    entry, manifest = publication.entry, publication.manifest
    return {
        "number": entry.number,
        "published_at": timestamp(entry.published_at),
        "urls": manifest.urls,
        "files": len(manifest.chunks),
        "cultures": len(manifest.cultures),
        "culture_names": list(manifest.cultures),
        "canonical_origin": manifest.canonical_origin,
        "run_id": entry.run_id,
        "restored": entry.restored,
        "changes": entry.changes.model_dump() if entry.changes else None,
    }


def serving_status(site: Site, settings: Settings, *, is_published: bool) -> str:
    """Say in a sentence or two what crawlers get now."""
    if site.is_staging(settings.canonical_origin or "") and not settings.allow_staging_hosts:
        return "This is staging: sitemaps answer 410, and robots.txt disallows everything."
    if not settings.serve_sitemaps:
        sitemaps = "Sitemaps answer 410, because serve_sitemaps is false."
    elif settings.delivery_mode == "live" or (settings.live_fallback and not is_published):
        sitemaps = "Sitemaps are built on request."
    elif is_published:
        sitemaps = "The current publication."
    else:
        sitemaps = "Sitemaps answer 503 until the first publication."
    if settings.allow_crawling:
        return sitemaps
    return f"{sitemaps} robots.txt disallows everything, because allow_crawling is false."


def _endpoints(site: Site, settings: Settings, current: Publication | None) -> dict[str, str]:
    if current:
        manifest = current.manifest
        origin, base_path, index_name = manifest.canonical_origin, manifest.base_path, manifest.index_name
    elif settings.canonical_origin:
        origin, base_path, index_name = settings.canonical_origin, urls.encode(site.base_path), site.index.name
    else:
        return {}
    index = origin + public_names.path_of(base_path, index_name)
    return {"index": index} if base_path else {"robots": origin + public_names.ROBOTS_PATH, "index": index}
