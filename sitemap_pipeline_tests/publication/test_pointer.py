import json
import shutil
from pathlib import Path

import pytest

from sitemap_pipeline.errors import Conflict, Refused, StoreError
from sitemap_pipeline.generation import releasing
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.inspection.diff import diff
from sitemap_pipeline.inspection.explain import explain
from sitemap_pipeline.publication.site_store import open_site
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.faults import Hooked, contents
from sitemap_pipeline_tests.support.shop import Shop


def test_restore_swaps_the_two_publications_without_the_sources(shop):
    shop.ids([1]).generate()
    with pytest.raises(Refused, match="two publications are needed"):
        shop.restore()
    shop.ids([2]).generate()
    (shop.folder / "shop.db").unlink()
    shop.restore()
    assert shop.paths() == ["/p/1"]
    shop.restore()
    assert shop.paths() == ["/p/2"]


def test_an_unchanged_run_keeps_the_pointer_and_the_restore_point(shop):
    shop.ids([1]).generate().ids([2]).generate()
    before = shop.home.store.get("pointer.json")
    assert not shop.generate().changed
    assert (shop.home.store.get("pointer.json"), shop.written) == (before, 0)


def test_restore_checks_the_previous_set_first(shop):
    old = shop.ids([1]).generate().manifest.chunks[0]
    shop.ids([2]).generate().home.store.put(old.key, b"damaged")
    with pytest.raises(Refused, match=old.name):
        shop.restore()
    assert shop.paths() == ["/p/2"]


def test_a_set_without_a_receipt_is_not_published(shop):
    shop.ids([1]).validated()
    with pytest.raises(Refused, match="not passed validation"):
        releasing.publish(shop.ids([2]).built())
    assert shop.home.publications.current() is None


def test_a_set_damaged_after_its_receipt_is_not_published_by_a_later_run(shop):
    run = shop.ids([1]).validated()
    shop.home.store.delete([releasing.candidate_of(run)[1].chunks[0].key])
    with pytest.raises(Refused, match="missing or damaged"):
        releasing.publish(Run.begin(shop.home, "later"))


def test_a_set_built_under_other_settings_is_not_published(shop):
    shop.ids([1]).validated()
    with pytest.raises(Refused, match="settings or the site file changed"):
        releasing.publish(Run.begin(shop.save(canonical_origin="https://example.org").home, "later"))


def test_a_run_keeps_the_settings_that_it_began_with(shop):
    run = shop.ids([1, 2]).validated()
    shop.save(urls_per_file=1)
    releasing.publish(Run.begin(shop.home, run.id))
    assert len(shop.manifest.chunks) == 1


def test_a_slow_run_cannot_undo_a_restore(tmp_path, store):
    shop = Shop(tmp_path, store).ids([1]).generate().ids([2]).generate()
    slow = shop.ids([3]).validated()
    shop.restore()
    with pytest.raises(Conflict):
        releasing.publish(slow)
    assert shop.paths() == ["/p/1"]


@pytest.mark.parametrize("rival", ["publish", "restore"])
def test_whoever_swaps_second_loses(tmp_path, store, rival):
    other = Shop(tmp_path / "other", store).ids([1]).generate().ids([2]).generate()

    def get_in_first(operation, key, when):
        if (operation, key, when) == ("swap", "pointer.json", "before"):
            other.ids([4]).generate() if rival == "publish" else other.restore()

    with pytest.raises(Conflict):
        Shop(tmp_path, Hooked(store, get_in_first)).ids([3]).generate()
    assert other.paths() == (["/p/4"] if rival == "publish" else ["/p/1"])


def test_a_swap_that_landed_but_seemed_to_fail_counts_once(shop):
    def time_out(operation, key, when):
        if (operation, key, when) == ("swap", "pointer.json", "after"):
            raise StoreError("timed out")

    shop.store = Hooked(shop.home.store, time_out)
    shop.site().ids([1]).generate().ids([2]).generate().restore()
    assert (shop.paths(), shop.home.publications.pointer().sequence) == (["/p/1"], 3)


def test_a_store_of_a_newer_format_is_refused_and_left_as_it_is(shop):
    store = shop.ids([1]).generate().home.store
    store.put("pointer.json", json.dumps({"format": 2, "head": "x"}).encode())
    before = contents(store)
    for action in (shop.generate, shop.restore, lambda: shop.sweep(grace=0), lambda: shop.save(hreflang=False)):
        with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
            action()
    assert "format 2" in shop.cli("generate", status=1).stderr
    assert contents(store) == before


def test_a_store_of_format_1_opens_whole(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "site")
    home = open_site(tmp_path / "site" / "sitemap.yaml")
    pages = {f"https://example.com{prefix}/{page}" for prefix in ("", "/de") for page in ("a", "b", "c")}
    assert crawl(InProcess(home)) == pages
    assert home.settings.current().urls_per_file == 2
    assert diff(home, limit=None)["added"] == ["https://example.com/c", "https://example.com/de/c"]
    assert explain(home, "/de/c")["key"] == "/c"
    assert home.publications.restore(run_id="restore").manifest.urls == 4
