"""What the saved settings and the site file mean for one host."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.types import fold, host_of
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import robots, urls
from sitemap_pipeline.protocol.cultures import resolve_cultures, subdomain
from sitemap_pipeline.publication.public_names import paths_of
from sitemap_pipeline.publication.saved_settings import Saved
from sitemap_pipeline.serving.catalog import Catalog


@dataclass(frozen=True)
class Host:
    origin: str | None
    """None for the canonical host, and for every host that is answered as it."""
    closed: bool
    """Staging that crawlers may not see."""
    redirect_to: str | None = None


@dataclass(frozen=True)
class Policy:
    site: Site
    settings: Settings
    saved: Saved
    published: Catalog | None

    @cached_property
    def is_live(self) -> bool:
        return self.settings.delivery_mode == "live" or (self.settings.live_fallback and self.published is None)

    @cached_property
    def canonical(self) -> str | None:
        """A publication keeps the origin that it was built for, until the next one."""
        if self.published and not self.is_live:
            return self.published.manifest.canonical_origin
        return self.settings.canonical_origin

    @cached_property
    def hosts(self) -> dict[str, Host]:
        """The site's own hosts, by `host:port` and by host alone."""
        origins = [self.canonical] if self.canonical else []
        origins += self.published.manifest.origins() if self.published and not self.is_live else []
        with suppress(ConfigError):
            wanted = resolve_cultures(self.site, self.settings).values()
            origins += [culture.origin for culture in wanted if culture.origin != self.settings.canonical_origin]
        hosts = {
            origin: Host(origin if origin != self.canonical else None, self._is_closed(origin)) for origin in origins
        }
        if self.canonical and not self.settings.culture_subdomains:
            for origin in (subdomain(self.canonical, culture) for culture in self.site.cultures):
                hosts.setdefault(origin, Host(None, self._is_closed(origin), self.canonical))
        spellings = (host_of, lambda origin: origin.partition("//")[2])
        return {spell(origin): host for spell in spellings for origin, host in reversed(hosts.items())}

    def own_host(self, header: str) -> Host | None:
        return self.hosts.get(header) or self.hosts.get(host_of(header))

    def host(self, header: str) -> Host:
        return self.own_host(header) or Host(None, self._is_closed(header) or self._is_closed(self.canonical or ""))

    def serves_sitemaps(self, host: Host) -> bool:
        return self.settings.serve_sitemaps and not host.closed

    def robots_txt(self, host: Host) -> bytes:
        if host not in self._robots:
            self._robots[host] = self._write_robots(host).encode()
        return self._robots[host]

    @cached_property
    def could_be_a_name(self) -> re.Pattern[str]:
        """Paths that the site could ever publish. No other path is worth a look at the store."""
        sources, cultures = "|".join(self.site.sources), "|".join(map(fold, self.site.cultures))
        number = "[1-9][0-9]{0,6}"
        return re.compile(
            rf"/sitemap(-({sources}))?(\.{number})?\.xml|/sitemap-({sources})-({cultures})(-news)?-{number}\.xml"
        )

    @cached_property
    def _robots(self) -> dict[Host, bytes]:
        return {}

    def _write_robots(self, host: Host) -> str:
        if host.closed or not self.settings.allow_crawling:
            return robots.CLOSED
        origin, catalog = host.origin or self.canonical, None if self.is_live else self.published
        own = [f"{origin}/sitemap.xml"] if origin else []
        if catalog and origin in catalog.indexes:
            own = catalog.indexes[origin]
        extra = ["".join(filter(None, urls.split(url))) for url in self.site.robots.extra_sitemaps]
        paths = paths_of(catalog.manifest) if catalog else ["/sitemap.xml"]
        return robots.text(self.site.robots, sitemaps=own * self.settings.serve_sitemaps + extra, files=paths)

    def _is_closed(self, origin: str) -> bool:
        return not self.settings.allow_staging_hosts and self.site.is_staging(origin)
