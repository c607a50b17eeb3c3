"""A RunReporter keeps a run's row of the history true, and notices when the run is told to stop."""

import time
from collections.abc import Mapping

import dagster as dg

from sitemap_pipeline.generation.run import Progress
from sitemap_pipeline.orchestration.history import MESSAGE_TAG, STAGE_TAG, STATUS_TAG, RunStatus, message_tag
from sitemap_pipeline.orchestration.interrupts import deferring_interrupts

POLL_SECONDS = 0.5
LOG_SECONDS = 15

_STOPPING = (RunStatus.CANCELING, RunStatus.CANCELED)


class RunReporter:
    """The steps of a run report their stage, their warnings and the outcome here, and these become the run's tags.

    A failure does not replace an earlier outcome. So a step that fails after publishing does not hide that the run
    published.
    """

    def __init__(self, instance: dg.DagsterInstance, run: dg.DagsterRun, listener: Progress | None) -> None:
        """Report on `run`. Only a command that executes the run in its own process gives a `listener`."""
        self.log: dg.DagsterLogManager | None = None
        self._instance = instance
        self._run = run
        self._listener = listener
        self._is_in_command = listener is not None
        self._polled_at = self._logged_at = time.monotonic()

    @deferring_interrupts()
    def tag(self, tags: Mapping[str, str]) -> None:
        self._instance.add_run_tags(self._run.run_id, tags)

    def tags(self) -> Mapping[str, str]:
        """Return the run's tags as they are now. A step in another process may have changed them."""
        stored = self._stored_run()
        return stored.tags if stored else {}

    def has_outcome(self) -> bool:
        return bool(self.tags().get(STATUS_TAG))

    def enter_stage(self, stage: str | None) -> None:
        """Record that a step begins, or interrupt it if the run was told to stop. None keeps the stage as it is."""
        stored = self._stored_run()
        if stored is None or self._is_told_to_stop(stored):
            raise dg.DagsterExecutionInterruptedError
        # The other sources are still read after one has failed, but the stage stays the one that failed.
        if stage and not stored.tags.get(STATUS_TAG):
            self.tag({STAGE_TAG: stage})
        if stage and self._listener:
            self._listener(stage)

    def progress(self, text: str) -> None:
        """Pass a line of progress to the listener. Now and then, also log it and stop if the run was cancelled."""
        if self._listener:
            self._listener(text)
        now = time.monotonic()
        if now - self._polled_at > POLL_SECONDS:
            self._polled_at = now
            self.stop_if_cancelled()
        if self.log and now - self._logged_at > LOG_SECONDS:
            self._logged_at = now
            self.log.info(text)

    def warn(self, message: str) -> None:
        """Say something both on the run's page and in its row of the history, from which a command prints it."""
        if self.log:
            self.log.warning(message)
        self.tag(message_tag(f"{self.tags().get(MESSAGE_TAG, '')} {message}".strip()))

    def succeed(self, status: str) -> None:
        self.tag({STATUS_TAG: status, STAGE_TAG: "done"})

    def fail(self, stage: str, message: str) -> None:
        """Report that a step failed. If the run has an outcome already, only its message changes."""
        tags = self.tags()
        if not tags.get(STATUS_TAG):
            self.tag({STATUS_TAG: "failed", STAGE_TAG: stage} | message_tag(message))
        elif tags[STATUS_TAG] == "failed":
            self.warn(message)
        else:
            if self.log:
                self.log.warning(message)
            # The failure goes before the warnings, because a long message is cut at its end.
            self.tag(message_tag(f"{message} {tags.get(MESSAGE_TAG, '')}".strip()))

    def cancel(self, reason: str) -> None:
        """Have the run end as cancelled, once its step has raised an interrupt."""
        self.tag({STATUS_TAG: "cancelled"} | message_tag(reason))
        self._instance.report_run_canceling(self._run, reason)

    def note_interrupt(self) -> None:
        """Mark an interrupted run as cancelled, if the cause was Ctrl-C in a command or a request to stop.

        Any other signal is left to Dagster, which may retry the run.
        """
        stored = self._stored_run()
        if stored is None:
            return
        is_ctrl_c = stored.status == RunStatus.STARTED and self._is_in_command
        if is_ctrl_c:
            self._instance.report_run_canceling(stored, "The run was interrupted.")
        if (is_ctrl_c or stored.status in _STOPPING) and not stored.tags.get(STATUS_TAG):
            self.tag({STATUS_TAG: "cancelled"})

    def stop_if_cancelled(self) -> None:
        """Interrupt the step if the run was cancelled. Dagster sends no signal to a command's process or a worker."""
        if self.is_cancelled():
            raise dg.DagsterExecutionInterruptedError

    def is_cancelled(self) -> bool:
        stored = self._stored_run()
        return stored is None or self._is_told_to_stop(stored)

    def _is_told_to_stop(self, stored: dg.DagsterRun) -> bool:
        # Run monitoring fails any run that its launcher does not know, although a command's run is plainly alive.
        return stored.status in _STOPPING or (stored.status == RunStatus.FAILURE and not self._is_in_command)

    @deferring_interrupts()
    def _stored_run(self) -> dg.DagsterRun | None:
        return self._instance.get_run_by_id(self._run.run_id)
