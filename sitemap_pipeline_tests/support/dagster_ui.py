"""A real webserver and daemon as separate processes, and the calls that the UI makes to them."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from sitemap_pipeline_tests.support.services import COMMAND, free_port, running, wait_for

BIN = Path(sys.executable).parent
REPOSITORY = {"repositoryLocationName": "sitemap_pipeline", "repositoryName": "__repository__"}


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

    def backfill(self, **parameters):
        found = self.ask(
            "mutation($backfill: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $backfill) "
            "{__typename ... on LaunchBackfillSuccess {backfillId} ... on PythonError {message}}}",
            backfill=parameters,
        )
        assert "backfillId" in found, found
        query = "query($id: String!) {partitionBackfillOrError(backfillId: $id) {... on PartitionBackfill {status}}}"
        wait_for(lambda: self.ask(query, id=found["backfillId"])["status"] != "REQUESTED", 180, "the backfill's end")
        return self.ask(query, id=found["backfillId"])["status"]

    def runs(self):
        """Newest first, without the hourly housekeeping."""
        found = self.ask("{runsOrError {... on Runs {results {id status jobName tags {key value}}}}}")["results"]
        return [
            run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}}
            for run in found
            if run["jobName"] != "housekeeping"
        ]

    def run(self, run_id):
        return next(run for run in self.runs() if run["id"] == run_id)

    def wait(self, run_id, seconds=120):
        wait_for(lambda: self.run(run_id)["status"] in ("SUCCESS", "FAILURE", "CANCELED"), seconds, "the run's end")
        return self.run(run_id)["status"]


@contextmanager
def dagster_services(site_file, **variables):
    """As the deployment page starts them."""
    environment = os.environ | {"SITEMAP_SITE": str(site_file)} | variables
    home = subprocess.run(
        [*COMMAND, "home"], env=environment, check=True, capture_output=True, text=True
    ).stdout.strip()
    options, port = {"env": environment | {"DAGSTER_HOME": home}, "cwd": home}, free_port()
    with ExitStack() as stack:
        daemon = stack.enter_context(running([BIN / "dagster-daemon", "run"], **options))
        words = [BIN / "dagster-webserver", "-h", "127.0.0.1", "-p", port]
        ui = Ui(port, [daemon, stack.enter_context(running(words, port=port, **options))])
        wait_for(ui.assets, what="loading the definitions")
        yield ui
