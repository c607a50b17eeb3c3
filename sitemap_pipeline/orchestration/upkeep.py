"""Keep Dagster in step with the store: partitions, the settings on show, dead runs and old ones."""

from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from sitemap_pipeline.generation.schedule import Decision, decide
from sitemap_pipeline.orchestration import figures
from sitemap_pipeline.orchestration.history import ACTIVE, GENERATION, MESSAGE, SITE, STATUS, History, Status
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.publication.lock import LEASE_SECONDS
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.sweep import sweep

SILENT_SECONDS = LEASE_SECONDS + 10
OTHER_JOBS_SECONDS = 3600
DIED = "The run's process died before it finished. The published set is whole; start another run."


@dataclass(frozen=True)
class Upkeep:
    home: SiteStore
    instance: dg.DagsterInstance

    @cached_property
    def names(self) -> Names:
        return Names.of(self.home.site)

    @cached_property
    def history(self) -> History:
        return History(self.instance, self.names)

    def active_run(self) -> str | None:
        """The generation that is queued or running, in this Dagster or in another one on the same store."""
        self.fail_dead_runs()
        runs = [record.dagster_run.run_id for record in self.history.active()]
        return self.home.lock.holder() or next(iter(runs), None)

    def decision(self) -> Decision:
        active = self.active_run()
        ended = self.history.generations([Status.FAILURE, Status.CANCELED], limit=20)
        # A run with a status has flipped the pointer, whatever became of it afterwards.
        failed_at = [each.end_time for each in ended if each.end_time and not each.dagster_run.tags.get(STATUS)]
        return decide(self.home, active=active, failed_at=failed_at)

    def sync_partitions(self) -> list[str]:
        """Make the partitions the enabled cultures. Returns them in the order that a range follows."""
        name, wanted = self.names.partitions, self.home.site.enabled_cultures(self.home.settings.current())
        existing = self.instance.get_dynamic_partitions(name)
        if missing := [culture for culture in wanted if culture not in existing]:
            self.instance.add_dynamic_partitions(name, missing)
        # An active run's range would break if one of its ends went.
        if wanted and (extra := set(existing) - set(wanted)) and not self.history.active():
            for culture in extra:
                self.instance.delete_dynamic_partition(name, culture)
        return list(self.instance.get_dynamic_partitions(name))

    def show_settings(self) -> None:
        key, shown = self.names.key("sitemap_settings"), figures.of_settings(*self.home.settings.read())
        latest = self.instance.get_latest_materialization_event(key)
        before = latest.asset_materialization.metadata if latest and latest.asset_materialization else {}
        if {name: each.value for name, each in before.items()} != shown:
            self.instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=shown))

    def fail_dead_runs(self) -> list[str]:
        """A killed run would stay STARTED for ever, and block the queue."""
        lock, now = self.home.lock, self.home.clock()
        lease = lock.lease()
        unfinished = dg.RunsFilter(statuses=[Status.NOT_STARTED, *ACTIVE], tags={SITE: self.names.tag})
        dead = []
        for record in self.instance.get_run_records(unfinished):
            run = record.dagster_run
            if run.status == Status.QUEUED:
                continue
            if GENERATION not in run.tags:
                is_dead = now - self._last_heard(record) > OTHER_JOBS_SECONDS
            elif lock.is_live(lease):
                is_dead = False
            elif lease.run_id == run.run_id and not lease.released:
                is_dead = True
            else:
                silent = now - max(self._last_heard(record), lease.renewed_at) > SILENT_SECONDS
                is_dead = silent and self._should_hold_the_lock(run)
            if is_dead:
                self.instance.add_run_tags(run.run_id, {MESSAGE: DIED})
                self.instance.report_run_failed(run, DIED)
                dead.append(run.run_id)
        return dead

    def housekeep(self) -> dict[str, int]:
        home = self.home
        self.fail_dead_runs()
        pointer, active = home.publications.pointer(), [record.dagster_run.run_id for record in self.history.active()]
        entries = filter(None, (pointer.current, pointer.previous))
        keep = [run_id for entry in entries for run_id in (entry.run_id, entry.built_by)]
        keep += [each.dagster_run.run_id for each in self.history.generations() if not self._is_own(each.dagster_run)]
        return {
            "runs_deleted": self.history.prune(now=home.clock(), days=home.settings.current().history_days, keep=keep),
            "objects_deleted": sweep(home.publications, home.site.sources, active=active),
        }

    def _should_hold_the_lock(self, run: dg.DagsterRun) -> bool:
        """Not a run that may be busy with a user's other assets, or waiting for a machine to start on."""
        return run.status != Status.STARTING and self._is_own(run)

    def _is_own(self, run: dg.DagsterRun) -> bool:
        is_own = bool(run.asset_selection and run.asset_selection <= set(self.names.assets(self.home.site.sources)))
        return is_own or run.job_name == self.names("generate_sitemap")

    def _last_heard(self, record: dg.RunRecord) -> float:
        last = self.instance.get_records_for_run(record.dagster_run.run_id, limit=1, ascending=False).records
        return last[0].timestamp if last else record.create_timestamp.timestamp()
