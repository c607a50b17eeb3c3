"""A policy says what each host of a site serves, given its site file, its saved settings and its publication.

The public app, `export` and the mirror all take their answers from here.
"""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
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
from sitemap_pipeline.serving.responses import NO_STORE


class Claim(NamedTuple):
    """How well a request fits a site. Of several sites' claims, the greatest wins, compared field by field."""

    is_own_host: bool
    """It is False where the site only redirects that host."""
    has_same_port: bool
    base_path_length: int


@dataclass(frozen=True, eq=False)
class Host:
    """How the requests for one host are answered."""

    origin: str | None
    """It is None for a host that is not the site's, which is answered as the canonical one."""
    serves_sitemaps: bool
    allows_crawling: bool
    text_files: dict[str, PublicFile]
    """Its robots.txt and its IndexNow key, by path, where it has them."""
    text_cache_control: str
    sitemap_cache_control: str
    redirect_to: str | None = None
    """The canonical origin, for a culture's subdomain while subdomains are off."""

    def cache_control(self, file: PublicFile) -> str:
        return self.text_cache_control if file.content_type == TEXT else self.sitemap_cache_control

    def sitemap_file(self, catalog: Catalog, path: str, now: float) -> PublicFile | None:
        """Find the index or chunk that this host has at a path now."""
        file = catalog.files.get(self.origin or catalog.manifest.canonical_origin, {}).get(path)
        if file is None and self.origin is None:
            # A proxy may not pass the Host header on, and a chunk's name is the same on no two hosts.
            others = (files[path] for files in catalog.files.values() if path in files)
            file = next((each for each in others if each.kind is not Kind.INDEX), None)
        return file if file and now <= file.served_until else None


