"""The ASGI app. It only reads the store, and only a file that the manifest names."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sitemap_pipeline.config.loading import site_files
from sitemap_pipeline.protocol import robots
from sitemap_pipeline.publication.public_names import ROBOTS_PATH
from sitemap_pipeline.publication.site_store import SiteStore, open_sites
from sitemap_pipeline.serving import responses
from sitemap_pipeline.serving.cache import DEFAULT_BYTES, ChunkCache
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.files import PublicFile
from sitemap_pipeline.serving.live import Live
from sitemap_pipeline.serving.policy import Host, Policy
from sitemap_pipeline.serving.responses import GONE, NOT_FOUND, UNAVAILABLE, RequestHeaders, Response, Send
from sitemap_pipeline.serving.watcher import Watcher

STORE_SECONDS = 8.0
"""The longest that a request waits for the store, all its reads together."""


class Request(NamedTuple):
    """A request, with the time on the monotonic clock at which it stops waiting for the store."""

    method: str
    path: str
    host: str
    headers: RequestHeaders
    deadline: float


def create_app() -> "App":
    """The app for any ASGI server. It serves the sites in SITEMAP_SITE, or the current folder's sitemap.yaml."""
    return App(open_sites(site_files()))


class App:
    """The public app of one or more sites."""

    def __init__(self, sites: Sequence[SiteStore], *, cache_bytes: int = DEFAULT_BYTES) -> None:
        self.cache = ChunkCache(cache_bytes)
        self.watchers = [Watcher(site_store) for site_store in sites]
        self._fresh_until = -1.0
        self._live = {watcher: Live(watcher.site_store) for watcher in self.watchers}

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Send) -> None:
        if scope["type"] == "http":
            response = await self.answer(scope["method"], scope["path"], responses.request_headers(scope["headers"]))
            await response.send(send, with_body=scope["method"] != "HEAD")

    async def refresh(self) -> None:
        """Read the store of each site whose policy is no longer fresh."""
        await asyncio.gather(*(each.refresh() for each in self.watchers if time.monotonic() > each.fresh_until))
        self._fresh_until = min(each.fresh_until for each in self.watchers)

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
        request = Request(method, path, host_header, headers, began + STORE_SECONDS)
        policy = watcher.policy
        if path == ROBOTS_PATH:
            policy = watcher.remembered or policy
        response = await self._answer_for_site(watcher, policy, request)
        if response.status in (404, 503) and watcher.has_read and not policy.is_live:
            return await self._answer_again(watcher, policy, request) or response
        return response

    def _watcher_for(self, host_header: str, path: str) -> Watcher | None:
        """The site with the best claim to a request. One whose store has not been read could have any host."""
        claims = {}
        for watcher in self.watchers:
            if claim := watcher.policy.claim_to(host_header, path):
                claims[watcher] = claim
        if claims:
            return max(claims, key=lambda watcher: claims[watcher])
        return next((watcher for watcher in self.watchers if not watcher.has_read), None)

    def _answer_for_no_site(self, host_header: str, path: str) -> Response:
        """A missing robots.txt means "crawl everything", which a staging host must never say."""
        if path == ROBOTS_PATH:
            for policy in (watcher.policy for watcher in self.watchers if not watcher.policy.base_path):
                if policy.site.is_staging(host_header) and not policy.settings.allow_staging_hosts:
                    return responses.text(200, robots.CLOSED.encode())
        return NOT_FOUND

    async def _answer_for_site(self, watcher: Watcher, policy: Policy, request: Request) -> Response:
        host, path = policy.host(request.host), policy.encoded(request.path)
        if host.redirect_to:
            if policy.could_publish(path) or (path == ROBOTS_PATH and not policy.base_path):
                return responses.text(301, b"Moved\n", (b"location", f"{host.redirect_to}{path}".encode()))
            return NOT_FOUND
        if not watcher.has_read:
            if path != ROBOTS_PATH:
                return UNAVAILABLE
            # No CDN may keep an answer that the store has not confirmed.
            file = host.text_files.get(path)
            return responses.text(200, file.body(watcher.site_store.store)) if file else NOT_FOUND
        if file := host.text_files.get(path):
            return responses.text(200, file.body(watcher.site_store.store), cache_control=host.cache_control(file))

        catalog = policy.published
        if policy.is_live and host.serves_sitemaps and policy.could_publish(path):
            catalog = await self._live[watcher].catalog(policy) or catalog
            # Waiting for the sources does not count as waiting for the store.
            request = request._replace(deadline=time.monotonic() + STORE_SECONDS)
        elif policy.is_live:
            catalog = None
        now = int(time.time())
        file = host.sitemap_file(catalog, path, now) if catalog else None
        if catalog and file and host.serves_sitemaps:
            return await self._sitemap(policy, host, catalog, file, request, now)
        if file is None and not policy.could_publish(path):
            return NOT_FOUND
        if not host.serves_sitemaps:
            return GONE
        is_built = catalog is not None and (host.origin is None or host.origin in catalog.files)
        return NOT_FOUND if is_built else UNAVAILABLE

    async def _answer_again(self, watcher: Watcher, policy: Policy, request: Request) -> Response | None:
        """Answer from the newest publication, whose index another worker may have served. None if it is no newer."""
        if not policy.could_publish(policy.encoded(request.path)):
            return None
        try:
            is_current = await asyncio.wait_for(watcher.look_again(), request.deadline - time.monotonic())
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
        changed_at = max(file.changed_at, policy.saved.delivery_changed_at)
        # For a time in the future, stand in one that is earlier than any change that this worker has yet to see.
        last_modified = changed_at if changed_at <= now else max(catalog.made_at, policy.made_at)
        accepted = request.headers.get(b"accept-encoding", b"")[:200]
        variant = responses.variant_of(file.digest, last_modified, host.sitemap_cache_control, accepted, now)
        if variant.is_held_by(request.headers, changed_at, now):
            return variant.not_modified
        content = self.cache.at_hand(file)
        if content is None and request.method == "HEAD":
            return variant.without_content(file.size)
        if content is None:
            content = await self.cache.read(catalog.store, file, request.deadline - time.monotonic())
        return UNAVAILABLE if content is None else variant.with_content(content, file.size)
