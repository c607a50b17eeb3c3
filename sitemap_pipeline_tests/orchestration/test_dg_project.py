"""The Component in a `dg` project that has its own asset, resource, job and pool, on a stock dagster.yaml."""

import os
import subprocess

import yaml

from sitemap_pipeline.publication.site_store import open_site
from sitemap_pipeline_tests.support.dagster_ui import BIN, patiently, services_in

PYPROJECT = """
[project]
name = "acme"
version = "1"
[tool.dg]
directory_type = "project"
[tool.dg.project]
root_module = "acme"
code_location_name = "sitemap_pipeline"
"""
DEFINITIONS = """
from pathlib import Path
import dagster as dg

@dg.definitions
def defs():
    own = dg.load_from_defs_folder(path_within_project=Path(__file__).parent)
    return dg.Definitions.merge(own, dg.Definitions(executor=dg.in_process_executor))
"""
WAREHOUSE = """
import dagster as dg
from dagster_duckdb import DuckDBResource

@dg.asset(key=["warehouse", "products"], pool="warehouse")
def products(duckdb: DuckDBResource) -> None:
    with duckdb.get_connection() as connection:
        connection.execute("create or replace table products as select 1 id, 'pump' slug")

load_products = dg.define_asset_job("load_products", [products])
"""
RESOURCES = """
import dagster as dg
from dagster_duckdb import DuckDBResource

@dg.definitions
def resources():
    return dg.Definitions(resources={"duckdb": DuckDBResource(database=DATABASE)})
"""
ROWS = """
def products(duckdb):
    with duckdb.get_connection() as connection:
        return connection.sql("select * from products").pl()
"""
STOCK = "telemetry: {enabled: false}"
WORKSPACE = "load_from: [{python_module: {module_name: acme.definitions, location_name: sitemap_pipeline}}]"
EVALUATIONS = """{assetConditionEvaluationRecordsOrError(assetKey: {path: ["pages", "products"]}, limit: 5)
    {... on AssetConditionEvaluationRecords {records {id}}}}"""


def test_one_materialization_upstream_leads_to_one_whole_run_that_publishes(tmp_path):
    def run_dg(*words):
        done = subprocess.run([BIN / "dg", *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    files = {
        "pyproject.toml": PYPROJECT,
        "src/acme/__init__.py": "",
        "src/acme/definitions.py": DEFINITIONS,
        "src/acme/defs/__init__.py": "",
        "src/acme/defs/warehouse.py": WAREHOUSE,
        "src/acme/defs/resources.py": RESOURCES.replace("DATABASE", repr(str(tmp_path / "warehouse.duckdb"))),
        "src/acme/rows.py": ROWS,
        "dagster/dagster.yaml": STOCK,
        "dagster/workspace.yaml": WORKSPACE,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "src"), os.environ.get("PYTHONPATH", "")])
    os.environ["DAGSTER_DG_UPDATE_CHECK_ENABLED"] = os.environ["DG_UPDATE_CHECK_ENABLED"] = "0"
    assert '"sitemap_pipeline.SitemapComponent"' in run_dg("list", "components", "--json")
    run_dg("scaffold", "defs", "sitemap_pipeline.SitemapComponent", "sitemap")

    folder = tmp_path / "src/acme/defs/sitemap"
    component, site = (yaml.safe_load((folder / name).read_text()) for name in ("defs.yaml", "sitemap.yaml"))
    component["attributes"] |= {"group_name": "seo", "automation_condition": "{{ dg.AutomationCondition.eager() }}"}
    site["cultures"]["de-DE"] = {"prefix": "/de"}
    source = {"python": "acme.rows:products", "key": "id", "path": "/p/{slug}", "deps": ["warehouse/products"]}
    site["sources"]["products"] = source
    (folder / "defs.yaml").write_text(yaml.safe_dump(component))
    (folder / "sitemap.yaml").write_text(yaml.safe_dump(site, sort_keys=False))

    with services_in(tmp_path / "dagster") as ui:
        # Dagster's sensor for automation conditions is off until someone turns it on.
        sensor = {"repositoryLocationName": "sitemap_pipeline", "repositoryName": "__repository__"}
        sensor["sensorName"] = "default_automation_condition_sensor"
        ui.ask("mutation($sensor: SensorSelector!) {startSensor(sensorSelector: $sensor) {__typename}}", sensor=sensor)
        patiently(lambda: ui.ask(EVALUATIONS)["records"], "the condition's first evaluation")
        theirs = ui.launch("load_products")
        assert ui.wait(theirs) == "SUCCESS"
        ours = patiently(lambda: [run for run in ui.runs() if run["id"] != theirs], "the sitemap's run")[0]["id"]
        assert ui.wait(ours) == "SUCCESS"
        assert [run["id"] for run in ui.runs()] == [ours, theirs]
        assert [ui.run(ours)["tags"][f"sitemap/{name}"] for name in ("trigger", "status")] == [
            "automation",
            "published",
        ]
        assert not any("sitemap/" in tag for tag in ui.run(theirs)["tags"])
        assert {pool for asset in ui.ask("{assetNodes {pools}}") for pool in asset["pools"]} == {"warehouse"}
    counts = open_site(folder / "sitemap.yaml").publications.pointer().current.counts
    assert counts == {"static": {"en-US": 2, "de-DE": 2}, "products": {"en-US": 1, "de-DE": 1}}
    assert (tmp_path / "dagster/dagster.yaml").read_text() == STOCK
