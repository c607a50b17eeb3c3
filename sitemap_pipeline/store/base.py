"""`Store` is the contract that every store keeps. Any method may raise StoreError."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import uuid4

from sitemap_pipeline.errors import Conflict, StoreError
from sitemap_pipeline.parallel import CPU_THREADS

# It has the form of an ETag, and no object has it.
_WRONG_VERSION = '"0123456789abcdef0123456789abcdef"'


class Stored(NamedTuple):
    """This holds an object's bytes, and the version that a swap of it must expect."""

    data: bytes
    version: str


class Listed(NamedTuple):
    """This is what a listing tells of one object, with no download.

    `version` changes when the object gets other bytes. Compare it with another listing's, never with `Stored.version`.
    """

    key: str
    modified: float
    """The Unix time of the last write."""
    size: int
    version: str


class Store(ABC):
    """A store keeps objects, which are bytes, by key. An object's key is a path such as `chunks/0-ab12`."""

    threads = CPU_THREADS
    """How many threads keep the processors busy, given the time spent waiting for this store."""

    @abstractmethod
    def get(self, key: str) -> Stored | None:
        """Read an object. The result is None only when the key is known not to exist."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None:
        """Write an object. Readers see the old bytes or the new, never a part."""

    @abstractmethod
    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        """Write only if the key is at the expected version (None: absent), else raise Conflict.

        A write whose answer was lost conflicts with its own retry, so after a Conflict the bytes may be these.
        S3 servers differ on a key that was deleted after its version was read, so nothing may rest on that.
        """

    @abstractmethod
    def list(self, folder: str) -> Iterator[Listed]:
        """List every key below a folder such as `chunks/`."""

    @abstractmethod
    def delete(self, keys: Sequence[str]) -> None:
        """Delete objects. A key that does not exist is no error."""

    def impatient(self) -> "Store":
        """Give the same store for a caller that someone waits for. It gives up on a hung request within seconds."""
        return self

    def probe(self) -> None:
        """Refuse a store unless a swap with the right version succeeds there, and one with a wrong version fails."""
        key = f"probes/{uuid4().hex}"
        self.put(key, b"probe")
        try:
            written = self.get(key)
            if written is None or not self._swaps(key, written.version):
                raise self._unfit("turns down conditional writes that are right, so nothing could be published")
            if self._swaps(key, None) or self._swaps(key, _WRONG_VERSION):
                raise self._unfit("ignores conditional writes, so two runs could overwrite each other")
        finally:
            self.delete([key])

    def _swaps(self, key: str, expected: str | None) -> bool:
        """Try a swap, and tell whether it was written. After a Conflict, only the stored bytes can tell."""
        data = uuid4().bytes
        try:
            self.swap(key, data, expected=expected)
        except Conflict:
            found = self.get(key)
            return found is not None and found.data == data
        return True

    def _unfit(self, reason: str) -> StoreError:
        return StoreError(
            f"The server of {self} {reason}. "
            "Use a folder, Amazon S3, MinIO or another server that honours If-Match and If-None-Match."
        )
