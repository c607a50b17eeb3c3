"""An operator's day in real Chromium, and after each step what a crawler gets."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from sitemap_pipeline_tests.support.crawler import crawl, on_port
from sitemap_pipeline_tests.support.dagster_ui import dagster_services
from sitemap_pipeline_tests.support.services import program, public_app, wait_for
from sitemap_pipeline_tests.support.shop import EN_DE, ENDLESS, ORIGIN

JOBS = "/locations/sitemap_pipeline/jobs"


@pytest.fixture
def page():
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(90_000)
        yield page
        browser.close()


def test_an_operator_needs_nothing_but_the_ui(shop, postgres, page):
    def launched(start):
        known = {run["id"] for run in ui.runs()}
        start()
        return wait_for(
            lambda: page.wait_for_timeout(500) or [r["id"] for r in ui.runs() if r["id"] not in known], 120
        )[0]

    def launchpad(job, config):
        page.goto(f"{ui.url}{JOBS}/{job}/playground")
        editor = page.locator(".CodeMirror").first
        editor.evaluate("(node, text) => node.CodeMirror.setValue(text)", f"ops:\n  {job}:\n    config: {config}")
        page.wait_for_timeout(2000)
        return launched(page.get_by_role("button", name="Launch Run").click)

    def materialize(culture=None):
        page.goto(f"{ui.url}{JOBS}/generate_sitemap")
        page.get_by_role("button", name="Materialize all").click()
        if culture:
            page.get_by_text("Select a partition or create one").click()
            page.get_by_text(culture, exact=True).filter(visible=True).last.click()
            page.get_by_text("Launch runs to materialize").click()
        else:
            page.get_by_role("button", name="All", exact=True).click()
        return launched(page.get_by_role("button", name=re.compile("^Launch")).last.click)

    def crawlers_get(*paths):
        wait_for(lambda: get("/sitemap.xml").status_code == 200 and crawl(get) == {ORIGIN + p for p in paths}, 10)

    shop.site(cultures=EN_DE | {"fr": {}}).ids([1])
    with dagster_services(shop.file, DAGSTER_POSTGRES_URL=postgres) as ui, public_app(shop.file) as port:
        get = on_port(port)
        assert ui.wait(launchpad("save_settings", "{cultures: [en, de]}")) == "SUCCESS"
        assert get("/sitemap.xml").status_code == 503

        generated = materialize()
        assert (ui.wait(generated), ui.run(generated)["tags"]["sitemap/trigger"], len(ui.runs())) == (
            "SUCCESS",
            "manual",
            2,
        )
        crawlers_get("/p/1", "/de/p/1")

        shop.ids([1, 2])
        assert ui.wait(materialize("de")) == "SUCCESS"
        crawlers_get("/p/1", "/de/p/1", "/de/p/2")

        shop.site({"query": "select * from missing"}, cultures=EN_DE)
        failed = materialize("de")
        assert ui.wait(failed) == "FAILURE"
        page.goto(f"{ui.url}/assets/published_sitemap")
        page.goto(ui.url + page.get_by_role("link", name="Generation history").get_attribute("href"))
        expect(page.get_by_text("no such table: missing").first).to_be_attached(timeout=60_000)
        crawlers_get("/p/1", "/de/p/1", "/de/p/2")

        shop.site({"query": ENDLESS}, cultures=EN_DE)
        page.goto(f"{ui.url}/runs/{failed}")
        retried = launched(page.get_by_role("button", name="Re-execute all").click)
        wait_for(lambda: ui.run(retried)["tags"]["sitemap/stage"] == "reading items", 120)
        page.goto(f"{ui.url}/runs/{retried}")
        page.get_by_role("button", name="Terminate").click()
        page.get_by_role("button", name="Terminate 1 run").click()
        assert ui.wait(retried) == "CANCELED"
        assert [ui.run(retried)["tags"][f"sitemap/{name}"] for name in ("trigger", "message")] == ["retry", ""]
        crawlers_get("/p/1", "/de/p/1", "/de/p/2")

        assert ui.wait(launchpad("restore_previous", "{confirm: true}")) == "SUCCESS"
        crawlers_get("/p/1", "/de/p/1")
