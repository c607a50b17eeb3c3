"""This module keeps Ctrl-C from interrupting a call to Dagster's storage."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Hold back Ctrl-C until the block ends. SQLAlchemy's clean-up would print it as a traceback, or lose it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            signal.raise_signal(signal.SIGINT)
