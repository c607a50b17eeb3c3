"""What each host of a site serves, given its site file, its saved settings and its publication.

The public app, `export` and the mirror all take their answers from here.
"""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.types import host_of
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import robots, urls
from sitemap_pipeline.protocol.cultures import resolve_cultures, subdomain
from sitemap_pipeline.publication import public_names
from sitemap_pipeline.publication.saved_settings import Saved
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.files import TEXT, Kind, PublicFile

NO_STORE = "no-store"


@dataclass(frozen=True, eq=False)
class Host:
    """How the requests for one host are answered."""

    origin: str | None
    """None for a host that is not the site's, which is answered as the canonical one."""
    serves_sitemaps: bool
    text_files: dict[str, PublicFile]
    """Its robots.txt and its IndexNow key, by path, where it has them."""
    text_cache_control: str
    sitemap_cache_control: str
    redirect_to: str | None = None
    """The canonical origin, for a culture's subdomain while subdomains are off."""

    def cache_control(self, file: PublicFile) -> str:
        return self.text_cache_control if file.content_type == TEXT else self.sitemap_cache_control

    def sitemap_file(self, catalog: Catalog, path: str, now: float) -> PublicFile | None:
        """The index or chunk that this host has at a path now."""
        file = catalog.files.get(self.origin or catalog.manifest.canonical_origin, {}).get(path)
        if file is None and self.origin is None:
            # A proxy may not pass the Host header on, and a chunk's name is the same on no two hosts.
            others = (files[path] for files in catalog.files.values() if path in files)
            file = next((each for each in others if each.kind is not Kind.INDEX), None)
        return file if file and now <= file.until else None


