"""A cache that keeps the first values that fit, and drops none for a later one.

A run goes over the same objects several times, in the same order. If they do not all fit, a cache that dropped the
oldest would never have the one that is wanted next.
"""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class BoundedCache(Generic[T]):
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._values: dict[str, T] = {}
        self._bytes = 0

    def get(self, key: str) -> T | None:
        return self._values.get(key)

    def offer(self, key: str, value: T, size: int) -> None:
        with self._lock:
            if key not in self._values and self._bytes + size <= self._most_bytes:
                self._values[key] = value
                self._bytes += size

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
            self._bytes = 0
