"""The ASGI app. It only reads, and only a file that the manifest names."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from sitemap_pipeline.config.loading import site_files
from sitemap_pipeline.publication.site_store import SiteStore, open_sites
from sitemap_pipeline.serving import responses
from sitemap_pipeline.serving.cache import DEFAULT_BYTES, ChunkCache
from sitemap_pipeline.serving.live import Live
from sitemap_pipeline.serving.policy import Host, Policy
from sitemap_pipeline.serving.responses import NOT_FOUND, UNAVAILABLE, Response, Send
from sitemap_pipeline.serving.watcher import Watcher

Request = dict[bytes, bytes]


def create_app() -> "App":
    """For any ASGI server: the sites in SITEMAP_SITE, or the sitemap.yaml in the current folder."""
    return App(open_sites(site_files()))


class App:
    def __init__(self, sites: Sequence[SiteStore], *, cache_bytes: int = DEFAULT_BYTES) -> None:
        self.cache = ChunkCache(cache_bytes)
        self._watchers = [Watcher(home) for home in sites]
        self._fresh_until = -1.0
        self._live = {watcher: Live(watcher.home) for watcher in self._watchers}

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Send) -> None:
        if scope["type"] == "http":
            response = await self._answer(scope["method"], scope["path"], dict(scope["headers"]))
            await response.send(send, with_body=scope["method"] != "HEAD")

    async def _answer(self, method: str, path: str, request: Request) -> Response:
        if method not in ("GET", "HEAD"):
            return responses.NOT_ALLOWED
        if path == "/healthz":
            return responses.OK
        if time.monotonic() > self._fresh_until:
            await asyncio.gather(*(each.refresh() for each in self._watchers if time.monotonic() > each.fresh_until))
            self._fresh_until = min(each.fresh_until for each in self._watchers)
        if path == "/readyz":
            return responses.OK if all(watcher.policy for watcher in self._watchers) else UNAVAILABLE
        header = request.get(b"host", b"")[:300].decode("latin-1")
        watcher = self._watcher_for(header)
        if watcher is None or (policy := watcher.policy) is None:
            return UNAVAILABLE
        host = policy.own_host(header) or policy.other_host(header)
        if host.redirect_to and (path == "/robots.txt" or policy.could_publish(path)):
            return responses.text(301, b"Moved\n", (b"location", f"{host.redirect_to}{path}".encode()))
        if file := host.text_files.get(path):
            return responses.text(200, file.body(watcher.home.store))
        if path.endswith(".xml") and not host.redirect_to:
            return await self._sitemap(watcher, header, policy, host, path, request)
        return NOT_FOUND

    def _watcher_for(self, header: str) -> Watcher | None:
        """The site that has this host, else the first. While a site's hosts are unknown, it could be that one's."""
        if len(self._watchers) == 1:
            return self._watchers[0]
        for watcher in self._watchers:
            if watcher.policy and watcher.policy.own_host(header):
                return watcher
        return self._watchers[0] if all(watcher.policy for watcher in self._watchers) else None

    async def _sitemap(
        self, watcher: Watcher, header: str, policy: Policy, host: Host, path: str, request: Request
    ) -> Response:
        response = await self._file(watcher, policy, host, path, request)
        if response.status in (404, 503) and not policy.is_live and policy.could_publish(path):
            if not await watcher.look_again():
                return UNAVAILABLE
            if watcher.policy and watcher.policy is not policy:
                return await self._file(
                    watcher,
                    watcher.policy,
                    watcher.policy.own_host(header) or watcher.policy.other_host(header),
                    path,
                    request,
                )
        return response

    async def _file(self, watcher: Watcher, policy: Policy, host: Host, path: str, request: Request) -> Response:
        if not host.serves_sitemaps:
            return responses.GONE
        catalog = policy.published
        if policy.is_live:
            if not policy.could_publish(path):
                return NOT_FOUND
            catalog = await self._live[watcher].catalog(policy) or catalog
        if catalog is None or (host.origin and host.origin not in catalog.files):
            return UNAVAILABLE
        now = int(time.time())
        if (file := host.sitemap_file(catalog, path, now)) is None:
            return NOT_FOUND
        changed_at = max(file.changed_at, policy.saved.delivery_changed_at)
        variant = responses.variant_of(file.digest, changed_at, request.get(b"accept-encoding", b"")[:200], now)
        if variant.is_held_by(request):
            return variant.not_modified
        data = await self.cache.get(catalog.store, file)
        return UNAVAILABLE if data is None else variant.with_content(data, file.size)
