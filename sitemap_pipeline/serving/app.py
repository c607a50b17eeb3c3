"""This is the public ASGI app. It only reads the store, and serves no stored file but those that a manifest names."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sitemap_pipeline.config.loading import site_files
from sitemap_pipeline.protocol import robots
from sitemap_pipeline.publication.public_names import ROBOTS_PATH
from sitemap_pipeline.publication.site_store import SiteStore, open_sites
from sitemap_pipeline.serving import responses
from sitemap_pipeline.serving.cache import ChunkCache
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.downloads import Downloads
from sitemap_pipeline.serving.files import PublicFile
from sitemap_pipeline.serving.live import LiveBuilds
from sitemap_pipeline.serving.policy import Host, Policy
from sitemap_pipeline.serving.responses import GONE, NOT_FOUND, UNAVAILABLE, RequestHeaders, Response, Send
from sitemap_pipeline.serving.watcher import Watcher

CACHE_BYTES = 256 << 20
"""A worker keeps at most this many bytes of chunks in memory, for all its sites together."""

STORE_SECONDS = 8.0
"""A request waits this long for the store at most, all its reads together."""


class Request(NamedTuple):
    """A GET or HEAD request for one of a site's files."""

    method: str
    path: str
    host_header: str
    headers: RequestHeaders
    deadline: float
    """The time on the monotonic clock at which it stops waiting for the store."""


def create_app() -> "App":
    """Make the app for any ASGI server. It serves the sites in SITEMAP_SITE, or the current folder's sitemap.yaml."""
    return App(open_sites(site_files()))


