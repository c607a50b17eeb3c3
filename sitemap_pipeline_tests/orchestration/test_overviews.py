"""What the assets show is what is in force."""

import os

import dagster as dg
import pytest

from sitemap_pipeline import build_definitions
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline_tests.support.proxy import http_server
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS


def test_published_sitemap_answers_an_operators_questions(shop, dagster):
    shop.site(sources={"items": ITEMS, "static": {"pages": ["/"]}}, cultures=EN_DE).ids([1]).generate()
    shop.ids([2, 3]).save(schedule_enabled=True)
    os.environ["SITEMAP_LOCAL_APP"] = "http://127.0.0.1:8000"
    dagster.generate()
    shown = dagster.shown("published_sitemap")
    assert shown["Crawlers get"] == "The current publication."
    assert shown["What changed"] == "4 added, 2 removed, 0 changed."
    assert shown["A restore brings back"].startswith("Number 1 of") and "URLs: 4" in shown["A restore brings back"]
    assert shown["Next run"].startswith("The next run is due at")
    assert (shown["URLs"], shown["URLs in items"], shown["URLs in static"], shown["URLs added"]) == (6, 4, 2, 4)
    assert shown["Index"] == "https://example.com/sitemap.xml"
    assert shown["Index in the local app"] == "http://127.0.0.1:8000/sitemap.xml"
    assert not any(word in str(shown) for word in ("chunks/", "manifests/", shop.manifest.chunks[0].digest))


def test_the_watchdog_reports_a_change_once_and_else_nothing(shop, dagster):
    def events():
        return [len(dagster.events(asset)) for asset in ("published_sitemap", "sitemap_history")]

    shop.ids([1]).save(schedule_enabled=True) and dagster.generate()
    before = events()
    shop.clock.ahead = 8 * 86_400
    assert (dagster.watch(), events()) == ("All is in step.", before)
    shop.save(serve_sitemaps=False)
    dagster.watch()
    dagster.watch()
    assert "410" in dagster.shown("published_sitemap")["Crawlers get"] and events() == [before[0] + 1, before[1]]
    assert dagster.events("published_sitemap")[0].asset_materialization, "the asset's page shows no observation"


def test_a_failed_run_does_not_make_the_publication_look_fresh_and_its_message_stays_text(shop, dagster):
    shop.ids([1]).save(schedule_enabled=True) and dagster.generate()
    shop.site({"query": 'select * from "[a](b)|<i>"'})
    shop.clock.ahead = 2 * 86_400
    assert dagster.generate().status == "failed"
    dagster.watch()
    assert len(dagster.events("published_sitemap")) == 1
    assert r"\[a\]\(b\)\|\<i\>" in dagster.shown("sitemap_history")["History"]


@pytest.mark.parametrize(
    ("setting", "truth"), [({"serve_sitemaps": False}, "410"), ({"delivery_mode": "live"}, "request")]
)
def test_a_restore_says_what_crawlers_really_get(shop, dagster, setting, truth):
    shop.ids([1]).generate().ids([2]).generate().save(**setting)
    assert truth in dagster.run_job("restore_previous", confirm=True).message
    assert truth in dagster.shown("published_sitemap")["Crawlers get"]


def test_a_restore_and_indexnows_answer_are_in_the_history_and_on_the_assets(shop, dagster):
    with http_server(lambda request: (200, {}, b"")) as port:
        shop.site(settings={"keep_publications": 3})
        shop.save(indexnow_key="private-key-123", indexnow_endpoint=f"http://127.0.0.1:{port}/")
        for number in (1, 2, 3):
            shop.ids([number]) and dagster.generate()
        with pytest.raises(SitemapError, match="no publication 7"):
            dagster.run_job("restore_previous", confirm=True, to=7)
        dagster.run_job("restore_previous", confirm=True, to=1)
    assert shop.paths() == ["/p/1"]
    assert (dagster.shown("published_sitemap")["Outcome"], dagster.shown("indexnow_submission")["URLs sent"]) == (
        "restored",
        2,
    )
    table = dagster.history_table()
    assert [(row["trigger"], row["status"]) for row in table[:3]] == [
        ("restore", "restored"),
        ("restore", "failed"),
        ("manual", "published"),
    ]
    assert "Restored publication 1" in table[0]["message"] and "IndexNow was told of 2" in table[0]["message"]
    assert list(table[0]) == list(dagster.site.history.rows()[0].cells())


def test_restore_does_nothing_without_its_confirmation(shop, dagster):
    shop.ids([1]).generate().ids([2]).generate()
    with pytest.raises(dg.DagsterInvalidConfigError):
        dagster.run_job("restore_previous")
    with pytest.raises(SitemapError, match="confirm"):
        dagster.run_job("restore_previous", confirm=False)
    assert shop.paths() == ["/p/2"]


@pytest.mark.parametrize("asset", ["pages/items", "chunks/items"])
def test_each_cultures_rows_are_its_pages_and_those_left_out(shop, dagster, asset):
    shop.site(cultures=EN_DE, robots={"disallow": ["/de/p/private"]}).rows(["same", "same", "same", "private", None])
    dagster.generate()
    for culture, pages, reasons in (("en", 2, 2), ("de", 1, 3)):
        shown = dagster.shown(asset, culture)
        assert (shown["Rows read"], shown["Pages"], shown["Rows left out"]) == (5, pages, 5 - pages)
        assert sum(row["count"] for row in shown["Left out"]) == 5 - pages
        assert len({row["reason"] for row in shown["Examples"]}) == len(shown["Left out"]) == reasons


def test_save_settings_changes_only_what_it_is_given_and_shows_the_values(shop, dagster):
    shop.save(batch_size=200)
    dagster.run_job("save_settings", hreflang=False, indexnow_key="generate")
    with pytest.raises(SitemapError, match="from 15 to 10,080"):
        dagster.run_job("save_settings", hreflang=True, interval_minutes=1)
    shown = dagster.shown("sitemap_settings")
    names = ("batch_size", "hreflang", "indexnow_key", "urls_per_file")
    assert [shown[name] for name in names] == ["200 (saved)", "false (saved)", "*** (saved)", "50000"]
    dagster.run_job("save_settings", reset=["batch_size"], indexnow_key="remove")
    assert shop.site_store.settings.read()[1].values == {"hreflang": False, "indexnow_key": None}
    assert "Reload definitions" in dagster.run_job("save_settings", interval_minutes=60).message


def test_descriptions_stay_text_and_tell_pages_from_chunks(shop):
    shop.site({"description": "![x](http://a) <b>"}).save(interval_minutes=60)
    specs = {spec.key.to_user_string(): spec for spec in build_definitions(shop.file).resolve_all_asset_specs()}
    assert specs["pages/items"].description == r"\!\[x\]\(http\://a\) \<b\>"
    assert "pages" in specs["pages/items"].kinds and "chunks" in specs["chunks/items"].kinds
    assert specs["published_sitemap"].freshness_policy.fail_window.to_timedelta().total_seconds() == 7200
