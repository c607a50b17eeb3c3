"""A RunScope says which of a site's assets and cultures one Dagster run is for."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile

import dagster as dg

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.history import TRIGGER_TAG, automatic_trigger
from sitemap_pipeline.orchestration.interrupts import deferring_interrupts
from sitemap_pipeline.orchestration.names import GENERATE_JOB
from sitemap_pipeline.orchestration.site_instance import RANGE_END_TAG, RANGE_START_TAG, SiteInstance

_BACKFILL_TAG = "dagster/backfill"


class RunScope:
    """This is the part of a site that one run covers. A step finds it as `generation.scope`.

    The cultures are the run's partitions. In a run without any, they are those of its config, or else all.
    """

    def __init__(self, site_instance: SiteInstance, run: dg.DagsterRun, configured: Sequence[str] = ()) -> None:
        self._site_instance = site_instance
        self._run = run
        self._launched_with = site_instance.partitions_of(run)
        self.cultures = (list(configured) or None) if self._launched_with is None else self._launched_with
        """The cultures to read. None means all."""
        self.in_range = self._launched_with or []
        """The partitions that Dagster materializes from each step's output."""
        self.beyond_range: list[str] = []
        """The partitions that the run materializes although its range does not hold them."""

    @property
    def partitions(self) -> list[str]:
        return [*self.in_range, *self.beyond_range]

    @cached_property
    def assets(self) -> list[dg.AssetKey]:
        """The site's assets that the run is to materialize, in the order of the steps."""
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
        with deferring_interrupts():
            records = self._site_instance.instance.get_records_for_run(self._run.run_id, of_type=kind).records
        planned = {record.event_log_entry.get_dagster_event().asset_key for record in records}
        return [asset_key for asset_key in self._site_instance.names.chain() if asset_key in planned]

    def is_last(self, asset_key: dg.AssetKey) -> bool:
        """Tell whether an asset is in the last of the layers that the run has."""
        last = self.assets[-1] if self.assets else asset_key
        return any(asset_key in layer and last in layer for layer in self._site_instance.names.layers())

    def covers(self, source: str, culture: str) -> bool:
        """Tell whether the run was asked to read this source in this culture."""
        has_source = self._site_instance.names.pages(source) in self.assets
        return has_source and (self.cultures is None or culture in self.cultures)

    @cached_property
    def backfill_assets(self) -> set[dg.AssetKey]:
        """All the assets of the backfill that the run belongs to. It is empty for any other run."""
        backfill_id = self._run.tags.get(_BACKFILL_TAG)
        backfill = self._site_instance.instance.get_backfill(backfill_id) if backfill_id else None
        return set(backfill.asset_selection or ()) if backfill else set()

    @property
    def leaves_gate_to_its_backfill(self) -> bool:
        """Whether another run of the same backfill is to publish, and this one is not."""
        published = self._site_instance.names.published
        return published in self.backfill_assets and published not in self.assets

    def shares_backfill_with(self, run_id: str) -> bool:
        other = self._site_instance.instance.get_run_by_id(run_id)
        return other is not None and other.tags.get(_BACKFILL_TAG, "") == self._run.tags.get(_BACKFILL_TAG)

    def sources_unknown_at_launch(self) -> list[str]:
        """Name the sources that a run of the whole job lacks, because the site file gained them since the last load."""
        names, run = self._site_instance.names, self._run
        if run.job_name != names.prefixed(GENERATE_JOB) or run.asset_selection or run.parent_run_id:
            return []
        return [source for source in names.site.sources if names.pages(source) not in self.assets]

    def trigger(self) -> str:
        """Give the history's word for why the run was started."""
        if self._run.parent_run_id:
            return "retry"
        # The schedule and the commands say so themselves.
        if given := self._run.tags.get(TRIGGER_TAG) or automatic_trigger(self._run):
            return given
        site_store = self._site_instance.site_store
        with suppress(SitemapError):
            settings = site_store.settings.current()
            for source in site_store.site.enabled_sources(settings):
                if not all(self.covers(source, culture) for culture in site_store.site.enabled_cultures(settings)):
                    return "backfill"
        return "manual"

    def give_a_range(self) -> None:
        """Give a range to a run that has no partition, since Dagster cannot load a partitioned input without one.

        Only this process's copy of the run gets it, so a re-execution again means all the cultures of its own day. A
        range cannot have gaps, so it ends at the first one, and the cultures after that go into `beyond_range`.
        With the partitions en, de, fr and nl, a run of en, de and nl has the range en to de, and nl lies beyond.
        """
        if self._launched_with is not None:
            return
        site_store, wanted = self._site_instance.site_store, self.cultures
        with suppress(SitemapError):  # the first step reports it
            self._site_instance.sync_partitions()
            wanted = wanted or site_store.site.enabled_cultures(site_store.settings.current())
        partitions = self._site_instance.partitions()
        chosen = [culture for culture in partitions if wanted is None or culture in wanted]
        if not chosen:
            self.cultures = None if wanted is None else []
            return
        from_first_chosen = partitions[partitions.index(chosen[0]) :]
        self.in_range = list(takewhile(lambda culture: culture in chosen, from_first_chosen))
        self.beyond_range = chosen[len(self.in_range) :]
        assert isinstance(self._run.tags, dict)
        self._run.tags.update({RANGE_START_TAG: self.in_range[0], RANGE_END_TAG: self.in_range[-1]})
