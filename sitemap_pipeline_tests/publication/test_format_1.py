"""The store in format_1/ was written by release 0.1.0."""

import json
import re

import pytest

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation import indexnow
from sitemap_pipeline.inspection.diff import diff
from sitemap_pipeline.inspection.explain import explain
from sitemap_pipeline.inspection.status import store_status
from sitemap_pipeline.publication.records import save
from sitemap_pipeline_tests.support.crawler import InProcess, crawl, on_port
from sitemap_pipeline_tests.support.faults import contents
from sitemap_pipeline_tests.support.format_1 import PAGES, format_1_shop
from sitemap_pipeline_tests.support.proxy import http_server
from sitemap_pipeline_tests.support.services import public_app, wait_for


@pytest.fixture
def shop(tmp_path):
    return format_1_shop(tmp_path)


def test_it_is_served_and_read_as_it_is(shop):
    before = contents(shop.site_store.store)
    assert crawl(InProcess(shop.site_store)) == PAGES
    assert shop.site_store.settings.current().urls_per_file == 2
    assert diff(shop.site_store, limit=None)["added"] == ["https://example.com/c", "https://example.com/de/c"]
    assert explain(shop.site_store, "/de/c")["key"] == "/c"
    status = store_status(shop.site_store)
    assert (status["current"]["number"], status["previous"]["urls"], status["sources"][0]["rows_read"]) == (2, 4, 3)
    assert contents(shop.site_store.store) == before


@pytest.mark.parametrize("write", ["generate", "restore", "save", "sweep"])
def test_any_first_write_upgrades_it_and_both_publications_survive(shop, write):
    {"save": lambda: shop.save(batch_size=200)}.get(write, getattr(shop, write))()
    shop.sweep(grace=0)
    stored = contents(shop.site_store.store)
    assert json.loads(stored["pointer.json"])["format"] == 2
    assert not [key for key in stored if key.startswith(("latest/", "work/candidate"))]
    assert shop.site_store.settings.current().urls_per_file == 2
    assert {len(shop.paths()), shop.restore().manifest.urls} == {4, 6}
    assert explain(shop.site_store, "/de/a")["key"] == "/a"


def test_a_running_server_gives_the_same_names_bytes_and_etags_after_the_upgrade(shop):
    def everything():
        names = [
            "/robots.txt",
            "/sitemap.xml",
            "/sitemap-static.xml",
            *re.findall("/sitemap-[^<]*", get("/sitemap.xml").text),
        ]
        replies = {
            (name, coding): get(name, **{"Accept-Encoding": coding}) for name in names for coding in ("gzip", "")
        }
        return {
            key: (r.status_code, r.content, r.headers.get("ETag"), r.headers.get("Last-Modified"))
            for key, r in replies.items()
        }

    with public_app(shop.file) as port:
        get = on_port(port)
        before = everything()
        result = shop.cli("generate", "--json").json
        assert (result["status"], result["files_written"]) == ("unchanged", 0)
        shop.sweep(grace=0)
        # The switch shows that the server has read the new pointer.
        shop.save(serve_sitemaps=False)
        wait_for(lambda: get("/sitemap.xml").status_code == 410)
        shop.save(serve_sitemaps=True)
        wait_for(lambda: get("/sitemap.xml").status_code == 200)
        assert everything() == before and len(before) == 14


def test_the_indexnow_outbox_survives(shop):
    store, posts = shop.site_store.store, []
    batch = {"format": 1, "origin": "https://example.com", "urls": ["https://example.com/c"]}
    outbox = [save(store, "outbox", "0" * 32, json.dumps(batch).encode())]
    announced = {
        "format": 1,
        "manifest": shop.site_store.publications.pointer().current.manifest,
        "outbox": outbox,
        "not_before": 0,
    }
    store.put("work/indexnow.json", json.dumps(announced).encode())
    with http_server(lambda request: posts.append(json.loads(request.body)) or (200, {}, b"")) as port:
        shop.save(indexnow_key="private-key", indexnow_endpoint=f"http://127.0.0.1:{port}/").generate().sweep(grace=0)
        indexnow.announce(shop.site_store)
    assert [post["urlList"] for post in posts] == [batch["urls"]]


@pytest.mark.parametrize("origin", ["https://staging.example.com", "https://example.com"])
def test_a_staging_site_takes_one_with_a_public_origin_only_when_an_operator_says_so(shop, origin):
    before, text = contents(shop.site_store.store), shop.file.read_text()
    shop.file.write_text(text.replace("https://example.com", origin) + "environment: staging\n")
    for action in (shop.reopen().generate, lambda: shop.save(allow_crawling=False)):
        with pytest.raises(Refused, match=r"may be production's.*sitemap-pipeline upgrade"):
            action()
    assert contents(shop.site_store.store) == before
    assert 'belongs to "staging"' in shop.cli("upgrade").stdout
    assert shop.restore().manifest.urls == 4
    shop.file.write_text(text)
    assert 'belongs to the environment "staging"' in shop.cli("upgrade", status=1).stderr


def test_a_staging_site_takes_one_whose_origin_is_a_staging_host(shop):
    shop.file.write_text(shop.file.read_text() + "environment: staging\nstaging_hosts: [example.com]\n")
    assert shop.reopen().generate().site_store.publications.pointer().environment == "staging"


def test_only_its_owner_can_hand_a_store_over_and_nothing_is_lost(shop):
    shop.site(environment="production").ids([1]).generate().ids([2]).generate().save(urls_per_file=7)
    log = shop.site_store.publications.pointer().log
    shop.site(environment="staging")
    assert "hand-over" in shop.cli("hand-over", "staging", status=1).stderr
    shop.site(environment="production")
    assert "Name the environment" in shop.cli("hand-over", " ", status=2).stderr
    assert 'belongs to "staging"' in shop.cli("hand-over", "Staging").stdout
    with pytest.raises(Refused, match='belongs to the environment "staging"'):
        shop.generate()
    shop.site(environment="staging")
    assert shop.site_store.publications.pointer().log == log
    shop.restore()
    assert shop.paths() == ["/p/1"]
    assert shop.generate().manifest.urls_per_file == 7
