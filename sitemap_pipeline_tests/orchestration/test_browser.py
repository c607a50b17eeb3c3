"""An operator's day in real Chromium, on PostgreSQL and MinIO, and after each step what a crawler gets."""

import json
import re
from contextlib import closing

import psycopg2
import pytest
from playwright.sync_api import expect, sync_playwright

from sitemap_pipeline_tests.support.crawler import crawl, on_port
from sitemap_pipeline_tests.support.dagster_ui import dagster_services, patiently
from sitemap_pipeline_tests.support.proxy import http_server
from sitemap_pipeline_tests.support.services import program, public_app, wait_for
from sitemap_pipeline_tests.support.shop import EN_DE, ORIGIN

JOBS = "/locations/sitemap_pipeline/jobs"
SLEEPING = "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"


@pytest.fixture
def page():
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(90_000)
        yield page
        browser.close()


class Operator:
    """Each method that starts a run returns its id."""

    def __init__(self, page, ui):
        self.page, self.ui = page, ui

    def press_to_launch(self, button):
        known = {run["id"] for run in self.ui.runs()}
        button.click()
        return patiently(lambda: self.page.wait_for_timeout(100) or self._new_runs(known), "the run's start")[0]

    def type_and_launch(self, op, config):
        editor = self.page.locator(".CodeMirror").first
        editor.evaluate("(node, text) => node.CodeMirror.setValue(text)", f"ops:\n  {op}:\n    config: {config}")
        self.page.wait_for_timeout(2000)
        return self.press_to_launch(self.page.get_by_role("button", name="Launch Run"))

    def launchpad(self, job, config):
        self.page.goto(f"{self.ui.url}{JOBS}/{job}/playground")
        return self.type_and_launch(job, config)

    def materialize(self, path, culture=None):
        self.page.goto(self.ui.url + path)
        self.page.get_by_role("button", name="Materialize all").click()
        if culture:
            self.page.get_by_text("Select a partition or create one").click()
            self.page.get_by_text(culture, exact=True).filter(visible=True).last.click()
            self.page.get_by_text("Launch runs to materialize").click()
        else:
            self.page.get_by_role("button", name="All", exact=True).click()
        return self.press_to_launch(self.page.get_by_role("button", name=re.compile("^Launch")).last)

    def reexecute(self, run_id):
        self.page.goto(f"{self.ui.url}/runs/{run_id}")
        return self.press_to_launch(self.page.get_by_role("button", name="Re-execute all"))

    def sees(self, text, path=None):
        if path:
            self.page.goto(self.ui.url + path)
        expect(self.page.get_by_text(text).first).to_be_visible(timeout=60_000)

    def _new_runs(self, known):
        return [run["id"] for run in self.ui.runs() if run["id"] not in known]


def test_an_operator_needs_nothing_but_the_ui(shop, postgres, bucket, page):
    def execute(statement):
        with closing(psycopg2.connect(postgres)) as connection, connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.description and cursor.fetchone()[0]

    def crawlers_get(*paths):
        wait_for(lambda: get("/sitemap.xml").status_code == 200 and crawl(get) == {ORIGIN + p for p in paths}, 10)

    def indexnow(request):
        submitted.append(sorted(json.loads(request.body)["urlList"]))
        return 200, {}, b""

    submitted = []
    execute("create view items as select 1 id, '1' slug")
    shop.site(cultures=EN_DE | {"fr": {}}, databases={"main": postgres}, store=f"s3://{bucket}")
    with (
        http_server(indexnow) as indexnow_port,
        dagster_services(shop.file, DAGSTER_POSTGRES_URL=postgres) as ui,
        public_app(shop.file) as port,
    ):
        get, operator = on_port(port), Operator(page, ui)
        settings = f"cultures: [en, de], indexnow_key: generate, indexnow_endpoint: 'http://127.0.0.1:{indexnow_port}/'"
        assert ui.wait(operator.launchpad("save_settings", f"{{{settings}}}")) == "SUCCESS"
        assert get("/sitemap.xml").status_code == 503

        # A run that begins in Lineage is whole, so when it fails, Re-execute publishes.
        execute("alter view items rename to elsewhere")
        failed = operator.materialize("/asset-groups")
        assert (ui.wait(failed), ui.run(failed)["tags"]["sitemap/trigger"]) == ("FAILURE", "manual")
        execute("alter view elsewhere rename to items")
        retried = operator.reexecute(failed)
        assert (ui.wait(retried), ui.run(retried)["tags"]["sitemap/message"], len(ui.runs())) == ("SUCCESS", "", 3)
        crawlers_get("/p/1", "/de/p/1")

        execute("create or replace view items as select id, id::text slug from generate_series(1, 2) id")
        backfill = operator.materialize(f"{JOBS}/generate_sitemap", "de")
        assert (ui.wait(backfill), ui.run(backfill)["tags"]["sitemap/trigger"]) == ("SUCCESS", "backfill")
        crawlers_get("/p/1", "/de/p/1", "/de/p/2")
        assert submitted == [[f"{ORIGIN}/de/p/2"]]
        operator.sees("1 added, 0 removed, 0 changed.", "/assets/published_sitemap")

        execute("create or replace view items as select 1 id, pg_sleep(600)::text slug")
        stuck = operator.reexecute(backfill)
        patiently(lambda: execute(SLEEPING), "the query's start")
        page.goto(f"{ui.url}/runs/{stuck}")
        page.get_by_role("button", name="Terminate").click()
        page.get_by_role("button", name="Terminate 1 run").click()
        assert ui.wait(stuck) == "CANCELED"
        wait_for(lambda: not execute(SLEEPING), 20, "the query's end")
        crawlers_get("/p/1", "/de/p/1", "/de/p/2")

        assert ui.wait(operator.launchpad("restore_previous", "{confirm: true}")) == "SUCCESS"
        crawlers_get("/p/1", "/de/p/1")
        operator.sees("IndexNow was told of 1 changed URL.", "/assets/indexnow_submission")
        operator.sees("restored from number 1", "/assets/published_sitemap")
        page.get_by_role("link", name="Generation history").click()
        page.get_by_text("[Show Markdown]").click()
        rows = page.get_by_role("dialog").get_by_role("row")
        words = ["status", "restored.*IndexNow was told", "cancelled", "backfill", "retry", 'relation "items" does not']
        expect(rows).to_contain_text([re.compile(each) for each in words], timeout=60_000)
