import json

import pytest

from sitemap_pipeline.errors import Conflict, Refused, StoreError
from sitemap_pipeline.generation import releasing
from sitemap_pipeline.generation.references import ReceiptRef
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.inspection.diff import diff
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.publications import LOG_LENGTH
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


def test_an_unchanged_run_keeps_the_publication_and_the_restore_point(shop):
    shop.ids([1]).generate().ids([2]).generate()
    before = [
        (entry.number, entry.published_at, entry.timeline) for entry in shop.site_store.publications.pointer().log
    ]
    assert not shop.generate().changed
    after = [(entry.number, entry.published_at, entry.timeline) for entry in shop.site_store.publications.pointer().log]
    assert (after, shop.written, shop.restore().entry.restored_from) == (before, 0, 1)


def test_restore_checks_the_previous_set_first(shop):
    old = shop.ids([1]).generate().manifest.chunks[0]
    shop.ids([2]).generate().site_store.store.put(old.object_key, b"damaged")
    with pytest.raises(Refused, match=old.name):
        shop.restore()
    assert shop.paths() == ["/p/2"]


def test_a_set_without_a_receipt_is_not_published(shop):
    shop.ids([1]).validated()
    with pytest.raises(Refused, match="not passed validation"):
        run = shop.ids([2]).built()
        forged = ReceiptRef(receipt=shop.candidate.manifest, candidate=shop.candidate, changes=None)
        releasing.publish_set(run, forged)
    assert shop.site_store.publications.current() is None


def test_a_set_damaged_after_its_receipt_is_not_published_by_a_later_run(shop):
    shop.ids([1]).validated()
    shop.site_store.store.delete([Manifest.load(shop.site_store.store, shop.candidate.manifest).chunks[0].object_key])
    with pytest.raises(Refused, match="missing or damaged"):
        releasing.publish_set(shop.begin(), shop.receipt)


def test_a_set_built_under_other_settings_is_not_published(shop):
    shop.ids([1]).validated()
    with pytest.raises(Refused, match="settings or the site file changed"):
        releasing.publish_set(shop.save(canonical_origin="https://example.org").begin(), shop.receipt)


def test_a_run_keeps_the_settings_that_it_began_with(shop):
    run = shop.ids([1, 2]).validated()
    shop.save(urls_per_file=1)
    releasing.publish_set(Run.begin(shop.site_store, run.id), shop.receipt)
    assert len(shop.manifest.chunks) == 1


def test_a_slow_run_cannot_undo_a_restore(tmp_path, store):
    shop = Shop(tmp_path, store).ids([1]).generate().ids([2]).generate()
    slow = shop.ids([3]).validated()
    shop.restore()
    with pytest.raises(Conflict):
        releasing.publish_set(slow, shop.receipt)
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

    shop.store = Hooked(shop.site_store.store, time_out)
    shop.site().ids([1]).generate().ids([2]).generate().restore()
    assert (shop.paths(), shop.site_store.publications.pointer().current.number) == (["/p/1"], 3)


def test_a_store_of_a_newer_format_is_refused_and_left_as_it_is(shop):
    store = shop.ids([1]).generate().site_store.store
    store.put("pointer.json", json.dumps({"format": 3, "head": "x"}).encode())
    before = contents(store)
    for action in (shop.generate, shop.restore, lambda: shop.sweep(grace=0), lambda: shop.save(hreflang=False)):
        with pytest.raises(StoreError, match=r"format 3.*Upgrade"):
            action()
    assert "format 3" in shop.cli("generate", status=1).stderr
    assert contents(store) == before


def test_the_log_keeps_as_many_sets_whole_as_the_setting_says(shop):
    shop.save(keep_publications=3)
    for number in range(1, 6):
        shop.ids([number]).generate()
    log = shop.site_store.publications.pointer().log
    assert [(entry.number, entry.is_kept) for entry in log] == [(5, True), (4, True), (3, True), (2, False), (1, False)]
    assert log[0].counts == {"items": {"en-US": 1}}
    shop.sweep(grace=0)
    assert diff(shop.site_store, limit=None, number=3)["removed"] == ["https://example.com/p/3"]
    with pytest.raises(Refused, match=r"no publication 2 to restore\. Those that are kept: 5, 4, 3"):
        shop.restore(2)
    with pytest.raises(Refused, match="is the current one already"):
        shop.restore(5)
    shop.restore()
    shop.sweep(grace=0)
    assert (shop.restore(3).entry.number, shop.paths()) == (7, ["/p/3"])


def test_the_log_stays_short(shop):
    for number in range(LOG_LENGTH):
        shop.ids([number]).generate()
    for _ in range(LOG_LENGTH + 3):
        shop.restore()
    assert len(shop.site_store.publications.pointer().log) == LOG_LENGTH


def test_the_publications_command(shop):
    for number in range(3):
        shop.ids(range(number + 1)).generate()
    listed = shop.cli("publications", "--json").json
    assert [[row[name] for name in ("number", "urls", "files", "current", "restorable")] for row in listed] == [
        [3, 3, 1, True, True],
        [2, 2, 1, False, True],
        [1, 1, 1, False, False],
    ]
    assert shop.cli("diff", "--from", 2, "--json").json["added"] == ["https://example.com/p/2"]


@pytest.mark.parametrize("origin", ["https://staging.example.com", "https://example.com"])
def test_a_site_of_another_environment_may_only_read(shop, origin):
    before = contents(shop.ids([1]).generate().ids([2]).generate().site_store.store)
    shop.site(environment="staging", settings={"canonical_origin": origin})
    for action in (shop.generate, shop.restore, lambda: shop.sweep(grace=0), lambda: shop.save(allow_crawling=False)):
        with pytest.raises(Refused, match='belongs to the environment "production"'):
            action()
    assert (contents(shop.site_store.store), shop.paths()) == (before, ["/p/2"])


def test_production_does_not_take_over_a_store_in_which_staging_has_only_saved(shop):
    shop.site(environment="Staging").save(allow_staging_hosts=True)
    with pytest.raises(Refused, match='belongs to the environment "staging"'):
        shop.site().ids([1]).generate()