class Policy:
    """A site's hosts, and the rules that hold on each. It never changes; a new state of the store makes a new one."""

    def __init__(self, site: Site, settings: Settings, saved: Saved, published: Catalog | None) -> None:
        self.site = site
        self.settings = settings
        self.saved = saved
        self.published = published
        """The current publication. In live mode it is served only while there is no live build."""
        self.made_at = int(time.time())
        self.is_live = settings.delivery_mode == "live" or (settings.live_fallback and published is None)
        self._served = None if self.is_live else published
        """The set that is known to be served. A live build is not known here, since it changes with the sources."""

        # A publication keeps the addresses that it was built for, until the next one.
        manifest = self._served.manifest if self._served else None
        self.canonical_origin = manifest.canonical_origin if manifest else settings.canonical_origin
        self.base_path = manifest.base_path if manifest else urls.encode(site.base_path)
        self.index_name = manifest.index_name if manifest else site.index.name
        self._possible_names: re.Pattern[str] = public_names.possible_names(site, self.index_name)

        self.hosts = {
            origin: self._make_host(origin, is_staging=site.is_staging(origin)) for origin in self._own_origins()
        }
        """The site's own hosts by origin, the canonical one first."""
        self._by_header = self._hosts_by_header()
        self._other_staging_host = self._make_host(None, is_staging=True)
        self._other_host = self._make_host(None, is_staging=site.is_staging(self.canonical_origin or ""))

    def host(self, header: str) -> Host:
        """Find how a Host header is answered, whether or not it names one of the site's hosts."""
        if own := self._own_host(header):
            return own
        return self._other_staging_host if self.site.is_staging(header) else self._other_host

    def claim_to(self, header: str, path: str) -> Claim | None:
        """Say how well a request fits this site, or return None if it is for another host or base path."""
        host = self._own_host(header)
        if host is None or not self.encoded_path(path).startswith(f"{self.base_path}/"):
            return None
        has_same_port = host.origin is not None and host.origin.endswith(f"//{header}")
        return Claim(host.redirect_to is None, has_same_port, len(self.base_path))

    def encoded_path(self, path: str) -> str:
        """Spell a request's decoded path as the site's files are listed. Only the base path can hold an escape.

        With the base path `/b%C3%BCcher`, `/bücher/sitemap.xml` becomes `/b%C3%BCcher/sitemap.xml`.
        """
        if "%" in self.base_path and path.startswith(f"{unquote(self.base_path)}/"):
            return self.base_path + path.removeprefix(unquote(self.base_path))
        return path

    def could_publish(self, path: str) -> bool:
        """Tell whether the site could ever have an index or a chunk here. No other path is worth reading the store."""
        folder, _, name = path.rpartition("/")
        return folder == self.base_path and self._possible_names.fullmatch(name) is not None

    def is_closed(self, *, is_staging: bool) -> bool:
        """Tell whether a host must keep all crawlers out, and serve no sitemap and no IndexNow key."""
        return is_staging and not self.settings.allow_staging_hosts

    def robots_txt_follows_live_build(self, host: Host) -> bool:
        """Tell whether `live_robots_txt` replaces this host's usual robots.txt.

        A host without pages has no index. So on a live site with several hosts, only a build tells which to name.
        """
        return self.is_live and len(self.hosts) > 1 and host.allows_crawling and host.serves_sitemaps

    def live_robots_txt(self, host: Host, build: Catalog | None) -> PublicFile:
        """Make a robots.txt that names the indexes of a live build. With no build, a host names only its own."""
        origin = host.origin or self.canonical_origin or ""
        index_urls = [self._index_url(origin)]
        if build and origin in build.announced:
            index_urls = build.announced[origin]
        return self._text_file(Kind.ROBOTS, self._robots_text(origin, index_urls))

    def index_urls(self, origin: str | None) -> list[str]:
        """List the indexes that belong in a host's robots.txt. Until a set is built, every host has one."""
        if origin is None or not self.settings.serve_sitemaps:
            return []
        if self._served and origin in self._served.announced:
            return self._served.announced[origin]
        origins = self._own_origins() if origin == self.canonical_origin else [origin]
        return [self._index_url(each) for each in origins]

    def _index_url(self, origin: str) -> str:
        return origin + public_names.path_of(self.base_path, self.index_name)

    def _own_host(self, header: str) -> Host | None:
        """Find the site's host that a Host header names, if it names one."""
        return self._by_header.get(header) or self._by_header.get(host_of(header))

    def _own_origins(self) -> list[str]:
        """List the canonical origin, those of the served set, and those that the cultures have today."""
        origins = [self.canonical_origin] if self.canonical_origin else []
        if self._served:
            origins += self._served.manifest.origins()
        with suppress(ConfigError):
            cultures = resolve_cultures(self.site, self.settings).values()
            origins += [culture.origin for culture in cultures if culture.origin != self.settings.canonical_origin]
        return list(dict.fromkeys(origins))

    def _hosts_by_header(self) -> dict[str, Host]:
        """List every host that the site answers for, by `host:port` and by host alone. The earlier origin wins."""
        hosts = dict(self.hosts)
        if self.canonical_origin and not self.settings.culture_subdomains:
            moved = Host(
                origin=None,
                serves_sitemaps=False,
                allows_crawling=False,
                text_files={},
                text_cache_control=NO_STORE,
                sitemap_cache_control=NO_STORE,
                redirect_to=self.canonical_origin,
            )
            for culture in self.site.cultures:
                hosts.setdefault(subdomain(self.canonical_origin, culture), moved)
        by_header: dict[str, Host] = {}
        for origin, host in hosts.items():
            by_header.setdefault(origin.partition("//")[2], host)
        for origin, host in hosts.items():
            by_header.setdefault(host_of(origin), host)
        return by_header

    def _make_host(self, origin: str | None, *, is_staging: bool) -> Host:
        is_closed = self.is_closed(is_staging=is_staging)
        allows_crawling = self.settings.allow_crawling and not is_closed
        text_files = {}
        if not self.base_path:
            answered_as = origin or self.canonical_origin
            text = self._robots_text(answered_as, self.index_urls(answered_as)) if allows_crawling else robots.CLOSED
            text_files[public_names.ROBOTS_PATH] = self._text_file(Kind.ROBOTS, text)
        if self.settings.indexnow_key and not is_closed:
            path = public_names.indexnow_key_path(self.base_path, self.settings.indexnow_key)
            text_files[path] = self._text_file(Kind.INDEXNOW_KEY, self.settings.indexnow_key)

        serves_sitemaps = self.settings.serve_sitemaps and not is_closed
        if is_staging:
            text_cache_control = sitemap_cache_control = NO_STORE
        elif self.settings.cache_seconds == 0:
            text_cache_control, sitemap_cache_control = NO_STORE, "no-cache"
        else:
            text_cache_control = sitemap_cache_control = f"public, max-age={self.settings.cache_seconds}"
        return Host(origin, serves_sitemaps, allows_crawling, text_files, text_cache_control, sitemap_cache_control)

    def _text_file(self, kind: Kind, text: str) -> PublicFile:
        return PublicFile.of(kind, TEXT, text.encode(), changed_at=self.made_at)

    def _robots_text(self, origin: str | None, index_urls: list[str]) -> str:
        """Write the robots.txt of a host that may be crawled."""
        extra_urls = ["".join(filter(None, urls.split(url))) for url in self.site.robots.extra_sitemaps]
        if self._served and origin in self._served.files:
            own_paths = list(self._served.files[origin])
        else:
            own_paths = self._first_paths()
        return robots.text(
            self.site.robots,
            sitemaps=[*index_urls, *extra_urls],
            own_paths=own_paths,
            own_patterns=public_names.robots_patterns(self.index_name),
        )

    def _first_paths(self) -> list[str]:
        """List the paths that stand for a set that is not built yet: the index, and a chunk of each source."""
        culture = next(iter(self.site.cultures))
        chunks = [public_names.chunk_name(source, culture, 1, news=False) for source in self.site.sources]
        return [public_names.path_of(self.base_path, name) for name in [self.index_name, *chunks]]
