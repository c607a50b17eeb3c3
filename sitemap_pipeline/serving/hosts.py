"""This module lists all that a site's hosts serve at one moment. The mirror copies that, and `status` reports on it."""

from dataclasses import dataclass

from sitemap_pipeline.protocol import robots
from sitemap_pipeline.publication.pointer import Publication
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.files import PublicFile
from sitemap_pipeline.serving.policy import Host, Policy


@dataclass(frozen=True)
class HostFiles:
    """One host, and its files by their percent-encoded paths."""

    origin: str
    is_canonical: bool
    host: Host
    files: dict[str, PublicFile]


def served_files(site_store: SiteStore, publication: Publication, *, compress: bool = False) -> list[HostFiles]:
    """List what the public app serves now on each host of a publication, in published mode. The canonical is first."""
    settings, saved = site_store.settings.read()
    catalog = Catalog(site_store.store, publication, compress=compress)
    policy = Policy(site_store.site, settings.model_copy(update={"delivery_mode": "published"}), saved, catalog)
    served = []
    for origin, paths in catalog.files.items():
        host = policy.hosts[origin]
        files = {}
        if host.serves_sitemaps:
            files = {path: file for path in paths if (file := host.sitemap_file(catalog, path, catalog.made_at))}
        served.append(HostFiles(origin, origin == policy.canonical_origin, host, files | host.text_files))
    return served


def robots_lines_to_add(site_store: SiteStore, publication: Publication | None) -> dict[str, list[str]]:
    """List the lines that each origin's own robots.txt needs. Only a site below a base path has any."""
    settings, saved = site_store.settings.read()
    catalog = Catalog(site_store.store, publication) if publication else None
    policy = Policy(site_store.site, settings, saved, catalog)
    if not policy.base_path:
        return {}
    return {origin: list(map(robots.sitemap_line, policy.index_urls(origin))) for origin in policy.hosts}