class Policy:
    """A site's hosts, and the rules that hold on each. It never changes; a new state of the store makes a new one."""

    def __init__(self, site: Site, settings: Settings, saved: Saved, published: Catalog | None) -> None:
        self.site = site
        self.settings = settings
        self.saved = saved
        self.published = published
        self.made_at = int(time.time())
        self.is_live = settings.delivery_mode == "live" or (settings.live_fallback and published is None)
        self._served = None if self.is_live else published

        # A publication keeps the addresses that it was built for, until the next one.
        manifest = self._served.manifest if self._served else None
        self.canonical = manifest.canonical_origin if manifest else settings.canonical_origin
        self.base_path = manifest.base_path if manifest else urls.encode(site.base_path)
        self.index_name = manifest.index_name if manifest else site.index.name
        self._possible_names: re.Pattern[str] = public_names.possible_names(site, self.index_name)

        self.hosts = {origin: self._host(origin, site.is_staging(origin)) for origin in self._own_origins()}
        """The site's own hosts by origin, the canonical one first."""
        self._by_header = self._hosts_by_header()
        self._other_staging_host = self._host(None, is_staging=True)
        self._other_host = self._host(None, site.is_staging(self.canonical or ""))

    def own_host(self, header: str) -> Host | None:
        """The site's host that a Host header names, if it names one."""
        return self._by_header.get(header) or self._by_header.get(host_of(header))

    def host(self, header: str) -> Host:
        """How a Host header is answered, whether or not it names one of the site's hosts."""
        if own := self.own_host(header):
            return own
        return self._other_staging_host if self.site.is_staging(header) else self._other_host

    def claim_to(self, header: str, path: str) -> tuple[bool, bool, int] | None:
        """How well a request fits this site, as a value to compare with other sites'. None if it does not fit.

        A host of its own beats one that it only redirects, then the right port counts, then the longer base path.
        """
        host = self.own_host(header)
        if host is None or not self.encoded(path).startswith(f"{self.base_path}/"):
            return None
        is_exact = host.origin is not None and host.origin.endswith(f"//{header}")
        return host.redirect_to is None, is_exact, len(self.base_path)

    def encoded(self, path: str) -> str:
        """A request's decoded path as the site's files are listed. Only the base path can hold an escape."""
        if "%" in self.base_path and path.startswith(f"{unquote(self.base_path)}/"):
            return self.base_path + path.removeprefix(unquote(self.base_path))
        return path

    def could_publish(self, path: str) -> bool:
        """Whether the site could ever have an index or a chunk here. No other path is worth a look at the store."""
        folder, _, name = path.rpartition("/")
        return folder == self.base_path and self._possible_names.fullmatch(name) is not None

    def index_urls(self, origin: str | None) -> list[str]:
        """The indexes that belong in a host's robots.txt."""
        if origin is None or not self.settings.serve_sitemaps:
            return []
        if self._served and origin in self._served.announced:
            return self._served.announced[origin]
        origins = self._own_origins() if origin == self.canonical else [origin]
        return [each + public_names.path_of(self.base_path, self.index_name) for each in origins]

    def _own_origins(self) -> list[str]:
        origins = [self.canonical] if self.canonical else []
        if self._served:
            origins += self._served.manifest.origins()
        with suppress(ConfigError):
            cultures = resolve_cultures(self.site, self.settings).values()
            origins += [culture.origin for culture in cultures if culture.origin != self.settings.canonical_origin]
        return list(dict.fromkeys(origins))

    def _hosts_by_header(self) -> dict[str, Host]:
        """Every host that the site answers for, by `host:port` and by host alone. The earlier origin wins."""
        hosts = dict(self.hosts)
        if self.canonical and not self.settings.culture_subdomains:
            moved = Host(None, False, {}, NO_STORE, NO_STORE, redirect_to=self.canonical)
            for culture in self.site.cultures:
                hosts.setdefault(subdomain(self.canonical, culture), moved)
        by_header: dict[str, Host] = {}
        for origin, host in hosts.items():
            by_header.setdefault(origin.partition("//")[2], host)
        for origin, host in hosts.items():
            by_header.setdefault(host_of(origin), host)
        return by_header

    def _host(self, origin: str | None, is_staging: bool) -> Host:
        is_closed = is_staging and not self.settings.allow_staging_hosts
        text_files = {}
        if not self.base_path:
            is_crawlable = self.settings.allow_crawling and not is_closed
            text = self._robots_text(origin or self.canonical) if is_crawlable else robots.CLOSED
            text_files[public_names.ROBOTS_PATH] = self._text_file(Kind.ROBOTS, text)
        if self.settings.indexnow_key and not is_closed:
            path = public_names.indexnow_key_path(self.base_path, self.settings.indexnow_key)
            text_files[path] = self._text_file(Kind.INDEXNOW_KEY, self.settings.indexnow_key)

        serves_sitemaps = self.settings.serve_sitemaps and not is_closed
        if is_staging:
            return Host(origin, serves_sitemaps, text_files, NO_STORE, NO_STORE)
        if self.settings.cache_seconds == 0:
            return Host(origin, serves_sitemaps, text_files, NO_STORE, "no-cache")
        cacheable = f"public, max-age={self.settings.cache_seconds}"
        return Host(origin, serves_sitemaps, text_files, cacheable, cacheable)

    def _text_file(self, kind: Kind, text: str) -> PublicFile:
        return PublicFile.of(kind, TEXT, text.encode(), changed_at=self.made_at)

    def _robots_text(self, origin: str | None) -> str:
        extra_urls = ["".join(filter(None, urls.split(url))) for url in self.site.robots.extra_sitemaps]
        if self._served and origin in self._served.files:
            own_paths = list(self._served.files[origin])
        else:
            own_paths = self._first_paths()
        return robots.text(
            self.site.robots,
            sitemaps=[*self.index_urls(origin), *extra_urls],
            own_paths=own_paths,
            own_patterns=public_names.robots_patterns(self.index_name),
        )

    def _first_paths(self) -> list[str]:
        """The paths that stand for a set that is not built yet: the index, and a chunk of each source."""
        culture = next(iter(self.site.cultures))
        chunks = [public_names.chunk_name(source, culture, 1, news=False) for source in self.site.sources]
        return [public_names.path_of(self.base_path, name) for name in [self.index_name, *chunks]]
