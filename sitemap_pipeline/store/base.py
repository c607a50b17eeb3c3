"""The contract that every store keeps. Any method may raise StoreError."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4

from sitemap_pipeline.errors import Conflict, StoreError
from sitemap_pipeline.parallel import CPU_THREADS


class Stored(NamedTuple):
    data: bytes
    version: str


class Listed(NamedTuple):
    """What a listing tells of one object, with no download.

    `version` changes when the object gets other bytes. Compare it with another listing's, never with `Stored.version`.
    """

    key: str
    modified: float
    size: int
    version: str


class Store(ABC):
    threads = CPU_THREADS
    """How many threads keep the processors busy, given the time spent waiting for this store."""

    @abstractmethod
    def get(self, key: str) -> Stored | None:
        """None only when the key is known not to exist."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None:
        """Readers see the old bytes or the new, never a part."""

    @abstractmethod
    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        """Write only if the key is at the expected version (None: absent), else raise Conflict.

        S3 servers differ on a key that was deleted after its version was read, so nothing may rest on that.
        """

    @abstractmethod
    def list(self, folder: str) -> Iterator[Listed]:
        """Every key below a folder such as `chunks/`."""

    @abstractmethod
    def delete(self, keys: Sequence[str]) -> None:
        """A key that does not exist is no error."""

    def probe(self) -> None:
        """Refuse a store that takes conditional writes but ignores the condition."""
        key = f"probes/{uuid4().hex}"
        self.put(key, b"probe")
        try:
            for expected in (None, '"0123456789abcdef0123456789abcdef"'):
                with suppress(Conflict):
                    self.swap(key, b"overwritten", expected=expected)
                    raise StoreError(
                        f"The store {self} ignores conditional writes, so two runs could overwrite each other. "
                        "Use a folder, Amazon S3, MinIO or another store that honours If-Match and If-None-Match."
                    )
        finally:
            self.delete([key])
