"""The store and Dagster's state stay bounded. Set SITEMAP_TEST_REFRESHES=1000 for a long trial."""

import os

from sitemap_pipeline_tests.support.faults import contents

REFRESHES = int(os.environ.get("SITEMAP_TEST_REFRESHES", 15))


def sizes(dagster):
    """Dagster's runs, its rows about them, the store's objects, and the bytes of both."""
    files = [
        file for file in (dagster.shop.folder / ".sitemap").rglob("*") if file.is_file() and ".db-" not in file.name
    ]
    with dagster.instance.event_log_storage.index_connection() as connection:
        tables = ("event_logs", "asset_check_executions", "asset_event_tags")
        rows = sum(connection.exec_driver_sql(f"select count(*) from {table}").scalar() for table in tables)
    on_disk = sum(file.stat().st_size for file in files)
    return dagster.instance.get_runs_count(), rows, len(contents(dagster.shop.site_store.store)), on_disk


def assert_bounded(seen):
    print(seen)
    assert len({(runs, rows) for runs, rows, _, _ in seen}) == 1
    assert seen[-1][2] <= seen[0][2] + 2 and seen[-1][3] < 1.5 * seen[0][3]


def test_over_200_publications(shop, dagster_on_disk):
    """Dagster makes every tenth publication, with the watchdog after it. The step functions alone make the others."""
    seen = []
    shop.site(settings={"history_days": 1, "urls_per_file": 2})
    for number in range(1, 201):
        shop.ids(range(number, number + 1 + number % 5))
        if number % 10:
            assert shop.generate().changed
            continue
        assert dagster_on_disk.generate().status == "published"
        dagster_on_disk.watch()
        if number % 40 == 0:
            shop.clock.ahead += 2 * 86_400
            dagster_on_disk.keep_house()
            seen.append(sizes(dagster_on_disk))
    assert_bounded(seen)


def test_over_many_refreshes_that_find_nothing_long_before_history_days_have_passed(shop, dagster_on_disk):
    seen = []
    shop.site({"refresh_minutes": 1, "incremental": {"cursor": "id"}}, settings={"interval_minutes": 10_080})
    shop.ids([1]).save(schedule_enabled=True) and dagster_on_disk.generate()
    for number in range(1, REFRESHES + 1):
        shop.clock.ahead += 60
        dagster_on_disk.watch()
        request = dagster_on_disk.tick()
        assert dagster_on_disk.materialize(run_config=request.run_config, tags=request.tags).status == "unchanged"
        if number % (REFRESHES // 3) == 0:
            shop.clock.ahead += 3700
            dagster_on_disk.keep_house()
            seen.append(sizes(dagster_on_disk))
    assert_bounded(seen)
