"""Rows are read on a thread of their own. Reading then overlaps normalising, and a wait can be cancelled."""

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


class Stopped(Exception):
    """Nobody wants the rest of the rows."""


class Feed:
    """What a reader writes to."""

    def __init__(self) -> None:
        self.interrupt: Callable[[], object] = lambda: None
        """A reader sets this to what stops its query from another thread."""
        self.queue: Queue[pl.DataFrame | BaseException | None] = Queue(maxsize=2)
        self.stopped = threading.Event()
        self.binary_columns = BinaryColumns()

    def emit(self, rows: pl.DataFrame) -> None:
        self.put(self.binary_columns.as_text(rows))

    def put(self, item: pl.DataFrame | BaseException | None) -> None:
        """Queue rows, an error, or None for the end. This waits while the queue is full."""
        while not self.stopped.is_set():
            with suppress(Full):
                return self.queue.put(item, timeout=0.1)
        raise Stopped


Reader = Callable[[Feed], None]


def batches(read: Reader, *, timeout: float, waiting: Callable[[], None]) -> Generator[pl.DataFrame, None, None]:
    """A reader's rows. `waiting` is called a few times a second while none come, and what it raises stops the read."""
    feed = Feed()
    reading = threading.Thread(target=_run, args=(read, feed), name="sitemap-reader", daemon=True)
    reading.start()
    waited, finished = 0.0, False
    try:
        while not finished:
            began = time.monotonic()
            try:
                item = feed.queue.get(timeout=0.2)
            except Empty:
                waiting()
                continue
            finally:
                waited += time.monotonic() - began
                if waited > timeout:
                    raise SourceError(f"it took over {timeout:g} seconds. Speed it up, or raise its timeout.")
            finished = not isinstance(item, pl.DataFrame)
            if isinstance(item, BaseException):
                raise item
            if item is not None:
                yield item
    finally:
        feed.stopped.set()
        if not finished:
            with suppress(Exception):  # the connection may be gone already
                feed.interrupt()
        reading.join(timeout=2)


def _run(read: Reader, feed: Feed) -> None:
    with suppress(Stopped):
        try:
            read(feed)
        except BaseException as error:  # a function that calls exit() must not look like a finished source
            feed.put(error if isinstance(error, Exception) else SourceError(f"it stopped with {error!r}."))
        else:
            feed.put(None)
