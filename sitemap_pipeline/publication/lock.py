"""One generation at a time. The lock only saves wasted work: the pointer keeps publications right without it."""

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
RENEW_SECONDS = 5


class Lease(Record):
    run_id: str = ""
    machine: str = ""
    pid: int = 0
    renewed_at: float = 0
    released: bool = True


class RunLock:
    def __init__(self, store: Store, *, clock: Callable[[], float] = time.time) -> None:
        self._cell = Cell(store, "work/lock.json", Lease())
        self._clock = clock

    def lease(self) -> Lease:
        return self._cell.read()

    def holder(self) -> str | None:
        lease = self.lease()
        return lease.run_id if self.is_live(lease) else None

    def is_live(self, lease: Lease) -> bool:
        if lease.released or self._clock() - lease.renewed_at > LEASE_SECONDS:
            return False
        # On its own machine a dead holder shows at once; elsewhere the lease has to run out.
        return lease.machine != _machine() or _is_running(lease.pid)

    def take(self, run_id: str) -> None:
        def claim(lease: Lease) -> Lease:
            if lease.run_id != run_id and self.is_live(lease):
                raise active(lease.run_id)
            return Lease(run_id=run_id, machine=_machine(), pid=os.getpid(), renewed_at=self._clock(), released=False)

        self._cell.update(claim)

    def release(self, run_id: str) -> None:
        released = Lease(run_id=run_id, renewed_at=self._clock())
        self._cell.update(lambda lease: released if lease.run_id == run_id else lease)

    @contextmanager
    def held(self, run_id: str) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(RENEW_SECONDS):
                with suppress(SitemapError):
                    self.take(run_id)

        self.take(run_id)
        renewing = threading.Thread(target=renew, name="sitemap-lease", daemon=True)
        renewing.start()
        try:
            yield
        finally:
            done.set()
            renewing.join()
            with suppress(SitemapError):  # the lease runs out by itself
                self.release(run_id)


def active(run_id: str) -> RunActive:
    return RunActive(f"Run {run_id} is still active, so no other was started. Wait for it, or cancel it.")


def _machine() -> str:
    """Containers can share a host name and still not see each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}:{namespace.stat().st_ino if namespace.exists() else ''}"


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
