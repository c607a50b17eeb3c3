"""What every step of a generation does around its own work, inside a Dagster run.

It takes the run's turn, keeps the run's row of the history true, stops when the run is cancelled, and turns an expected
error into a failure that says only its message.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import takewhile

import dagster as dg

from sitemap_pipeline.errors import ConfigError, RunActive, SitemapError
from sitemap_pipeline.generation.run import Progress, Run
from sitemap_pipeline.generation.schedule import held_by_restore
from sitemap_pipeline.orchestration.history import (
    MESSAGE_TAG,
    OPENED_TAG,
    STAGE_TAG,
    STATUS_TAG,
    TRIGGER_TAG,
    RunStatus,
    automatic_trigger,
    message_tag,
)
from sitemap_pipeline.orchestration.interrupts import deferring_interrupts
from sitemap_pipeline.orchestration.lasting_store import demand_lasting_store
from sitemap_pipeline.orchestration.names import GENERATE_JOB, DagsterNames
from sitemap_pipeline.orchestration.overviews import history_event
from sitemap_pipeline.orchestration.site_instance import RANGE_END_TAG, RANGE_START_TAG, SiteInstance
from sitemap_pipeline.orchestration.turns import turn_of
from sitemap_pipeline.publication.site_store import SiteStore

POLL_SECONDS = 0.5
LOG_SECONDS = 15

StepContext = dg.AssetExecutionContext | dg.OpExecutionContext

_CONFIG = {
    "cultures": dg.Field(
        [str], default_value=[], description="The cultures to read, in a run that has no partition. None means all."
    ),
    "changes_only": dg.Field(
        bool, default_value=False, description="Read an incremental source from its cursor, and not in full."
    ),
}


class GenerationRun:
    """One site's part in one Dagster run, as far as this process does it. It is the assets' resource."""

    def __init__(
        self,
        site_instance: SiteInstance,
        dagster_run: dg.DagsterRun,
        *,
        cultures: Sequence[str] = (),
        changes_only: bool = False,
        listener: Progress | None = None,
    ) -> None:
        """`listener` is given by a command that runs the job in its own process."""
        self.site_instance = site_instance
        self.site_store = site_instance.site_store
        self.names = site_instance.names
        self.dagster_run = dagster_run
        launched_with = site_instance.partitions_of(dagster_run)
        self.has_partitions = launched_with is not None
        self.cultures = launched_with if self.has_partitions else list(cultures) or None
        """The cultures to read. None means all."""
        self.cultures_beyond_range: list[str] = []
        # An operator who re-executes a scheduled run expects a full read.
        self.changes_only = changes_only and dagster_run.parent_run_id is None
        self._instance = site_instance.instance
        self._listener = listener
        self._log: dg.DagsterLogManager | None = None
        self._polled_at = self._logged_at = time.monotonic()
        self._turn: ExitStack | None = None
        self._is_over = False

    @cached_property
    def run(self) -> Run:
        return Run.begin(self.site_store, self.dagster_run.run_id, progress=self._progress)

    @cached_property
    def planned(self) -> list[dg.AssetKey]:
        """The site's assets that this run is to materialize, in the order of the steps."""
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
        with deferring_interrupts():
            records = self._instance.get_records_for_run(self.dagster_run.run_id, of_type=kind).records
        asset_keys = {record.event_log_entry.get_dagster_event().asset_key for record in records}
        return [asset_key for asset_key in self.names.chain() if asset_key in asset_keys]

    @contextmanager
    def step(self, context: StepContext, stage: str | None, *, gives: dg.AssetKey | None = None) -> Iterator[Run]:
        """Wrap a step's work. `gives` is an asset that it completes, so that the run's last step can be told."""
        self._log = context.log
        try:
            self.take_turn()
            self._enter_stage(stage)
            yield self.run
        except RunActive as error:
            failure = self._turn_down(context, str(error))
        except SitemapError as error:
            failure = self._fail(context, stage, str(error))
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            self._note_interrupt(context)
            raise
        except Exception as error:
            self._fail(context, stage, str(SitemapError(f"Unexpected error: {type(error).__name__}: {error}")))
            raise
        else:
            if gives and self._is_last(gives):
                self._finish(context)
            return
        # This is outside the handlers, or Dagster would record the driver's error too, which may hold a password.
        raise failure

    def take_turn(self) -> None:
        """Enter the run in the history and take the site's lock, unless this process has done so."""
        if self._turn is not None:
            return
        run = self.dagster_run
        if run.tags.get(OPENED_TAG) != run.run_id and self._stored_tags().get(OPENED_TAG) != run.run_id:
            with deferring_interrupts():
                self.site_instance.history.open(run, self._trigger())
        self.site_store.publications.demand_ownership()
        if self.cultures == []:
            raise ConfigError(
                "The range of cultures is empty, or a culture at its end is switched off. "
                f"Open {self.names.prefixed(GENERATE_JOB)} and choose Materialize all."
            )
        if run.remote_job_origin:
            demand_lasting_store(self.site_instance)
        turn = ExitStack()
        turn.enter_context(turn_of(self.site_instance, run, waiting=self._progress))
        self._turn = turn
        if automatic_trigger(run) and (reason := held_by_restore(self.site_store)):
            raise RunActive(f"Nothing was published. {reason}")

    def close(self) -> None:
        """End this process's part in the run. If steps are still to come elsewhere, the run keeps the lock."""
        if self._turn is None:
            return
        self._turn.close()
        if self._is_over and self.site_store.lock.lease().stepwise:
            self.site_store.lock.release(self.dagster_run.run_id)

    def default_to_all_partitions(self) -> None:
        """Give a run that has no partition a range, since Dagster fails a partitioned step's inputs without one.

        Only this process's copy of the run gets it, so a re-execution again means all the cultures of its day. A range
        cannot have gaps, so it ends at the first; `cultures_beyond_range` gives the rest.
        """
        if self.has_partitions:
            return
        wanted = self.cultures
        with suppress(SitemapError):  # the first step reports it
            self.site_instance.sync_partitions()
            wanted = wanted or self.site_store.site.enabled_cultures(self.site_store.settings.current())
        partitions = self.site_instance.partitions()
        chosen = [culture for culture in partitions if culture in (wanted or partitions)]
        if not chosen:
            self.cultures = None if wanted is None else []
            return
        in_range = list(takewhile(chosen.__contains__, partitions[partitions.index(chosen[0]) :]))
        self.cultures_beyond_range = chosen[len(in_range) :]
        assert isinstance(self.dagster_run.tags, dict)
        self.dagster_run.tags.update({RANGE_START_TAG: in_range[0], RANGE_END_TAG: in_range[-1]})

    @deferring_interrupts()
    def tag(self, tags: dict[str, str]) -> None:
        self._instance.add_run_tags(self.dagster_run.run_id, tags)

    def warn(self, context: StepContext, message: str) -> None:
        """Say something both on the run's page and in its row of the history."""
        context.log.warning(message)
        self.tag(message_tag(f"{self._stored_tags().get(MESSAGE_TAG, '')} {message}".strip()))

    def end(self, context: StepContext) -> None:
        """Note that the site has no further step in this run, and show the run in the history table."""
        self._is_over = True
        with deferring_interrupts():
            context.log_event(history_event(self.site_instance))

    def stop_if_cancelled(self) -> None:
        """A run in a command's own process, or on a worker, gets no signal from Dagster, so it looks for itself."""
        if self.is_cancelled():
            raise dg.DagsterExecutionInterruptedError

    def is_cancelled(self) -> bool:
        return self._is_told_to_stop(self._stored_run())

    def _is_told_to_stop(self, run: dg.DagsterRun | None) -> bool:
        if run is None or run.status in (RunStatus.CANCELING, RunStatus.CANCELED):
            return True
        # Run monitoring fails any run that its launcher does not know, although a command's run is plainly alive.
        return run.status == RunStatus.FAILURE and self._listener is None

    def _enter_stage(self, stage: str | None) -> None:
        stored = self._stored_run()
        if stored is None or self._is_told_to_stop(stored):
            raise dg.DagsterExecutionInterruptedError
        # The other sources are still read after one has failed, but the stage stays the one that failed.
        if stage and not stored.tags.get(STATUS_TAG):
            self.tag({STAGE_TAG: stage})
        if stage and self._listener:
            self._listener(stage)

    def _is_last(self, asset_key: dg.AssetKey) -> bool:
        """Tell whether an asset is in the last of the layers that this run has."""
        last = self.planned[-1] if self.planned else asset_key
        return any(asset_key in layer and last in layer for layer in self.names.layers())

    def _finish(self, context: StepContext) -> None:
        if not self._stored_tags().get(STATUS_TAG):
            self.tag({STATUS_TAG: "succeeded", STAGE_TAG: "done"})
            if self.names.published not in self.planned:
                self.warn(
                    context,
                    f"This run published nothing, because it does not include {self.names.published.to_user_string()}. "
                    f"To publish, open {self.names.prefixed(GENERATE_JOB)} and choose Materialize all.",
                )
        self.end(context)

    def _fail(self, context: StepContext, stage: str | None, message: str) -> Exception:
        shown = message
        if self.dagster_run.remote_job_origin is None:
            shown += (
                "\n\nDagster did not launch this run, so its Re-execute button cannot repeat it. Run `sitemap-pipeline "
                f"retry`, or open {self.names.prefixed(GENERATE_JOB)} and choose Materialize all."
            )
        if self._stored_tags().get(STATUS_TAG):
            # The pointer has flipped, or another step failed first. Either stays the run's outcome.
            self.warn(context, message)
        else:
            self.tag({STATUS_TAG: "failed", STAGE_TAG: stage or "starting"} | message_tag(message))
        self.end(context)
        return dg.Failure(shown, allow_retries=False)

    def _turn_down(self, context: StepContext, reason: str) -> BaseException:
        """End a run that is not to start. It is cancelled and not failed, so that no alert or retry follows."""
        if not self.site_instance.is_own(self.dagster_run):
            return self._fail(context, None, reason)
        self.cancel(reason)
        context.log.error(reason)
        self.end(context)
        return dg.DagsterExecutionInterruptedError(reason)

    def cancel(self, reason: str) -> None:
        self.tag({STATUS_TAG: "cancelled"} | message_tag(reason))
        self._instance.report_run_canceling(self.dagster_run, reason)

    def _note_interrupt(self, context: StepContext) -> None:
        stored = self._stored_run()
        if stored is None:
            return
        # Ctrl-C in a command is a request to cancel. Any other signal is for Dagster to judge, and perhaps to retry.
        if stored.status == RunStatus.STARTED and self._listener:
            self._instance.report_run_canceling(stored, "The run was interrupted.")
        elif stored.status not in (RunStatus.CANCELING, RunStatus.CANCELED):
            return
        if not stored.tags.get(STATUS_TAG):
            self.tag({STATUS_TAG: "cancelled"})
        self.end(context)

    def _trigger(self) -> str:
        run = self.dagster_run
        if run.parent_run_id:
            return "retry"
        # The schedule and the commands say why they started a run.
        if given := run.tags.get(TRIGGER_TAG) or automatic_trigger(run):
            return given
        with suppress(SitemapError):
            site, settings = self.site_store.site, self.site_store.settings.current()
            has_all_sources = all(self.names.pages(source) in self.planned for source in site.enabled_sources(settings))
            has_all_cultures = self.cultures is None or set(self.cultures) >= set(site.enabled_cultures(settings))
            if not has_all_sources or not has_all_cultures:
                return "backfill"
        return "manual"

    @deferring_interrupts()
    def _stored_run(self) -> dg.DagsterRun | None:
        return self._instance.get_run_by_id(self.dagster_run.run_id)

    def _stored_tags(self) -> dict[str, str]:
        stored = self._stored_run()
        return dict(stored.tags) if stored else {}

    def _progress(self, text: str) -> None:
        if self._listener:
            self._listener(text)
        now = time.monotonic()
        if now - self._polled_at > POLL_SECONDS:
            self._polled_at = now
            self.stop_if_cancelled()
        if self._log and now - self._logged_at > LOG_SECONDS:
            self._logged_at = now
            self._log.info(text)


def generation_resource(site_store: SiteStore, listener: Progress | None) -> dg.ResourceDefinition:
    @dg.resource(config_schema=_CONFIG, description="The site, its store, and the lock that allows one run at a time.")
    def sitemap_generation(context: dg.InitResourceContext) -> Iterator[GenerationRun]:
        assert context.instance and context.run
        site_instance = SiteInstance(site_store, context.instance)
        generation = GenerationRun(site_instance, context.run, listener=listener, **context.resource_config)
        generation.default_to_all_partitions()
        try:
            yield generation
        finally:
            generation.close()

    return sitemap_generation


def generation_of(context: StepContext, names: DagsterNames) -> GenerationRun:
    generation: GenerationRun = getattr(context.resources, names.generation_resource)
    return generation
