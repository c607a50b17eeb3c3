"""A real daemon and webserver, as separate processes."""

import os
import time
from contextlib import closing

import psycopg2

from sitemap_pipeline_tests.support.crawler import on_port
from sitemap_pipeline_tests.support.dagster_ui import dagster_services, patiently, services_in
from sitemap_pipeline_tests.support.services import kill_tree, public_app

WAITING = """
import pathlib, time
def pages():
    while pathlib.Path(__file__).with_name("hold").exists():
        time.sleep(0.1)
    yield {"path": "/"}
"""
PROJECT = "from sitemap_pipeline import build_definitions\ndefs = build_definitions({!r})\n"
WORKSPACE = "load_from: [{python_file: {relative_path: project.py, location_name: sitemap_pipeline}}]"
# Nothing here is of this package.
INSTANCE = """
run_monitoring: {enabled: true, poll_interval_seconds: 5}
run_retries: {enabled: true, max_retries: 1}
run_queue: {dequeue_interval_seconds: 1}
telemetry: {enabled: false}
"""
CHAIN = ["pages/items", "chunks/items", "validated_sitemap", "published_sitemap"]


def test_the_daemon_publishes_when_due_and_a_refresh_serves_a_new_row_within_two_minutes(shop, postgres):
    def execute(statement):
        with closing(psycopg2.connect(postgres)) as connection, connection:
            connection.cursor().execute(statement)

    def has_published(path):
        return shop.site_store.publications.pointer().current and path in shop.paths()

    execute("create table items as select 1 id, 'old' slug, now() changed_at")
    source = {"incremental": {"cursor": "changed_at"}, "refresh_minutes": 1}
    shop.site(source, databases={"main": postgres}, cultures=["en", "de"]).save(schedule_enabled=True)
    with dagster_services(shop.file) as ui, public_app(shop.file) as port:
        patiently(lambda: has_published("/de/p/old"), "the first publication")
        execute("insert into items values (2, 'new', now())")
        inserted_at = time.time()
        patiently(lambda: "/de/p/new" in on_port(port)("/sitemap-items-de-1.xml").text, "the refresh")
        print(f"The row was served {time.time() - inserted_at:.0f} s after it was inserted.")
        # The tick is what the product decides. How long a process then takes to start depends on the machine.
        assert ui.runs()[0]["creationTime"] - inserted_at < 100
        assert [ui.wait(run["id"]) for run in ui.runs()[:1]] == ["SUCCESS"]
        state = ui.schedule_state()
        ui.ask("mutation($id: String!) {stopRunningSchedule(id: $id) {__typename}}", id=state["id"])
    assert "generate_when_due is stopped in Dagster" in shop.cli("status", "--json").json["schedule"]
    history = [(run["trigger"], run["status"], run["urls"]) for run in shop.cli("history", "--json").json]
    assert [row for row in history if row[1] == "published"] == [
        ("refresh", "published", 4),
        ("scheduled", "published", 2),
    ]


def test_on_a_stock_instance_with_a_process_for_each_step_one_run_goes_at_a_time_and_recovers(shop):
    """Dagster's own asset job runs on the multiprocess executor, with run monitoring and run retries on."""
    dagster_home, hold = shop.folder / "dagster", shop.folder / "hold"
    dagster_home.mkdir()
    files = {"dagster.yaml": INSTANCE, "workspace.yaml": WORKSPACE, "project.py": PROJECT.format(str(shop.file))}
    for name, text in files.items():
        (dagster_home / name).write_text(text)
    (shop.folder / "waiting.py").write_text(WAITING)
    hold.touch()
    shop.site(sources={"items": {"python": "waiting:pages"}}, cultures=["en", "de"])
    os.environ["DAGSTER_HOME"] = str(dagster_home)
    with services_in(dagster_home) as ui:
        first = ui.launch("__ASSET_JOB", assets=CHAIN)
        ui.wait_for_stage(first, "reading items")
        second = ui.launch("generate_sitemap")
        assert ui.wait(second) == "CANCELED" and first in ui.run(second)["tags"]["sitemap/message"]
        assert first in shop.cli("generate", status=3).stderr
        assert shop.cli("cancel", "--json").json["cancelled"] == [first]
        assert ui.wait(first) == "CANCELED"

        killed = ui.launch("__ASSET_JOB", assets=CHAIN, tags={"dagster/retry_strategy": "ALL_STEPS"})
        ui.wait_for_stage(killed, "reading items")
        for process in ui.processes:
            kill_tree(process)
    hold.unlink()
    with services_in(dagster_home) as ui:
        retry = patiently(lambda: len(ui.runs()) == 4 and ui.runs()[0]["id"], "Dagster's own retry")
        assert ui.run(killed)["status"] == "FAILURE" and "died" in ui.run(killed)["tags"]["sitemap/message"]
        ui.wait_for_stage(retry, "building")
        # It keeps the lock from one step's process to the next, until it has published.
        while (holder := shop.site_store.lock.holder()) and not shop.site_store.publications.pointer().current:
            assert holder == retry
            time.sleep(0.05)
        assert shop.paths() == ["/de/", "/en/"]
        assert (ui.wait(retry), shop.site_store.lock.holder()) == ("SUCCESS", None)
