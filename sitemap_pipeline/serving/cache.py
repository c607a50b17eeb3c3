"""Chunks in memory, up to a byte limit that no client can make it pass."""

import asyncio
import logging
import weakref
from concurrent.futures import ThreadPoolExecutor

from cachetools import LRUCache, TTLCache

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.serving.files import PublicFile
from sitemap_pipeline.serving.gzip_bytes import GzipBytes
from sitemap_pipeline.store import Store

DEFAULT_BYTES = 256 << 20
READS_AT_ONCE = 4
LONGEST_QUEUE_SECONDS = 10.0

log = logging.getLogger(__name__)


class ChunkCache:
    """The chunks that were asked for last. One that must make room while a client still reads it moves to disk."""

    def __init__(self, limit: int = DEFAULT_BYTES) -> None:
        self.kept: LRUCache[str, GzipBytes] = LRUCache(limit, getsizeof=len)
        self._in_use: weakref.WeakValueDictionary[str, GzipBytes] = weakref.WeakValueDictionary()
        self._failed: TTLCache[str, bool] = TTLCache(1024, ttl=1)
        self._reading: dict[str, asyncio.Task[GzipBytes | None]] = {}
        # Each store has its own readers, so that one that hangs holds up no other site.
        self._readers: dict[Store, tuple[asyncio.Semaphore, ThreadPoolExecutor]] = {}

    def at_hand(self, file: PublicFile) -> GzipBytes | None:
        """The file's bytes, if they can be had without the store."""
        if isinstance(file.content, bytes):
            return GzipBytes(file.content)
        try:
            return self.kept[file.digest]
        except KeyError:
            found = self._in_use.get(file.digest)
            return None if found is None or found.is_lost else found

    async def read(self, store: Store, file: PublicFile, seconds: float) -> GzipBytes | None:
        """Read a chunk, once for all who ask meanwhile. The result is None unless it comes intact and in time."""
        if file.content in self._failed:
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
                found = await loop.run_in_executor(threads, _load, store, file)
                for displaced in self._keep(file.digest, found):
                    await loop.run_in_executor(threads, displaced.leave_memory)
                return None if found.is_lost else found
        except StoreError as error:
            log.warning("%s", error)
            self._failed[str(file.content)] = True
            return None
        finally:
            del self._reading[file.digest]

    def _keep(self, digest: str, found: GzipBytes) -> list[GzipBytes]:
        """Make room for these bytes, and return those that have no room in memory but are still in use."""
        self._in_use[digest] = found
        if found.length > self.kept.maxsize:
            return [found]
        dropped = []
        while self.kept.currsize + found.length > self.kept.maxsize:
            dropped.append(self.kept.popitem()[0])
        self.kept[digest] = found
        return [each for each in map(self._in_use.get, dropped) if each is not None]


def _load(store: Store, file: PublicFile) -> GzipBytes:
    return GzipBytes(file.gzip_bytes(store))
