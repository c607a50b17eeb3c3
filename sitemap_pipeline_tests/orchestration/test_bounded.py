from sitemap_pipeline_tests.support.faults import contents


def test_the_store_and_dagsters_state_stay_bounded_over_200_publications(shop, dagster):
    """Dagster makes every fifth publication, with the watchdog after it. The step functions alone make the others."""

    def sizes():
        files = [file for file in (shop.folder / ".sitemap").rglob("*") if file.is_file() and ".db-" not in file.name]
        with dagster.instance.event_log_storage.index_connection() as connection:
            tables = ("event_logs", "asset_check_executions", "asset_event_tags")
            rows = sum(connection.exec_driver_sql(f"select count(*) from {table}").scalar() for table in tables)
        on_disk = sum(file.stat().st_size for file in files)
        return dagster.instance.get_runs_count(), rows, len(contents(shop.home.store)), on_disk

    seen = []
    shop.site(settings={"history_days": 1, "urls_per_file": 2})
    for number in range(1, 201):
        shop.ids(range(number, number + 1 + number % 5))
        if number % 5:
            assert shop.generate().changed
            continue
        assert dagster.generate().status == "published"
        dagster.watch()
        if number % 20 == 0:
            shop.clock.ahead += 2 * 86_400
            dagster.keep_house()
            seen.append(sizes())
    print(seen)
    assert {(runs, rows) for runs, rows, _, _ in seen} == {(1, seen[0][1])}
    assert seen[-1][2] <= seen[0][2] + 2 and seen[-1][3] < 1.5 * seen[0][3]
