"""The history, dead runs, housekeeping and the schedule."""

import os
from functools import partial

import dagster as dg
import pytest

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.cancelling import cancel_generations
from sitemap_pipeline.orchestration.dagster_home import open_instance
from sitemap_pipeline.orchestration.history import RunStatus
from sitemap_pipeline_tests.support.in_dagster import ShopInDagster
from sitemap_pipeline_tests.support.shop import ITEMS

DAY = 86_400


def test_clearing_hides_finished_runs_only(shop, dagster):
    shop.ids([1]) and dagster.generate()
    active = dagster.unfinished_run()
    dagster.run_job("clear_history")
    assert [row.run_id for row in dagster.site.history.rows()] == [active]
    assert dagster.shown("sitemap_history")["History"] == "The history is empty."
    assert shop.paths() == ["/p/1"]


def test_a_site_of_another_environment_neither_clears_nor_cancels(shop, dagster):
    shop.ids([1]) and dagster.generate()
    queued = dagster.unfinished_run(RunStatus.STARTING)
    shop.site(environment="staging")
    for action in (dagster.site.clear_history, partial(cancel_generations, dagster.site)):
        with pytest.raises(SitemapError, match="production"):
            action()
    assert [row.status for row in dagster.site.history.rows()] == ["running", "published"]
    assert dagster.site.active_run() == queued


def test_housekeeping_says_when_it_finds_damage(shop, dagster):
    shop.ids([1]).generate().site_store.store.put(shop.manifest.chunks[0].object_key, b"damaged")
    assert "Damaged, and rebuilt by the next run: 1." in dagster.run_job("housekeeping").message


def test_old_runs_go_with_their_files_but_not_those_behind_a_publication(shop, dagster_on_disk):
    runs = [shop.ids([number]) and dagster_on_disk.generate().run_id for number in (1, 2, 3, 3, 3)]
    restore = dagster_on_disk.run_job("restore_previous", confirm=True).run_id
    active = dagster_on_disk.unfinished_run()
    shop.save(history_days=2)
    for days, deleted in ((1.9, 0), (2.1, 2)):
        shop.clock.ahead = days * DAY
        shop.site_store.lock.take(active)
        assert dagster_on_disk.keep_house().runs_deleted == deleted
    kept = {runs[1], runs[2], runs[4], restore, active}
    assert set(dagster_on_disk.instance.get_run_ids()) == kept
    databases = [file for file in (shop.folder / ".sitemap/history/runs").iterdir() if ".db-" not in file.name]
    assert {file.stem for file in databases} == {*kept, "index"}
    assert shop.restore().manifest.urls == 1


def test_the_run_whose_check_results_are_on_show_is_kept(shop, dagster):
    shop.rows([None])
    refused = [dagster.generate().run_id for _ in range(2)]
    dagster.materialize("pages/items", "chunks/items")
    shop.clock.ahead = 40 * DAY
    assert dagster.keep_house().runs_deleted == 1
    assert dagster.instance.get_run_by_id(refused[1])


def test_runs_are_pruned_on_postgresql_too(shop, postgres):
    os.environ["DAGSTER_POSTGRES_URL"] = postgres
    with open_instance(shop.ids([1]).site_store.site) as instance:
        dagster = ShopInDagster(shop, instance)
        runs = [dagster.generate().run_id for _ in range(3)]
        shop.clock.ahead = 31 * DAY
        assert dagster.keep_house().runs_deleted == 1
        with instance.event_log_storage.index_connection() as connection:
            with_checks = connection.exec_driver_sql("select distinct run_id from asset_check_executions").scalars()
            assert set(with_checks) == {runs[0], runs[2]}


def test_housekeeping_goes_on_where_runs_cannot_be_deleted(shop, dagster, monkeypatch):
    def refuse(run_id):
        raise NotImplementedError

    for number in range(3):
        shop.ids([number]) and dagster.generate()
    monkeypatch.setattr(dagster.instance, "delete_run", refuse)
    shop.clock.ahead = 40 * DAY
    message = dagster.run_job("housekeeping").message
    assert "does not let old runs be deleted" in message and "Stored objects deleted: 0." not in message


