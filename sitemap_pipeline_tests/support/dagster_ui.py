"""A real webserver and daemon as separate processes, and the calls that the UI makes to them."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg
import httpx

from sitemap_pipeline_tests.support.services import COMMAND, free_port, running, wait_for

BIN = Path(sys.executable).parent
REPOSITORY = {"repositoryLocationName": "sitemap_pipeline", "repositoryName": "__repository__"}
SCHEDULE = """query($schedule: ScheduleSelector!) {scheduleOrError(scheduleSelector: $schedule)
    {... on Schedule {scheduleState {id ticks {skipReason}}}}}"""


def patiently(condition, what):
    """Asks only twice a second, since each question keeps the webserver from its work."""
    return wait_for(lambda: condition() or time.sleep(0.4), 240, what)


class Ui:
    def __init__(self, port, processes=()):
        self.url = f"http://127.0.0.1:{port}"
        self.processes = processes

    def ask(self, query, **variables):
        reply = httpx.post(f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=90).json()
        assert "errors" not in reply, reply
        return next(iter(reply["data"].values()))

    def assets(self):
        return {"/".join(node["assetKey"]["path"]) for node in self.ask("{assetNodes {assetKey {path}}}")}

    def launch(self, job, config=None, *, tags=None, assets=None):
        selection = {"assetSelection": [{"path": key.split("/")} for key in assets]} if assets else {}
        found = self.ask(
            "mutation($run: ExecutionParams!) {launchRun(executionParams: $run) "
            "{__typename ... on LaunchRunSuccess {run {id}} ... on PythonError {message}}}",
            run={
                "selector": {**REPOSITORY, "jobName": job, **selection},
                "runConfigData": config or {},
                "executionMetadata": {"tags": [{"key": key, "value": value} for key, value in (tags or {}).items()]},
            },
        )
        assert "run" in found, found
        return found["run"]["id"]

    def schedule_state(self):
        return self.ask(SCHEDULE, schedule=REPOSITORY | {"scheduleName": "generate_when_due"})["scheduleState"]

    def runs(self):
        """Newest first, without the hourly housekeeping."""
        found = self.ask("{runsOrError {... on Runs {results {id status jobName creationTime tags {key value}}}}}")[
            "results"
        ]
        return [
            run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}}
            for run in found
            if run["jobName"] != "housekeeping"
        ]

    def run(self, run_id):
        return next(run for run in self.runs() if run["id"] == run_id)

    def wait_for_stage(self, run_id, stage):
        patiently(lambda: self.run(run_id)["tags"].get("sitemap/stage") == stage, f"the stage {stage}")

    def wait(self, run_id):
        patiently(lambda: self.run(run_id)["status"] in ("SUCCESS", "FAILURE", "CANCELED"), "the run's end")
        return self.run(run_id)["status"]


@contextmanager
def dagster_services(site_file, **variables):
    """As the deployment page starts them."""
    environment = os.environ | {"SITEMAP_SITE": str(site_file)} | variables
    home = subprocess.run(
        [*COMMAND, "home"], env=environment, check=True, capture_output=True, text=True
    ).stdout.strip()
    with _services(home, environment) as ui:
        yield ui


@contextmanager
def services_in(home):
    """For a Dagster home of someone else's, which holds a workspace.yaml."""
    # On new SQLite files, the daemon and the webserver would race to create the tables.
    with dg.DagsterInstance.local_temp(str(home)) as instance:
        instance.get_asset_keys()
    with _services(home, os.environ) as ui:
        yield ui


@contextmanager
def _services(home, environment):
    options, port = {"env": environment | {"DAGSTER_HOME": str(home)}, "cwd": home}, free_port()
    with ExitStack() as stack:
        daemon = stack.enter_context(running([BIN / "dagster-daemon", "run"], **options))
        words = [BIN / "dagster-webserver", "-h", "127.0.0.1", "-p", port]
        ui = Ui(port, [daemon, stack.enter_context(running(words, port=port, **options))])
        wait_for(ui.assets, what="loading the definitions")
        yield ui
