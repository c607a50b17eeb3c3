"""A generation inside a Dagster run: its lock, its stage and message in the run's tags, and its cancellation."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from sitemap_pipeline.errors import RunActive, SitemapError
from sitemap_pipeline.generation.reads import Reads
from sitemap_pipeline.generation.run import Progress, Run
from sitemap_pipeline.orchestration.history import MESSAGE, OPENED, STAGE, History, Status, as_tag
from sitemap_pipeline.orchestration.interrupts import deferring_interrupts
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.publication.site_store import SiteStore

POLL_SECONDS = 0.5
LOG_SECONDS = 15


@dataclass(frozen=True)
class Caller:
    """What a command that runs the job in its own process brings to it."""

    listener: Progress = lambda text: None
    head_start: Reads | None = None


NO_CALLER = Caller()


class Tracker:
    def __init__(self, home: SiteStore, instance: dg.DagsterInstance, run: dg.DagsterRun, caller: Caller) -> None:
        self.home = home
        self.history = History(instance, Names.of(home.site))
        self._instance, self._run, self._caller = instance, run, caller
        self._log: dg.DagsterLogManager | None = None
        self._polled = self._logged = time.monotonic()

    @cached_property
    def run(self) -> Run:
        return Run.begin(self.home, self._run.run_id, progress=self._progress, head_start=self._caller.head_start)

    @deferring_interrupts()
    def tag(self, tags: dict[str, str]) -> None:
        self._instance.add_run_tags(self._run.run_id, tags)

    @contextmanager
    def stage(self, name: str | None, log: dg.DagsterLogManager | None = None) -> Iterator[None]:
        """Turns an expected error into a failure that says only its message."""
        self._log = log or self._log
        try:
            if name:
                self.tag({STAGE: name})
                self._caller.listener(name)
            yield
        except SitemapError as error:
            self.tag({MESSAGE: as_tag(str(error))})
            failure = dg.Failure(str(error), allow_retries=False)
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            if self._status() == Status.STARTED:
                self._instance.report_run_canceling(self._run, "The run was interrupted.")
            raise
        else:
            return
        # Outside the handler, or Dagster would record the driver's error too, which may hold a password.
        raise failure

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = self.home.lock
        with ExitStack() as held:
            # With a process for each step, this comes by once for each.
            if self._run.tags.get(OPENED) != self._run.run_id:
                self.tag(self.history.opening_tags(self._run, "starting") | {OPENED: self._run.run_id})
            with self.stage(None):
                self.home.publications.pointer()  # refuses a store of a newer format
                while True:
                    try:
                        held.enter_context(lock.held(self._run.run_id))
                        break
                    except RunActive:
                        if self.history.trigger(self._run) != "backfill":
                            raise
                    time.sleep(POLL_SECONDS)
                    self.stop_if_cancelled()
            yield

    def stop_if_cancelled(self) -> None:
        """A run in a command's own process, or on a worker, gets no signal from Dagster."""
        if self.is_cancelled():
            raise dg.DagsterExecutionInterruptedError

    def is_cancelled(self) -> bool:
        return self._status() in (Status.CANCELING, Status.CANCELED, Status.FAILURE, None)

    @deferring_interrupts()
    def _status(self) -> Status | None:
        found = self._instance.get_run_by_id(self._run.run_id)
        return found.status if found else None

    def _progress(self, text: str) -> None:
        self._caller.listener(text)
        now = time.monotonic()
        if now - self._polled > POLL_SECONDS:
            self._polled = now
            self.stop_if_cancelled()
        if self._log and now - self._logged > LOG_SECONDS:
            self._logged = now
            self._log.info(text)


def tracker_resource(home: SiteStore, caller: Caller, *, locks: bool) -> dg.ResourceDefinition:
    """On Celery the process that drives the run holds the lock, and the workers do not."""

    @dg.resource(description="The site, its store, and the lock that allows one generation at a time.")
    def generation(context: dg.InitResourceContext) -> Iterator[Tracker]:
        assert context.instance and context.run
        tracker = Tracker(home, context.instance, context.run, caller)
        with tracker.locked() if locks else ExitStack():
            yield tracker

    return generation


def tracker_of(context: dg.AssetExecutionContext | dg.OpExecutionContext, names: Names) -> Tracker:
    tracker: Tracker = getattr(context.resources, names.resource)
    return tracker
