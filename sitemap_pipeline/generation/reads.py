"""A run's reads of its sources, some of which may begin before the run does."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Snapshot
from sitemap_pipeline.sources.feed import Stopped
from sitemap_pipeline.sources.parts import Parts
from sitemap_pipeline.sources.snapshots import take_snapshot


@dataclass(frozen=True)
class Read:
    source: str
    cultures: Mapping[str, Culture]
    chosen: list[str]
    batch_size: int


class Reads:
    """Nothing in the store refers to a snapshot taken early, unless the run asks for exactly that read."""

    def __init__(self, home: SiteStore) -> None:
        self.parts = Parts(home.store)
        self._home = home
        self._thread = ThreadPoolExecutor(1)
        self._early: list[tuple[Read, Future[tuple[str, Snapshot]]]] = []
        self._rows = 0
        self._closed = False

    def begin(self, reads: Iterable[Read]) -> None:
        self._early += [(read, self._thread.submit(self._take, read, self._count)) for read in reads]

    def take(self, read: Read, progress: Callable[[int], None]) -> tuple[str, Snapshot]:
        for each, result in self._early:
            if each == read:
                while not wait([result], timeout=0.2).done:
                    progress(self._rows)
                return result.result()
        return self._take(read, progress)

    def close(self) -> None:
        """Stops what the run did not ask for."""
        self._closed = True
        self._thread.shutdown(cancel_futures=True)

    def _count(self, rows: int) -> None:
        if self._closed:
            raise Stopped
        self._rows = rows

    def _take(self, read: Read, progress: Callable[[int], None]) -> tuple[str, Snapshot]:
        return take_snapshot(
            self.parts,
            self._home.site,
            read.source,
            read.cultures,
            read.chosen,
            batch_size=read.batch_size,
            now=self._home.clock(),
            progress=progress,
        )