def test_a_run_whose_lock_has_lapsed_is_failed_and_shown(shop, dagster):
    run = dagster.unfinished_run()
    shop.site_store.lock.take(run)
    shop.clock.ahead = 25
    assert dagster.site.active_run() == run
    shop.clock.ahead = 31
    assert dagster.site.active_run() is None
    dagster.watch()
    assert "died" in dagster.history_table()[0]["message"]


def test_a_run_that_is_slow_to_start_is_left_to_start_and_soon_blocks_nothing(shop, dagster):
    run = dagster.unfinished_run(RunStatus.STARTING)
    shop.clock.ahead = 60
    assert dagster.site.active_run() == run
    shop.clock.ahead = 1800
    assert (dagster.site.active_run(), dagster.site.history.row(run).status) == (None, "running")
    shop.clock.ahead = 3700
    dagster.site.fail_dead_runs()
    assert "died" in dagster.site.history.row(run).message


def test_a_run_that_waits_between_steps_keeps_the_lock_and_is_not_taken_for_dead(shop, dagster):
    run = dagster.unfinished_run()
    shop.site_store.lock.take(run, run_pid=0)
    shop.clock.ahead = 200
    assert dagster.site.lock_holder() == run
    shop.clock.ahead = 400
    assert (dagster.site.lock_holder(), dagster.site.history.row(run).status) == (None, "running")


def test_the_schedule_asks_for_a_changes_only_run_when_due_and_backs_off(shop, dagster_on_disk):
    assert "schedule_enabled is false" in dagster_on_disk.tick().skip_message
    shop.save(schedule_enabled=True)
    request = dagster_on_disk.tick()
    assert request.run_config == {"resources": {"sitemap_generation": {"config": {"changes_only": True}}}}
    assert dagster_on_disk.generate().status == "failed"
    assert "backing off after 1" in dagster_on_disk.tick().skip_message
    shop.clock.ahead = 301
    assert isinstance(dagster_on_disk.tick(), dg.RunRequest)


def test_a_refresh_reads_one_source_and_is_deleted_early_if_it_found_nothing(shop, dagster_on_disk):
    def refresh():
        shop.clock.ahead += 120
        request = dagster_on_disk.tick()
        assets = [asset_key.to_user_string() for asset_key in request.asset_selection]
        assert "pages/items" in assets and "pages/static" not in assets
        return dagster_on_disk.materialize(*assets, run_config=request.run_config, tags=request.tags)

    shop.site(sources={"items": ITEMS | {"refresh_minutes": 2}, "static": {"pages": ["/"]}})
    shop.ids([1]).save(schedule_enabled=True) and dagster_on_disk.generate()
    idle = [refresh() for _ in range(3)]
    changed = shop.ids([1, 2]) and refresh()
    assert [(row.trigger, row.status) for row in (idle[0], changed)] == [
        ("refresh", "unchanged"),
        ("refresh", "published"),
    ]
    assert len(dagster_on_disk.history_table()) == 2
    shop.clock.ahead += 86_400
    request = dagster_on_disk.tick()
    whole = dagster_on_disk.materialize(run_config=request.run_config, tags=request.tags)
    assert (whole.trigger, whole.status) == ("scheduled", "unchanged")
    dagster_on_disk.generate()
    assert dagster_on_disk.keep_house().runs_deleted == 3


def test_an_automatic_run_does_not_undo_a_restore_and_an_operators_run_ends_the_wait(shop, dagster):
    shop.ids([1]).generate().ids([2]).generate().restore()
    automatic = {"dagster/auto_materialize": "true"}
    row = dagster.materialize(tags=automatic)
    assert (row.trigger, row.status, shop.paths()) == ("automation", "cancelled", ["/p/1"])
    assert "a restore holds" in row.message
    assert dagster.generate().status == "published"
    assert dagster.materialize(tags=automatic).status == "unchanged"
