import os

import dagster as dg
from sitemap_pipeline.orchestration.upkeep import Upkeep

from sitemap_pipeline.orchestration import launching
from sitemap_pipeline.orchestration.dagster_home import open_instance
from sitemap_pipeline.orchestration.definitions import definitions_of
from sitemap_pipeline.orchestration.history import Status, generation_tags


def unfinished_run(upkeep, status=Status.STARTED):
    job = definitions_of(upkeep.home).resolve_job_def("generate_sitemap")
    return upkeep.instance.create_run_for_job(job, status=status, tags=generation_tags(upkeep.names)).run_id


def test_clearing_hides_finished_runs_only(shop, dagster):
    shop.ids([1])
    launching.generate(dagster())
    active = unfinished_run(dagster())
    launching.run_job(dagster(), "clear_history")
    assert [row["run_id"] for row in dagster().history.rows()] == [active]
    assert shop.paths() == ["/p/1"]


def test_old_runs_go_with_their_files_but_not_those_behind_a_publication(shop, dagster):
    runs = [launching.generate(shop.ids([number]) and dagster())["run_id"] for number in (1, 2, 3, 3)]
    restore = launching.run_job(dagster(), "restore_previous", {"confirm": True})["run_id"]
    active = unfinished_run(dagster())
    shop.save(history_days=2)
    for days, deleted in ((1.9, 0), (2.1, 2)):
        shop.clock.ahead = days * 86_400
        shop.home.lock.take(active)
        assert dagster().housekeep()["runs_deleted"] == deleted
    kept = {runs[1], runs[2], restore, active}
    assert set(dagster().instance.get_run_ids()) == kept
    assert {file.stem for file in (shop.folder / ".sitemap/history/runs").iterdir() if ".db-" not in file.name} == {
        *kept,
        "index",
    }
    assert shop.restore().manifest.urls == 1


def test_a_run_whose_lock_has_lapsed_is_failed(shop, dagster):
    run = unfinished_run(dagster())
    assert dagster().fail_dead_runs() == []
    shop.home.lock.take(run)
    shop.clock.ahead = 29
    assert dagster().active_run() == run
    shop.clock.ahead = 31
    assert dagster().active_run() is None
    assert "died" in dagster().history.row(run)["message"]


def test_so_is_one_that_died_before_it_took_the_lock(shop, dagster):
    run = unfinished_run(dagster(), Status.STARTED)
    shop.clock.ahead = 41
    assert dagster().fail_dead_runs() == [run]


def test_the_schedule_asks_for_all_cultures_when_due_and_backs_off(shop, dagster):
    def tick():
        schedule = definitions_of(shop.home).resolve_schedule_def("generate_when_due")
        assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
        return schedule(dg.build_schedule_context(dagster().instance))

    assert "schedule_enabled is false" in tick().skip_message
    shop.site(cultures=["en", "de"]).save(schedule_enabled=True)
    assert tick().tags["dagster/asset_partition_range_end"] == "de"
    assert launching.generate(dagster())["status"] == "failed"
    assert "backing off after 1" in tick().skip_message
    shop.clock.ahead = 301
    assert isinstance(tick(), dg.RunRequest)


def test_runs_are_pruned_on_postgresql_too(shop, postgres):
    os.environ["DAGSTER_POSTGRES_URL"] = postgres
    with open_instance(shop.home.site) as instance:
        upkeep = Upkeep(shop.ids([1]).home, instance)
        kept, _ = (launching.generate(upkeep)["run_id"] for _ in range(2))
        shop.clock.ahead = 31 * 86_400
        assert upkeep.housekeep()["runs_deleted"] == 1
        with instance.event_log_storage.index_connection() as connection:
            assert connection.exec_driver_sql("select distinct run_id from asset_check_executions").all() == [(kept,)]
