"""Keeps a store in a local folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from sitemap_pipeline.errors import Conflict, StoreError
from sitemap_pipeline.store.base import Listed, Store, Stored
from sitemap_pipeline.store.disk import make_folder, write_file

# A version holds a hash of only this many bytes. Only small records are swapped, and more would slow every read.
_SWAPPABLE_BYTES = 64 << 10
# These hold only what crawlers get anyway. Any other file, such as the settings with their IndexNow key, is closed to
# users outside its group.
_PUBLIC_PREFIXES = ("pointer.json", "manifests/", "timelines/", "chunks/")


class FolderStore(Store):
    """Each key is a file below `root`. Swaps take turns through a file lock."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def get(self, key: str) -> Stored | None:
        with self._reporting("read"), suppress(FileNotFoundError), (self.root / key).open("rb") as file:
            data, status = file.read(), os.fstat(file.fileno())
            stamp = f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
            return Stored(data, f"{stamp}-{sha256(data[:_SWAPPABLE_BYTES]).hexdigest()}")
        return None

    def put(self, key: str, data: bytes) -> None:
        mode = 0o666 if key.startswith(_PUBLIC_PREFIXES) else 0o660
        with self._reporting("written"):
            write_file(self.root / key, data, temporary=self.root / "partial" / uuid4().hex, mode=mode)

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        from filelock import FileLock  # the server never writes

        with self._reporting("written"):
            make_folder(self.root)
            with FileLock(self.root / ".swap.lock", timeout=30):
                found = self.get(key)
                if (found.version if found else None) != expected:
                    raise Conflict(f"{key} was changed by someone else.")
                self.put(key, data)

    def list(self, folder: str) -> Iterator[Listed]:
        with self._reporting("listed"):
            yield from _list_files(self.root / folder, folder)

    def delete(self, keys: Sequence[str]) -> None:
        with self._reporting("cleaned"):
            for key in keys:
                (self.root / key).unlink(missing_ok=True)

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        """Turn an OSError into a StoreError that says "could not be" and then this verb."""
        try:
            yield
        except OSError as error:
            message = f"The store {self} could not be {verb}: {error.strerror or error}."
            if isinstance(error, PermissionError):
                message += " Run as its owner. The public app may also run as a member of its files' group."
            raise StoreError(message) from None


def _list_files(path: Path, key_prefix: str) -> Iterator[Listed]:
    """List every file below a path. A folder or a file that is deleted meanwhile is left out."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _list_files(path / entry.name, f"{key_prefix}{entry.name}/")
                continue
            with suppress(FileNotFoundError):
                status = entry.stat()
                # The change time also moves when a tool rewrites a file in place and puts its old date back.
                version = f"{status.st_ino}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_size}"
                yield Listed(key_prefix + entry.name, status.st_mtime, status.st_size, version)
