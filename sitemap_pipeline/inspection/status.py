"""What is published, and what each source gave."""

from typing import Any

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.protocol.xml import timestamp
from sitemap_pipeline.publication.pointer import Entry
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Tally


def store_status(home: SiteStore) -> dict[str, Any]:
    pointer, settings = home.publications.pointer(), home.settings.current()
    current = _publication(home, pointer.current)
    origin = current["canonical_origin"] if current else settings.canonical_origin
    candidate, enabled = home.work.candidate.read(), home.site.enabled_sources(settings)
    sources = [
        {"name": name, "enabled": name in enabled, **activity(candidate.activity.get(name, Tally()))}
        for name in home.site.sources
    ]
    paths = {"robots": "robots.txt", "index": "sitemap.xml"} if origin else {}
    return {
        "current": current,
        "previous": _publication(home, pointer.previous),
        "sources": sources,
        "serving": _serving(home.site, settings, is_published=current is not None),
        "endpoints": {name: f"{origin}/{path}" for name, path in paths.items()},
    }


def activity(tally: Tally) -> dict[str, Any]:
    return {"rows_read": tally.rows, "rejected": tally.rejected, **tally.model_dump(exclude={"rows"})}


def _serving(site: Site, settings: Settings, *, is_published: bool) -> str:
    if site.is_staging(settings.canonical_origin or "") and not settings.allow_staging_hosts:
        return "This is staging: sitemaps answer 410, and robots.txt disallows everything."
    if not settings.serve_sitemaps:
        sitemaps = "Sitemaps answer 410, because serve_sitemaps is false."
    elif settings.delivery_mode == "live" or (settings.live_fallback and not is_published):
        sitemaps = "Sitemaps are built on request."
    else:
        sitemaps = "The current publication." if is_published else "Sitemaps answer 503 until the first publication."
    return sitemaps + " robots.txt disallows everything, because allow_crawling is false." * (
        not settings.allow_crawling
    )


def _publication(home: SiteStore, entry: Entry | None) -> dict[str, Any] | None:
    publication = home.publications.readable(entry)
    if entry is None or publication is None:
        return None
    manifest = publication.manifest
    return {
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
