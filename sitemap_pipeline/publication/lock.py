"""The run lock allows one generation of a site at a time. It only saves work: the pointer keeps publications right.

The lock is a lease in the site's store, which its holder renews every few seconds. It is free once it is released,
once it has not been renewed for a while, or once the holder's process is seen to be gone.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from sitemap_pipeline.errors import RunActive, SitemapError
from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.store import Store

LEASE_SECONDS = 30
STEPWISE_LEASE_SECONDS = 300
RENEW_SECONDS = 5


class Lease(Record):
    """Says which run holds the lock, and how to tell whether that run is still alive."""

    run_id: str = ""
    machine: str = ""
    pid: int = 0
    """The process that lives as long as the run does. It is 0 if that process is not on `machine`."""
    renewed_at: float = 0
    released: bool = True
    stepwise: bool = False
    """Whether each step of the run has a process of its own. Nothing renews such a lease between two steps."""


class RunLock:
    """One site's lock. A run in one process uses `held`, and a step in a process of its own uses `renewed`."""

    def __init__(self, store: Store, *, clock: Callable[[], float] = time.time) -> None:
        self._cell = Cell(store, "work/lock.json", Lease())
        self._clock = clock

    def lease(self) -> Lease:
        return self._cell.read()

    def holder(self) -> str | None:
        """Return the id of the run that holds the lock, or None if the lock is free."""
        lease = self.lease()
        return lease.run_id if self.is_live(lease) else None

    def is_live(self, lease: Lease) -> bool:
        return not lease.released and not self._has_run_out(lease) and not _has_lost_its_process(lease)

    def is_abandoned(self, lease: Lease) -> bool:
        """Tell whether the run died holding the lock. A stepwise lease that ran out proves nothing: a step may wait."""
        if lease.released:
            return False
        return _has_lost_its_process(lease) or (self._has_run_out(lease) and not lease.stepwise)

    def take(self, run_id: str, *, run_pid: int | None = None) -> None:
        """Take the lock or renew it. Raises RunActive if another run holds it.

        Only a step in a process of its own gives `run_pid`, and that makes the lease stepwise. It is the id of the
        process that drives the run, or 0 if that process is on another machine.
        """

        def claim(lease: Lease) -> Lease:
            if lease.run_id != run_id and self.is_live(lease):
                raise run_active(lease.run_id)
            return Lease(
                run_id=run_id,
                machine=_machine(),
                pid=os.getpid() if run_pid is None else run_pid,
                renewed_at=self._clock(),
                released=False,
                stepwise=run_pid is not None,
            )

        self._cell.update(claim)

    def release(self, run_id: str) -> None:
        released = Lease(run_id=run_id, renewed_at=self._clock())
        with suppress(SitemapError):  # the lease runs out by itself
            self._cell.update(lambda lease: released if lease.run_id == run_id and not lease.released else lease)

    @contextmanager
    def renewed(self, run_id: str, *, run_pid: int | None = None) -> Iterator[None]:
        """Take the lock and renew it until the block ends. The run still holds it then."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(RENEW_SECONDS):
                with suppress(SitemapError):
                    self.take(run_id, run_pid=run_pid)

        self.take(run_id, run_pid=run_pid)
        renewing = threading.Thread(target=renew, name="sitemap-lease", daemon=True)
        renewing.start()
        try:
            yield
        finally:
            done.set()
            renewing.join()

    @contextmanager
    def held(self, run_id: str) -> Iterator[None]:
        """Hold the lock for a run that ends with the block."""
        try:
            with self.renewed(run_id):
                yield
        finally:
            self.release(run_id)

    def _has_run_out(self, lease: Lease) -> bool:
        # A lease from a clock that was ahead is not waited for.
        age = abs(self._clock() - lease.renewed_at)
        return age > (STEPWISE_LEASE_SECONDS if lease.stepwise else LEASE_SECONDS)


def run_active(run_id: str) -> RunActive:
    return RunActive(f"Run {run_id} is still active, so no other was started. Wait for it, or cancel it.")


def _machine() -> str:
    """Name this machine. Containers can share a host name and still not see each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}:{namespace.stat().st_ino if namespace.exists() else ''}"


def _has_lost_its_process(lease: Lease) -> bool:
    """A dead holder shows at once on its own machine. Elsewhere its lease has to run out."""
    if not lease.pid or lease.machine != _machine():
        return False
    try:
        return psutil.Process(lease.pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
