"""GenerationRun does what every step of a generation needs around its own work, inside a Dagster run.

It takes the site's lock, reports the stage, and turns an expected error into a failure that says only its message.
A step uses it like this:

    generation = generation_of(context, names)
    with generation.step(context, "validating", gives=names.validated) as run:
        verdict = releasing.check_set(run, candidate, allow_drop=False)
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import dagster as dg

from sitemap_pipeline.errors import ConfigError, RunActive, SitemapError
from sitemap_pipeline.generation.run import Progress, Run
from sitemap_pipeline.generation.schedule import held_by_restore
from sitemap_pipeline.orchestration.history import OPENED_TAG, automatic_trigger
from sitemap_pipeline.orchestration.interrupts import deferring_interrupts
from sitemap_pipeline.orchestration.lasting_store import demand_lasting_store
from sitemap_pipeline.orchestration.names import GENERATE_JOB, DagsterNames
from sitemap_pipeline.orchestration.overviews import history_event
from sitemap_pipeline.orchestration.run_reporter import RunReporter
from sitemap_pipeline.orchestration.run_scope import RunScope
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.orchestration.turns import turn_of
from sitemap_pipeline.publication.site_store import SiteStore

_CONFIG = {
    "cultures": dg.Field(
        [str], default_value=[], description="The cultures to read, in a run that has no partition. Empty means all."
    ),
    "changes_only": dg.Field(
        bool, default_value=False, description="Read an incremental source from its cursor, and not in full."
    ),
}


class GenerationRun:
    """This is the resource of a site's assets. Each process that works on a Dagster run has one for the site."""

    def __init__(
        self,
        site_instance: SiteInstance,
        dagster_run: dg.DagsterRun,
        *,
        cultures: Sequence[str] = (),
        changes_only: bool = False,
        listener: Progress | None = None,
    ) -> None:
        self.site_instance = site_instance
        self.site_store = site_instance.site_store
        self.names = site_instance.names
        self.scope = RunScope(site_instance, dagster_run, cultures)
        self.reporter = RunReporter(site_instance.instance, dagster_run, listener)
        # An operator who re-executes a scheduled run expects a full read.
        self.changes_only = changes_only and dagster_run.parent_run_id is None
        self._dagster_run = dagster_run
        self._turn: ExitStack | None = None
        self._is_over = False

    @cached_property
    def run(self) -> Run:
        """The `Run` that the functions in `generation` take. It is begun on first use."""
        return Run.begin(self.site_store, self._dagster_run.run_id, progress=self.reporter.progress)

    @contextmanager
    def step(
        self, context: dg.AssetExecutionContext, stage: str | None, *, gives: dg.AssetKey | None = None
    ) -> Iterator[Run]:
        """Wrap a step's work. `gives` is an asset that the step completes, which tells whether it is the last."""
        self.reporter.log = context.log
        failed_stage = "starting"
        try:
            self.take_turn()
            self.reporter.enter_stage(stage)
            failed_stage = stage or "after publishing"
            yield self.run
        except RunActive as error:
            failure = self._turn_down(context, str(error))
        except SitemapError as error:
            failure = self._fail(context, failed_stage, str(error))
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            self.reporter.note_interrupt()
            self.end(context)
            raise
        except Exception as error:
            self._fail(context, failed_stage, str(SitemapError(f"Unexpected error: {type(error).__name__}: {error}")))
            raise
        else:
            if gives and self.scope.is_last(gives):
                self._finish(context)
            return
        # Raised inside a handler, the failure would carry the original error, and Dagster would record that too.
        # A database driver's error may hold a password.
        raise failure

    def take_turn(self) -> None:
        """Enter the run in the history and take the site's lock, unless this process has done so."""
        if self._turn is not None:
            return
        run = self._dagster_run
        if self.reporter.tags().get(OPENED_TAG) != run.run_id:
            with deferring_interrupts():
                self.site_instance.history.open(run, self.scope.trigger())
        self.site_store.publications.demand_ownership()
        if self.scope.cultures == []:
            raise ConfigError(f"The range of cultures is empty, or one of its ends is switched off. {self._remedy}")
        if run.remote_job_origin:
            demand_lasting_store(self.site_instance)
        turn = ExitStack()
        turn.enter_context(turn_of(self.site_instance, run, waiting=self.reporter.progress))
        self._turn = turn
        if automatic_trigger(run) and (reason := held_by_restore(self.site_store)):
            raise RunActive(f"Nothing was published. {reason}")

    def end(self, context: dg.AssetExecutionContext) -> None:
        """Note that the site has no further step in this run, and show the run in the history table."""
        self._is_over = True
        with deferring_interrupts():
            context.log_event(history_event(self.site_instance))

    def close(self) -> None:
        """End this process's part in the run. If steps are still to come elsewhere, the run keeps the lock."""
        if self._turn is None:
            return
        self._turn.close()
        with suppress(SitemapError):  # the lease runs out by itself
            if self._is_over and self.site_store.lock.lease().stepwise:
                self.site_store.lock.release(self._dagster_run.run_id)

    @property
    def _remedy(self) -> str:
        return f"To publish, open {self.names.prefixed(GENERATE_JOB)} and choose Materialize all."

    def _finish(self, context: dg.AssetExecutionContext) -> None:
        """End the run after its last step. If that came before publishing, say why nothing was published."""
        if not self.reporter.has_outcome():
            self.reporter.succeed("succeeded")
            if self.scope.leaves_gate_to_its_backfill:
                self.reporter.warn("A later run of this backfill validates and publishes.")
            else:
                asset = self.names.published.to_user_string()
                self.reporter.warn(f"This run published nothing, because it does not include {asset}. {self._remedy}")
        self.end(context)

    def _fail(self, context: dg.AssetExecutionContext, stage: str, message: str) -> Exception:
        """Record a failure in the history, and return the exception for the step to raise."""
        self.reporter.fail(stage, message)
        self.end(context)
        if self._dagster_run.remote_job_origin is None:
            message += f"\n\nDagster did not launch this run, so Re-execute cannot repeat it. {self._remedy}"
            message += " Or run `sitemap-pipeline retry`."
        return dg.Failure(message, allow_retries=False)

    def _turn_down(self, context: dg.AssetExecutionContext, reason: str) -> BaseException:
        """End a run that is not to start. It is cancelled and not failed, so that no alert or retry follows."""
        if not self.site_instance.is_own(self._dagster_run):
            return self._fail(context, "starting", reason)
        self.reporter.cancel(reason)
        context.log.error(reason)
        self.end(context)
        return dg.DagsterExecutionInterruptedError(reason)


def generation_resource(site_store: SiteStore, listener: Progress | None) -> dg.ResourceDefinition:
    """Define the resource that gives a site's steps their GenerationRun, and closes it after them."""

    @dg.resource(config_schema=_CONFIG, description="The site, its store, and the lock that allows one run at a time.")
    def sitemap_generation(context: dg.InitResourceContext) -> Iterator[GenerationRun]:
        assert context.instance and context.run
        site_instance = SiteInstance(site_store, context.instance)
        generation = GenerationRun(site_instance, context.run, listener=listener, **context.resource_config)
        generation.scope.give_a_range()
        try:
            yield generation
        finally:
            generation.close()

    return sitemap_generation


def generation_of(context: dg.AssetExecutionContext, names: DagsterNames) -> GenerationRun:
    """Return the site's GenerationRun from a step's resources, where its name depends on the site."""
    generation: GenerationRun = getattr(context.resources, names.generation_resource)
    return generation
