"""Fail each store operation in turn, before it and after it has taken effect."""

from contextlib import suppress
from itertools import count

import pytest

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.faults import Crash, FailAt, Hooked, contents
from sitemap_pipeline_tests.support.format_1 import PAGES, format_1_shop
from sitemap_pipeline_tests.support.shop import ORIGIN, Shop

each_error = pytest.mark.parametrize(
    "error", [Crash(), StoreError("The store failed.")], ids=["process dies", "operation fails"]
)


def urls(*ids):
    return {f"{ORIGIN}/p/{number}" for number in ids}


def state(shop):
    settings = shop.site_store.settings.current()
    return crawl(InProcess(shop.site_store)), (settings.hreflang, settings.batch_size)


def failures(shop, action, error):
    """Does the action on a new copy of the store for each moment of failure, and last with none.

    After each it yields whether the action seemed to succeed, with the shop on a store that works again.
    """
    start = contents(shop.site_store.store)
    for moment in count():
        store, fault = MemoryStore(), FailAt(moment, error)
        for key, data in start.items():
            store.put(key, data)
        shop.site_store = SiteStore(shop.site_store.site, Hooked(store, fault))
        succeeded = False
        with suppress(Crash, StoreError):
            action()
            succeeded = True
        shop.site_store = SiteStore(shop.site_store.site, store)
        yield succeeded
        if not fault.fired:
            print(f"{moment} moments")
            return


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, MemoryStore()).site(settings={"urls_per_file": 2})
    return shop.ids([9]).generate().ids([1, 2, 3]).generate().ids([1, 2, 4]).generate().ids([1, 2, 5, 6, 7])


@each_error
@pytest.mark.parametrize("action", ["generate", "restore", "save"])
def test_the_set_is_wholly_old_or_wholly_new_and_the_next_run_succeeds(shop, action, error):
    old = urls(1, 2, 4), (True, 1000)
    act, new = {
        "generate": (shop.generate, (urls(1, 2, 5, 6, 7), old[1])),
        "restore": (shop.restore, (urls(1, 2, 3), old[1])),
        "save": (lambda: shop.save(hreflang=False, batch_size=200), (old[0], (False, 200))),
    }[action]
    seen = []
    for succeeded in failures(shop, act, error):
        seen.append(state(shop))
        assert seen[-1] in ([new] if succeeded else [old, new]), len(seen)
        assert set(shop.generate().paths()) == {f"/p/{n}" for n in (1, 2, 5, 6, 7)}
    assert old in seen and new in seen[:-1]


@each_error
def test_a_sweep_that_stops_anywhere_keeps_both_publications_and_the_next_one_finishes(shop, error):
    sizes, swept = [], []
    for _ in failures(shop, lambda: shop.sweep(grace=0), error):
        sizes.append(len(contents(shop.site_store.store)))
        shop.sweep(grace=0)
        swept.append(contents(shop.site_store.store).keys())
        assert state(shop)[0] == urls(1, 2, 4)
        assert shop.restore().manifest.urls == 3
        assert set(shop.generate().paths()) == {f"/p/{n}" for n in (1, 2, 5, 6, 7)}
    assert all(keys == swept[-1] for keys in swept)
    assert sizes[0] > sizes[-1] + 2 and set(sizes) == set(range(sizes[-1], sizes[0] + 1))


@each_error
def test_an_upgrade_that_stops_anywhere_loses_nothing(tmp_path, error):
    shop, owners = format_1_shop(tmp_path), []
    stored = shop.stored()
    for _ in failures(shop, shop.generate, error):
        owners.append(shop.site_store.publications.pointer().environment)
        assert (crawl(InProcess(shop.site_store)), shop.site_store.settings.current().urls_per_file) == (PAGES, 2)
        assert not shop.generate().changed and shop.stored() == stored
        assert shop.restore().manifest.urls == 4
    assert owners[0] is None and "production" in owners[:-1]
