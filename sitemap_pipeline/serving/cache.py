"""This module keeps chunks in memory, up to a byte limit that no client can make it pass."""

import asyncio
import logging
import weakref
from concurrent.futures import ThreadPoolExecutor

from cachetools import LRUCache, TTLCache

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.serving.files import PublicFile
from sitemap_pipeline.serving.gzip_bytes import GzipBytes
from sitemap_pipeline.store import Store

READS_AT_ONCE = 4
# A read that waited this long for its turn is dropped, since the request that asked for it has given up.
LONGEST_QUEUE_SECONDS = 10.0

log = logging.getLogger(__name__)


class ChunkCache:
    """The chunks that were asked for last, by digest. A request tries `get` first, and then `read`.

    A chunk that must make room while a client is still being sent it moves to a temporary file.
    """

    def __init__(self, limit_bytes: int) -> None:
        self.in_memory: LRUCache[str, GzipBytes] = LRUCache(limit_bytes, getsizeof=len)
        self._in_use: weakref.WeakValueDictionary[str, GzipBytes] = weakref.WeakValueDictionary()
        """Every chunk that `in_memory` or a download holds. A chunk drops out by itself once neither does."""
        self._failed: TTLCache[str, bool] = TTLCache(1024, ttl=1)
        """The object keys that could not be read in the last second. They are not tried again so soon."""
        self._reading: dict[str, asyncio.Task[GzipBytes | None]] = {}
        self._readers: dict[Store, tuple[asyncio.Semaphore, ThreadPoolExecutor]] = {}
        """Each store has threads of its own, so that one that hangs holds up no other site."""

    def get(self, file: PublicFile) -> GzipBytes | None:
        """Return the file's bytes, if they can be had without the store."""
        if file.in_memory is not None:
            return GzipBytes(file.in_memory)
        try:
            return self.in_memory[file.digest]
        except KeyError:
            content = self._in_use.get(file.digest)
            return None if content is None or content.is_lost else content

    async def read(self, store: Store, file: PublicFile, seconds: float) -> GzipBytes | None:
        """Read a chunk, once for all who ask meanwhile. The result is None unless it comes intact and in time."""
        if file.object_key in self._failed:
            return None
        if file.digest not in self._reading:
            self._reading[file.digest] = asyncio.create_task(self._read_in_turn(store, file))
        reading = self._reading[file.digest]
        await asyncio.wait([reading], timeout=seconds)
        return reading.result() if reading.done() else None

    async def _read_in_turn(self, store: Store, file: PublicFile) -> GzipBytes | None:
        if store not in self._readers:
            self._readers[store] = asyncio.Semaphore(READS_AT_ONCE), ThreadPoolExecutor(READS_AT_ONCE)
        turns, threads = self._readers[store]
        loop = asyncio.get_running_loop()
        queued_at = loop.time()
        try:
            async with turns:
                if loop.time() > queued_at + LONGEST_QUEUE_SECONDS:
                    return None
                content = await loop.run_in_executor(threads, _load, store, file)
                for displaced in self._keep(file.digest, content):
                    await loop.run_in_executor(threads, displaced.leave_memory)
                return None if content.is_lost else content
        except StoreError as error:
            log.warning("%s", error)
            self._failed[file.object_key] = True
            return None
        finally:
            del self._reading[file.digest]

    def _keep(self, digest: str, content: GzipBytes) -> list[GzipBytes]:
        """Make room for these bytes, and return those that have no room in memory but are still in use."""
        self._in_use[digest] = content
        if content.length > self.in_memory.maxsize:
            return [content]
        dropped_digests = []
        while self.in_memory.currsize + content.length > self.in_memory.maxsize:
            dropped_digests.append(self.in_memory.popitem()[0])
        self.in_memory[digest] = content
        return [each for each in map(self._in_use.get, dropped_digests) if each is not None]


def _load(store: Store, file: PublicFile) -> GzipBytes:
    return GzipBytes(file.gzip_bytes(store))
