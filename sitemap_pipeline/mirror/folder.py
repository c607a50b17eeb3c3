"""This destination is a local folder, such as a web server's root."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from sitemap_pipeline.errors import Conflict, StoreError
from sitemap_pipeline.mirror.destination import Destination, Headers
from sitemap_pipeline.store.base import Stored
from sitemap_pipeline.store.disk import make_folder, write_file

_LOCK = ".sitemap-lock"
_PARTIAL = ".sitemap-partial"
_LOCK_SECONDS = 120
# A file's date may be this far ahead after a burst of changes. Beyond that, a clock was wrong.
_BURST_SECONDS = 600


class FolderDestination(Destination):
    """Files in a folder. A version is a file's date and size, which `chown` and `rsync -a` keep.

    Each write here moves the date on, so that new bytes of the same size get a new version too.
    """

    keeps_cache_control = False

    def __init__(self, root: Path) -> None:
        self._root = root
        self._thread_lock = threading.Lock()

    def __str__(self) -> str:
        return str(self._root)

    def is_local_file(self, name: str, path: Path) -> bool:
        return os.path.realpath(self._root / name) == os.path.realpath(path)

    def probe(self) -> None:
        """A folder needs no test: `write` compares the version itself, under the lock."""

    def versions(self, folder: str) -> dict[str, str]:
        with self._reporting("listed"), suppress(FileNotFoundError):
            names = [folder + path.name for path in (self._root / folder).iterdir()]
            return {name: version for name in names if (version := self.version(name))}
        return {}

    def version(self, name: str) -> str | None:
        with self._reporting("read"), suppress(FileNotFoundError):
            return _version_of((self._root / name).lstat())
        return None

    def read(self, name: str) -> Stored | None:
        with self._reporting("read"), suppress(FileNotFoundError), (self._root / name).open("rb") as file:
            return Stored(file.read(), _version_of(os.fstat(file.fileno())))
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._reporting("written"), self._thread_lock:
            make_folder(self._root)
            with FileLock(self._root / _LOCK, timeout=_LOCK_SECONDS):
                yield

    def write(self, name: str, data: bytes, headers: Headers, *, expected: str | None) -> str:
        if self.version(name) != expected:
            raise Conflict(f"A file in {self} was changed by someone else.")
        path = self._root / name
        # Beside the file, because a host's folder may be a link to another disk.
        temporary = path.with_name(_PARTIAL)
        with self._reporting("written"):
            temporary.unlink(missing_ok=True)
            write_file(path, data, temporary=temporary, modified=_next_date(path, headers.changed_at))
            return _version_of(path.lstat())

    def delete(self, name: str) -> None:
        with self._reporting("cleaned"):
            (self._root / name).unlink(missing_ok=True)

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        """Turn an OSError into a StoreError that says what could not be done."""
        try:
            yield
        except OSError as error:
            raise StoreError(f"The folder {self} could not be {verb}: {error.strerror or error}.") from None


def _version_of(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}-{status.st_size}"


def _next_date(path: Path, changed_at: float) -> int:
    """Choose the date for new bytes. A web server makes Last-Modified and ETag from it, so it must pass the old one."""
    now = time.time()
    date = int(min(changed_at, now))
    with suppress(FileNotFoundError):
        old_date = int(path.lstat().st_mtime)
        if old_date < now + _BURST_SECONDS:
            return max(date, old_date + 1)
    return date
