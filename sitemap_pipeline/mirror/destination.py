"""A destination is a folder or a bucket that a web server or a CDN serves. Any of its methods may raise StoreError.

The `export` command and the `publish_to` setting copy the published files to one. Such a copying run is a mirror.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from sitemap_pipeline.store.base import Stored


class Headers(NamedTuple):
    """What a client is told of a file. A bucket keeps the first two, and a folder keeps the time."""

    content_type: str
    cache_control: str
    changed_at: float


class Destination(ABC):
    """Files by name, such as `example.de/sitemap.xml`. A file's version changes when it gets other bytes."""

    keeps_cache_control: bool
    """Whether a file has its own Cache-Control here, and so must be written again when that changes."""

    def is_local_file(self, name: str, path: Path) -> bool:
        """Tell whether a name here is that file on this machine. In a bucket it never is.

        The user's own `robots.file` may lie in the destination folder, and a mirror must not overwrite it.
        """
        return False

    @abstractmethod
    def probe(self) -> None:
        """Raise StoreError unless this place honours the `expected` version of a write."""

    @abstractmethod
    def versions(self, folder: str) -> dict[str, str]:
        """Return the version of each file directly in a folder, by name. The folder is "" or ends with a slash."""

    @abstractmethod
    def version(self, name: str) -> str | None:
        """Return the version of one file, or None if it does not exist."""

    @abstractmethod
    def read(self, name: str) -> Stored | None:
        """Return a file's bytes and version, or None if it does not exist."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Open a block for one `write` or `delete`. Where the place has locks, no other mirror writes during it."""

    @abstractmethod
    def write(self, name: str, data: bytes, headers: Headers, *, expected: str | None) -> str:
        """Write a whole file and return its version. Raise Conflict unless it is at `expected` (None: absent)."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete a file. One that does not exist is no error."""
