"""Chunks in memory, up to a byte limit. Many requests for one cold chunk cause one read."""

import asyncio
import logging

from cachetools import LRUCache, TTLCache

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.serving.files import PublicFile
from sitemap_pipeline.store import Store

DEFAULT_BYTES = 256 << 20

log = logging.getLogger(__name__)


class ChunkCache:
    def __init__(self, limit: int = DEFAULT_BYTES) -> None:
        self.kept: LRUCache[str, bytes] = LRUCache(limit, getsizeof=len)
        self._failed: TTLCache[str, bool] = TTLCache(1024, ttl=1)
        self._reading: dict[str, asyncio.Task[bytes | None]] = {}

    async def get(self, store: Store, file: PublicFile) -> bytes | None:
        """The gzip bytes, checked against their digest; None if the store cannot give them."""
        if isinstance(file.content, bytes):
            return file.content
        if (data := self.kept.get(file.digest)) is not None or file.content in self._failed:
            return data
        if file.digest not in self._reading:
            self._reading[file.digest] = asyncio.create_task(self._read(store, file.content, file.digest))
        return await asyncio.shield(self._reading[file.digest])

    async def _read(self, store: Store, key: str, digest: str) -> bytes | None:
        try:
            data = await asyncio.to_thread(load, store, key)
        except StoreError as error:
            log.warning("%s", error)
            self._failed[key] = True
            return None
        finally:
            del self._reading[digest]
        if len(data) <= self.kept.maxsize:
            self.kept[digest] = data
        return data
