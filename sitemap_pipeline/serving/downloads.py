"""This module limits how many large files a worker sends at once, and with that the memory that slow clients hold."""

from collections.abc import Iterator
from weakref import WeakSet

MOST_OPEN_DOWNLOADS = 256


class Download:
    """The body of one answer, which is sent piece by piece. Whoever sends it calls `close` at the end."""

    def __init__(self, pieces: Iterator[bytes], open_downloads: "WeakSet[Download]") -> None:
        self.pieces = pieces
        self._open_downloads = open_downloads

    def close(self) -> None:
        self._open_downloads.discard(self)


class Downloads:
    """The downloads that are open in one worker.

    A download that stalls keeps its place until its client goes away. The web server would hold on to its pieces even
    if we gave it up, so making room for another would only let the memory grow.
    """

    def __init__(self) -> None:
        # The set is weak, so that an answer which is never sent gives its place back too.
        self._open: WeakSet[Download] = WeakSet()

    def open(self, pieces: Iterator[bytes]) -> Download | None:
        """Count a body as an open download. Return None if too many are open already."""
        if len(self._open) >= MOST_OPEN_DOWNLOADS:
            return None
        download = Download(pieces, self._open)
        self._open.add(download)
        return download