class App:
    """The public app of one or more sites. Each worker process has one."""

    def __init__(self, site_stores: Sequence[SiteStore]) -> None:
        self.cache = ChunkCache(CACHE_BYTES)
        self.watchers = [Watcher(site_store) for site_store in site_stores]
        self._downloads = Downloads()
        self._live = {watcher: LiveBuilds(watcher.site_store.site) for watcher in self.watchers}
        self._fresh_until = -1.0
        """Until this time on the monotonic clock, no site's store needs to be read again."""

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Send) -> None:
        if scope["type"] == "http":
            response = await self.answer(scope["method"], scope["path"], responses.request_headers(scope["headers"]))
            await response.send(send, with_body=scope["method"] != "HEAD")

    async def answer(self, method: str, path: str, headers: RequestHeaders) -> Response:
        """Decide the answer to a request. A wrapper that counts or logs requests calls this too."""
        if method not in ("GET", "HEAD"):
            return responses.NOT_ALLOWED
        if path == "/healthz":
            return responses.OK
        began = time.monotonic()
        if began > self._fresh_until:
            await self.refresh()
        if path == "/readyz":
            return responses.OK if all(watcher.has_read for watcher in self.watchers) else UNAVAILABLE

        host_header = headers.get(b"host", b"")[:300].decode("latin-1")
        watcher = self.watchers[0] if len(self.watchers) == 1 else self._watcher_for(host_header, path)
        if watcher is None:
            return self._answer_for_no_site(host_header, path)
        if path == ROBOTS_PATH:
            return await self._robots_txt(watcher, host_header)
        request = Request(method, path, host_header, headers, began + STORE_SECONDS)
        policy = watcher.policy
        response = await self._answer_for_site(watcher, policy, request)
        if response.status in (404, 503) and watcher.has_read and not policy.is_live:
            return await self._answer_again(watcher, policy, request) or response
        return response

    async def refresh(self) -> None:
        """Read the store of each site whose policy is no longer fresh."""
        await asyncio.gather(*(each.refresh() for each in self.watchers if time.monotonic() > each.fresh_until))
        self._fresh_until = min(each.fresh_until for each in self.watchers)

    def _watcher_for(self, host_header: str, path: str) -> Watcher | None:
        """Find the site with the best claim to a request. A site whose store was never read could have any host."""
        claims = {}
        for watcher in self.watchers:
            if claim := watcher.policy.claim_to(host_header, path):
                claims[watcher] = claim
        if claims:
            return max(claims, key=lambda watcher: claims[watcher])
        return next((watcher for watcher in self.watchers if not watcher.has_read), None)

    def _answer_for_no_site(self, host_header: str, path: str) -> Response:
        """Answer 404, except for a staging host's robots.txt: a missing one would mean "crawl everything"."""
        if path == ROBOTS_PATH:
            for watcher in self.watchers:
                policy = watcher.policy
                if not policy.base_path and policy.is_closed(is_staging=policy.site.is_staging(host_header)):
                    return responses.text(200, robots.CLOSED.encode())
        return NOT_FOUND

    async def _robots_txt(self, watcher: Watcher, host_header: str) -> Response:
        """Answer for robots.txt, even while the store is down: an error here would stop all crawling."""
        policy = watcher.remembered_policy or watcher.policy
        host = policy.host(host_header)
        if host.redirect_to and not policy.base_path:
            return responses.moved(host.redirect_to + ROBOTS_PATH)
        file = host.text_files.get(ROBOTS_PATH)
        if file is None:
            return NOT_FOUND
        if not watcher.has_read:
            # No CDN may keep an answer that the store has not confirmed.
            return responses.text(200, file.body(watcher.site_store.store))
        if policy is watcher.policy and policy.robots_txt_follows_live_build(host):
            file = policy.live_robots_txt(host, await self._live[watcher].catalog_for_robots_txt(policy))
        return responses.text(200, file.body(watcher.site_store.store), cache_control=host.cache_control(file))

    async def _answer_for_site(self, watcher: Watcher, policy: Policy, request: Request) -> Response:
        """Answer for any path but robots.txt: with the IndexNow key, an index or a chunk."""
        host, path = policy.host(request.host_header), policy.encoded_path(request.path)
        if host.redirect_to:
            return responses.moved(host.redirect_to + path) if policy.could_publish(path) else NOT_FOUND
        if not watcher.has_read:
            return UNAVAILABLE
        if file := host.text_files.get(path):
            return responses.text(200, file.body(watcher.site_store.store), cache_control=host.cache_control(file))

        if not policy.is_live:
            catalog = policy.published
        elif host.serves_sitemaps and policy.could_publish(path):
            catalog = await self._live[watcher].catalog(policy) or policy.published
            # Waiting for the sources does not count as waiting for the store.
            request = request._replace(deadline=time.monotonic() + STORE_SECONDS)
        else:
            catalog = None
        now = int(time.time())
        file = host.sitemap_file(catalog, path, now) if catalog else None
        if catalog and file:
            return await self._sitemap(policy, host, catalog, file, request, now) if host.serves_sitemaps else GONE
        return _answer_for_missing_file(policy, host, catalog, path)

    async def _answer_again(self, watcher: Watcher, policy: Policy, request: Request) -> Response | None:
        """Answer from the newest publication, or return None if `policy` had that already.

        Another worker may have served an index that is newer than all that this worker has read.
        """
        if not policy.could_publish(policy.encoded_path(request.path)):
            return None
        try:
            is_current = await asyncio.wait_for(watcher.read_from_now(), request.deadline - time.monotonic())
        except TimeoutError:
            return UNAVAILABLE
        if not is_current:
            return UNAVAILABLE
        if watcher.policy is policy:
            return None
        return await self._answer_for_site(watcher, watcher.policy, request)

    async def _sitemap(
        self, policy: Policy, host: Host, catalog: Catalog, file: PublicFile, request: Request, now: int
    ) -> Response:
        """Answer with an index or a chunk. The store is read only if the answer needs the file's bytes."""
        changed_at = max(file.changed_at, policy.saved.delivery_changed_at)
        # A time in the future is never sent. The one in its place is before any change that this worker has yet to see.
        last_modified = changed_at if changed_at <= now else max(catalog.made_at, policy.made_at)
        accepted = request.headers.get(b"accept-encoding", b"")[:200]
        variant = responses.variant_of(file.digest, last_modified, host.sitemap_cache_control, accepted, now)
        if variant.is_not_modified(request.headers, changed_at, now):
            return variant.not_modified
        length = file.gzip_size if variant.is_gzip else file.size
        if request.method == "HEAD" and length is not None:
            return variant.without_body(length)
        content = self.cache.get(file)
        if content is None:
            content = await self.cache.read(catalog.store, file, request.deadline - time.monotonic())
        return UNAVAILABLE if content is None else variant.with_body(content, file.size, self._downloads)


def _answer_for_missing_file(policy: Policy, host: Host, catalog: Catalog | None, path: str) -> Response:
    """Tell apart a file that does not exist (404), is switched off (410), or is not built yet (503)."""
    if not policy.could_publish(path):
        return NOT_FOUND
    if not host.serves_sitemaps:
        return GONE
    is_built = catalog is not None and (host.origin is None or host.origin in catalog.files)
    return NOT_FOUND if is_built else UNAVAILABLE
