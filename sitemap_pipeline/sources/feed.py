"""Runs a source's reader on a thread of its own, so that reading overlaps other work and can be cancelled.

A reader is a function that is given a `Feed`, and emits frames of raw rows to it. `batches` runs one:

    def read(feed: Feed) -> None:
        feed.emit(pl.DataFrame({"path": ["/a", "/b"]}))

    for rows in batches(read, timeout=60, waiting=lambda: None):
        ...
"""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import Empty, Full, Queue

import polars as pl

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.binary import BinaryColumns

BATCH_ROWS = 100_000
BATCH_BYTES = 8 << 20

_NOTHING_YET = object()


class Stopped(Exception):
    """This is raised inside a reader when nobody wants the rest of its rows."""


class Feed:
    """A Feed is the short queue between a reader and `batches`. A reader calls `emit`, and may call `on_stop`."""

    def __init__(self) -> None:
        self.interrupt: Callable[[], object] = lambda: None
        self.queue: Queue[pl.DataFrame | BaseException | None] = Queue(maxsize=2)
        self.stopped = threading.Event()
        self.binary_columns = BinaryColumns()

    def on_stop(self, interrupt: Callable[[], object]) -> None:
        """Say what stops the reader's query from another thread. Call this before the query starts."""
        self.interrupt = interrupt
        if self.stopped.is_set():
            raise Stopped

    def emit(self, rows: pl.DataFrame) -> None:
        """Hand over some rows, with their binary columns as text."""
        self.put(self.binary_columns.as_text(rows))

    def put(self, item: pl.DataFrame | BaseException | None) -> None:
        """Queue rows, an error, or None for the end. This waits while the queue is full."""
        while not self.stopped.is_set():
            with suppress(Full):
                return self.queue.put(item, timeout=0.1)
        raise Stopped


Reader = Callable[[Feed], None]


def batches(read: Reader, *, timeout: float, waiting: Callable[[], None]) -> Generator[pl.DataFrame, None, None]:
    """Run a reader and give its rows, or raise what it raised.

    `timeout` limits the seconds spent waiting for rows, and the caller's own work does not count. `waiting` is called a
    few times a second while no rows come, and what it raises stops the read.
    """
    feed = Feed()
    reading = threading.Thread(target=_run, args=(read, feed), name="sitemap-reader", daemon=True)
    reading.start()
    waited, finished = 0.0, False
    try:
        while not finished:
            began = time.monotonic()
            try:
                item: object = feed.queue.get(timeout=0.2)
            except Empty:
                waiting()
                item = _NOTHING_YET
            waited += time.monotonic() - began
            if waited > timeout:
                raise SourceError(f"it took over {timeout:g} seconds. Speed it up, or raise its timeout.")
            if isinstance(item, pl.DataFrame):
                yield item
            elif item is not _NOTHING_YET:
                finished = True
                if isinstance(item, BaseException):
                    raise item
    finally:
        feed.stopped.set()
        if not finished:
            with suppress(Exception):  # the connection may be gone already
                feed.interrupt()
        reading.join(timeout=2)


def _run(read: Reader, feed: Feed) -> None:
    """Run the reader, and then queue its error, or None for a good end."""
    with suppress(Stopped):
        try:
            read(feed)
        except BaseException as error:  # a function that calls exit() must not look like a finished source
            feed.put(error if isinstance(error, Exception) else SourceError(f"it stopped with {error!r}."))
        else:
            feed.put(None)
