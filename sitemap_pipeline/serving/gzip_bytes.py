"""This module holds the bytes of a file that is being sent, in memory or, once memory is short, on disk."""

import logging
import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

log = logging.getLogger(__name__)


class BytesLost(Exception):
    """The bytes had to leave memory, and the disk would not take them."""


class GzipBytes:
    """A file's gzip bytes, shared by all who are being sent them. They can move to disk meanwhile."""

    def __init__(self, data: bytes) -> None:
        self.length = len(data)
        self.in_memory: bytes | None = data
        self._on_disk: IO[bytes] | None = None

    def __len__(self) -> int:
        return self.length

    def pieces(self, size: int) -> Iterator[bytes]:
        """Yield the bytes in pieces, each from wherever they are by then. Raise BytesLost if they are nowhere."""
        for start in range(0, self.length, size):
            yield self._piece(start, size)

    def leave_memory(self) -> None:
        """Move to a temporary file, which is deleted with this object. The memory is freed even if that fails."""
        try:
            file = TemporaryFile(prefix="sitemap-")  # noqa: SIM115
            weakref.finalize(self, file.close)
            file.write(self.in_memory or b"")
            file.flush()
            self._on_disk = file
        except OSError as error:
            log.warning("Slow downloads are cut off, since the temporary folder cannot be written: %s.", error.strerror)
        finally:
            self.in_memory = None

    def _piece(self, start: int, size: int) -> bytes:
        if (data := self.in_memory) is not None:
            return data[start : start + size]
        if self._on_disk is None:
            raise BytesLost
        self._on_disk.seek(start)
        return self._on_disk.read(size)

    @property
    def is_lost(self) -> bool:
        return self.in_memory is None and self._on_disk is None
