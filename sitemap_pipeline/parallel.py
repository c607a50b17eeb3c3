"""Runs work on several threads. That helps where it releases the GIL: Polars, lxml, gzip, hashing and the store."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Each thread may hold a whole chunk, so the cap also bounds memory.
CPU_THREADS = min(os.cpu_count() or 1, 8)
IO_THREADS = 8


def in_parallel(work: Callable[[T], R], items: Iterable[T], *, threads: int = CPU_THREADS) -> Iterator[R]:
    """Give `work(item)` for each item, in order, as `map` does.

    Unlike `Executor.map`, this takes only a few items more than the caller has had results, so memory stays bounded.
    """
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
