"""Keeps a store in memory for as long as its process lasts, for live mode and previews."""

import threading
import time
from collections.abc import Iterator, Sequence
from uuid import uuid4

from sitemap_pipeline.errors import Conflict
from sitemap_pipeline.store.base import Listed, Store, Stored


class MemoryStore(Store):
    """Each key is an entry of a dictionary, with the time of its last write."""

    def __init__(self) -> None:
        self._objects: dict[str, tuple[Stored, float]] = {}
        self._lock = threading.RLock()

    def __str__(self) -> str:
        return "in memory"

    def get(self, key: str) -> Stored | None:
        found = self._objects.get(key)
        return found[0] if found else None

    def put(self, key: str, data: bytes) -> None:
        with self._lock:
            self._objects[key] = Stored(data, uuid4().hex), time.time()

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        with self._lock:
            found = self.get(key)
            if (found.version if found else None) != expected:
                raise Conflict(f"{key} was changed by someone else.")
            self.put(key, data)

    def list(self, folder: str) -> Iterator[Listed]:
        with self._lock:
            objects = self._objects.copy()
        for key, (stored, modified) in objects.items():
            if key.startswith(folder):
                yield Listed(key, modified, len(stored.data), stored.version)

    def delete(self, keys: Sequence[str]) -> None:
        with self._lock:
            for key in keys:
                self._objects.pop(key, None)
