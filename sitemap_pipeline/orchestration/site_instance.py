"""A SiteInstance says which Dagster runs are a site's own, which of them is active, and what its partitions are."""

from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from sitemap_pipeline.generation.schedule import Decision, decide
from sitemap_pipeline.orchestration.history import ACTIVE, SITE_TAG, GenerationHistory, RunStatus, message_tag
from sitemap_pipeline.orchestration.names import GENERATE_JOB, SCHEDULE, DagsterNames
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.validation.gate import CHECKS
from sitemap_pipeline.watching.new_pages import PAGES_ANSWER

RANGE_START_TAG = "dagster/asset_partition_range_start"
RANGE_END_TAG = "dagster/asset_partition_range_end"
ASSET_JOB = "__ASSET_JOB"
# A run that holds no lock counts as active for this long after its last event.
ACTIVE_WITHOUT_LOCK_SECONDS = 120
# Such a run counts as dead once it has had no event for this long.
DEAD_WITHOUT_LOCK_SECONDS = 3600
DIED = "The run's process died before it finished. The published set is whole; start another run."


@dataclass(frozen=True)
class SiteInstance:
    """This pairs a site's store with a Dagster instance. Commands, jobs and steps ask it about the site's runs.

    Asking which run is active has an effect: a run that is found dead is failed, and its lock is freed.
    """

    site_store: SiteStore
    instance: dg.DagsterInstance

    @cached_property
    def names(self) -> DagsterNames:
        return DagsterNames(self.site_store.site)

    @cached_property
    def history(self) -> GenerationHistory:
        return GenerationHistory(self.instance, self.names)

    def is_own(self, run: dg.DagsterRun) -> bool:
        """Tell whether a run is wholly the site's. No other is ever cancelled, failed or deleted."""
        if run.job_name in self.names.jobs:
            return run.tags.get(SITE_TAG) == self.names.tag_value
        if run.job_name != ASSET_JOB or not run.asset_selection:
            return False
        checks = run.asset_check_selection or ()
        own_checks = {dg.AssetCheckKey(self.names.validated, name) for name in (*CHECKS, PAGES_ANSWER)}
        return own_checks.issuperset(checks) and run.asset_selection <= set(self.names.chain())

    def unfinished_generations(self) -> list[dg.RunRecord]:
        """Return the site's own generations that are queued or running, oldest first."""
        records = self.instance.get_run_records(dg.RunsFilter(statuses=ACTIVE), ascending=True)
        jobs = (self.names.prefixed(GENERATE_JOB), ASSET_JOB)
        return [each for each in records if each.dagster_run.job_name in jobs and self.is_own(each.dagster_run)]

    def active_run(self) -> str | None:
        """Name the generation that is queued or running, in this Dagster or in another one on the same store."""
        self.fail_dead_runs()
        if holder := self.lock_holder():
            return holder
        for record in self.unfinished_generations():
            if (
                record.dagster_run.status == RunStatus.QUEUED
                or self._seconds_silent(record) < ACTIVE_WITHOUT_LOCK_SECONDS
            ):
                return record.dagster_run.run_id
        return None

    def lock_holder(self) -> str | None:
        """Name the run that holds the lock. If that run has died or finished, settle it and free the lock."""
        lock = self.site_store.lock
        lease = lock.lease()
        if lease.released:
            return None
        run = self.instance.get_run_by_id(lease.run_id)
        # Run monitoring fails any run that its launcher does not know, but a command's run goes on all the same.
        goes_on = run and run.is_failure and run.remote_job_origin is None and not lease.stepwise
        if goes_on and lock.is_live(lease):
            return lease.run_id
        if run and run.is_finished:
            lock.release(run.run_id)
            return None
        if run and lock.is_abandoned(lease) and self.is_own(run):
            self._fail_as_dead(run)
        return lease.run_id if lock.is_live(lease) else None

    def fail_dead_runs(self) -> None:
        """Fail the site's runs whose process is gone. Dagster's default launcher would leave them running for ever."""
        holder = self.lock_holder()
        started = [RunStatus.NOT_STARTED, RunStatus.STARTING, RunStatus.STARTED, RunStatus.CANCELING]
        for record in self.instance.get_run_records(dg.RunsFilter(statuses=started)):
            run = record.dagster_run
            if run.run_id != holder and self.is_own(run) and self._seconds_silent(record) > DEAD_WITHOUT_LOCK_SECONDS:
                self._fail_as_dead(run)

    def decision(self, *, active: str | None) -> Decision:
        """Say whether an automatic run is due, and if not, when. Dagster's switch and the setting must both be on."""
        ended = self.history.generations([RunStatus.FAILURE, RunStatus.CANCELED], limit=20)
        failed_at = [record.end_time for record in ended if record.end_time]
        return self._stopped_schedule() or decide(self.site_store, active=active, failed_at=failed_at)

    def planned_decision(self) -> Decision:
        """Say when the next automatic run is due, leaving aside any run that is active or has failed."""
        return self._stopped_schedule() or decide(self.site_store, active=None, failed_at=[])

    def clear_history(self) -> int:
        """Hide the finished runs, and return how many there were. Refuse if another environment owns the store."""
        self.site_store.publications.demand_ownership()
        return self.history.clear()

    def partitions(self) -> list[str]:
        """Return the partitions in the order that a range of them follows."""
        return list(self.instance.get_dynamic_partitions(self.names.partitions))

    def sync_partitions(self) -> None:
        """Make the partitions the enabled cultures."""
        enabled = self.site_store.site.enabled_cultures(self.site_store.settings.current())
        existing = self.partitions()
        missing = [culture for culture in enabled if culture not in existing]
        extra = [culture for culture in existing if culture not in enabled]
        if missing:
            self.instance.add_dynamic_partitions(self.names.partitions, missing)
        # No partition is deleted during a run, because it could be the first or the last of that run's range.
        if enabled and extra and not self.unfinished_generations():
            for culture in extra:
                self.instance.delete_dynamic_partition(self.names.partitions, culture)

    def partitions_of(self, run: dg.DagsterRun) -> list[str] | None:
        """Return the partitions that a run was launched with, or None if it was launched with none.

        The list is empty if the first or the last of them is no longer a partition.
        """
        first = run.tags.get("dagster/partition") or run.tags.get(RANGE_START_TAG)
        last = run.tags.get("dagster/partition") or run.tags.get(RANGE_END_TAG)
        if first is None:
            return None
        partitions = self.partitions()
        if first not in partitions or last not in partitions:
            return []
        return partitions[partitions.index(first) : partitions.index(last) + 1]

    def _stopped_schedule(self) -> Decision | None:
        """Return the decision that no run is due if the schedule is stopped in Dagster, and else None."""
        if self.instance.is_ephemeral:
            return None
        name = self.names.prefixed(SCHEDULE)
        states = [state for state in self.instance.all_instigator_state() if state.instigator_name == name]
        if not states or any(state.is_running for state in states):
            return None
        return Decision(False, f"Scheduled generation is off, because the schedule {name} is stopped in Dagster.")

    def _seconds_silent(self, record: dg.RunRecord) -> float:
        """Return the seconds since a run's last event."""
        last = self.instance.get_records_for_run(record.dagster_run.run_id, limit=1, ascending=False).records
        return self.site_store.clock() - (last[0].timestamp if last else record.create_timestamp.timestamp())

    def _fail_as_dead(self, run: dg.DagsterRun) -> None:
        self.instance.add_run_tags(run.run_id, message_tag(DIED))
        self.instance.report_run_failed(run, DIED)
