"""A real daemon and webserver, as separate processes."""

import os
import time

from sitemap_pipeline_tests.support.dagster_ui import dagster_services
from sitemap_pipeline_tests.support.services import kill_tree, wait_for

TICKS = """{scheduleOrError(scheduleSelector: {repositoryLocationName: "sitemap_pipeline",
    repositoryName: "__repository__", scheduleName: "generate_when_due"})
    {... on Schedule {scheduleState {ticks {status skipReason}}}}}"""
WAITING = """
import pathlib, time
def pages():
    while pathlib.Path({!r}).exists():
        time.sleep(0.1)
    yield {{'path': '/'}}
"""


def test_the_daemon_publishes_once_when_due_and_then_waits(shop):
    shop.site(cultures=["en", "de"]).ids([1]).save(schedule_enabled=True, interval_minutes=15)
    with dagster_services(shop.file) as ui:

        def reasons():
            return [tick["skipReason"] or "" for tick in ui.ask(TICKS)["scheduleState"]["ticks"]]

        wait_for(lambda: time.sleep(2) or any("15 minutes after the last success" in each for each in reasons()), 240)
    assert [(run["trigger"], run["status"], run["urls"]) for run in shop.cli("history", "--json").json] == [
        ("scheduled", "published", 2)
    ]


def test_one_run_at_a_time_and_the_next_starts_after_everything_was_killed(shop, postgres):
    (hold := shop.folder / "hold").touch()
    (shop.folder / "waiting.py").write_text(WAITING.format(str(hold)))
    shop.site(sources={"items": {"python": "waiting:pages"}}, cultures=["en", "de"])
    os.environ["DAGSTER_POSTGRES_URL"] = postgres
    with dagster_services(shop.file) as ui:
        first = ui.launch("generate_sitemap")
        second = ui.launch("generate_sitemap")
        assert ui.wait(second) == "CANCELED" and first in ui.run(second)["tags"]["sitemap/message"]
        wait_for(lambda: ui.run(first)["tags"]["sitemap/stage"] == "reading items", 120)
        assert first in shop.cli("generate", status=3).stderr

        queued = ui.launch("generate_sitemap", tags={"dagster/backfill": "one", "dagster/partition": "de"})
        time.sleep(3)
        assert ui.run(queued)["status"] == "QUEUED"
        assert set(shop.cli("cancel", "--json").json["cancelled"]) == {first, queued}

        killed = ui.launch("generate_sitemap")
        wait_for(lambda: ui.run(killed)["tags"]["sitemap/stage"] == "reading items", 120)
        queued = ui.launch("generate_sitemap", tags={"dagster/backfill": "two"})
        for process in ui.processes:
            kill_tree(process)
    hold.unlink()
    with dagster_services(shop.file) as ui:
        wait_for(lambda: ui.run(queued)["status"] != "QUEUED", 60, "the next run's start")
        assert (ui.run(killed)["status"], ui.wait(queued)) == ("FAILURE", "SUCCESS")
    assert shop.paths() == ["/de/", "/en/"]
    assert not (shop.folder / ".sitemap" / "history").exists()
