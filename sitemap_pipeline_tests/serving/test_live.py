"""Live mode, in which the app builds the set from the sources."""

import sqlite3
import sys
import time
from contextlib import closing

import pytest

from sitemap_pipeline.serving import live
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.services import wait_for
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS

CHUNK = "/sitemap-items-en-us-1.xml"


def test_live_mode_gives_the_chunks_that_a_run_would_publish(shop):
    shop.site(cultures=EN_DE, settings={"urls_per_file": 3}).ids(range(10, 20)).generate().save(delivery_mode="live")
    get = InProcess(shop.ids(range(8, 19)).site_store)
    assert len(crawl(get)) == 22
    live = {name: get(f"/{name}").text for name in shop.generate().files()}
    assert live == shop.files()


def test_workers_that_build_at_different_times_give_the_same_live_index(shop):
    first = InProcess(shop.ids([1]).save(delivery_mode="live").site_store)("/sitemap.xml")
    time.sleep(1.1)
    second = InProcess(shop.site_store)("/sitemap.xml")
    assert (first.status_code, first.text, first.headers["etag"]) == (200, second.text, second.headers["etag"])


def test_a_failed_live_build_leaves_the_last_good_one(shop):
    get = InProcess(shop.ids([1]).save(delivery_mode="live").site_store)
    assert crawl(get) == {"https://example.com/p/1"}
    shop.rows([{"no_slug": 1}])
    time.sleep(0.5)
    assert crawl(get) == {"https://example.com/p/1"}
    assert InProcess(shop.site_store)("/sitemap.xml").status_code == 503


def test_live_fallback_ends_with_the_first_publication(shop):
    get = InProcess(shop.ids([1]).save(live_fallback=True).site_store)
    assert crawl(get) == {"https://example.com/p/1"}
    shop.ids([2]).generate().ids([3])
    assert crawl(get) == {"https://example.com/p/2"}


@pytest.mark.real_time
def test_concurrent_live_requests_share_one_build(shop):
    (shop.folder / "counted.py").write_text("calls = []\ndef pages():\n    calls.append(1)\n    yield {'path': '/'}\n")
    get = InProcess(shop.site(sources={"items": {"python": "counted:pages"}}).save(delivery_mode="live").site_store)
    assert {reply.status_code for reply in get.together(["/sitemap.xml", "/sitemap-items-en-us-1.xml"] * 10)} == {200}
    assert sys.modules["counted"].calls == [1]


def count_after_a_build(get):
    """A build is reused for as long as it took, so this waits until the app would begin another."""
    (build,) = get.app._live.values()
    time.sleep(max(build._good_until - time.monotonic(), 0))
    return len(crawl(get))


def test_a_locked_table_leaves_the_last_good_build(shop, monkeypatch):
    get = InProcess(
        shop.site(databases={"main": "sqlite:///shop.db?timeout=20"}).ids([1]).save(delivery_mode="live").site_store
    )
    assert count_after_a_build(get) == 1
    monkeypatch.setattr(live, "PATIENCE_SECONDS", 0.2)
    with closing(sqlite3.connect(shop.folder / "shop.db")) as database:
        database.execute("begin exclusive")
        database.execute("insert into items values (2, 2)")
        assert count_after_a_build(get) == 1
        (build,) = get.app._live.values()
        assert not build._building.done(), "The request waited until the build gave up."
        database.commit()
    wait_for(lambda: "/p/2<" in get(CHUNK).text)


@pytest.mark.parametrize("broken", [range(3), range(1000, 1200)], ids=["few rows", "other URLs"])
def test_a_source_that_collapses_leaves_the_last_good_build(shop, broken):
    get = InProcess(shop.ids(range(200)).save(delivery_mode="live").site_store)
    before = crawl(get)
    shop.ids(broken)
    assert count_after_a_build(get) == 200
    assert crawl(get) == before
    shop.ids(range(190))
    assert count_after_a_build(get) == 190


def test_a_new_worker_holds_its_first_build_to_a_recent_publication(shop):
    shop.ids(range(200)).generate().save(delivery_mode="live").ids(range(3))
    assert len(crawl(InProcess(shop.site_store))) == 200


def test_a_publication_of_long_ago_does_not_hold_it(shop):
    shop.clock.ahead = -8 * 86_400
    shop.ids(range(200)).generate().save(delivery_mode="live").ids(range(3))
    assert len(crawl(InProcess(shop.site_store))) == 3


@pytest.mark.parametrize("accepted_by", ["a run", "the limit", "the sources"])
def test_an_operator_can_accept_a_loss(shop, accepted_by):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}).ids(range(200)).save(delivery_mode="live")
    get = InProcess(shop.site_store)
    assert count_after_a_build(get) == 201
    shop.ids([])
    assert count_after_a_build(get) == 201
    if accepted_by == "a run":
        shop.generate(allow_drop=True)
    elif accepted_by == "the limit":
        shop.save(max_drop_percent=100)
    else:
        shop.save(sources="static")
    assert count_after_a_build(get) == 1


def two_hosts(shop):
    """A live site whose German host has a page only while a row has a German slug."""
    cultures = {"en": {"prefix": ""}, "de": {"origin": "https://example.de"}}
    shop.site({"path": {"en": "/p/{slug}", "de": "/p/{slug_de}"}}, cultures=cultures).save(delivery_mode="live")
    return InProcess(shop.rows([{"slug": "a", "slug_de": None}]).site_store)


def test_robots_txt_names_only_the_indexes_that_the_live_build_has(shop, monkeypatch):
    monkeypatch.setattr(live, "ROBOTS_PATIENCE_SECONDS", 60)
    get = two_hosts(shop)
    assert "example.de" not in get("/robots.txt").text + get("https://example.de/robots.txt").text
    shop.rows([{"slug": "a", "slug_de": "b"}])
    assert count_after_a_build(get) == 2
    shop.save(allow_crawling=False)
    assert get("/robots.txt").text == "User-agent: *\nDisallow: /\n"


def test_robots_txt_names_its_own_index_while_there_is_no_live_build(shop):
    get = two_hosts(shop)
    shop.rows([{"no_slug": 1}])
    for origin in ("https://example.com", "https://example.de"):
        assert get(f"{origin}/robots.txt").text.endswith(f"/\n\nSitemap: {origin}/sitemap.xml\n")
