"""Fail each store operation in turn, before it and after it has taken effect."""

from contextlib import suppress
from itertools import count

import pytest

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.faults import Crash, FailAt, Hooked, contents
from sitemap_pipeline_tests.support.shop import ORIGIN, Shop

ACTIONS = {
    "generate": lambda shop: shop.generate(),
    "restore": lambda shop: shop.restore(),
    "save": lambda shop: shop.save(hreflang=False, batch_size=200),
    "sweep": lambda shop: shop.sweep(grace=0),
}


def urls(*ids):
    return {f"{ORIGIN}/p/{number}" for number in ids}


def state(shop):
    settings = shop.home.settings.current()
    return crawl(InProcess(shop.home)), (settings.hreflang, settings.batch_size)


@pytest.mark.parametrize("error", [Crash(), StoreError("The store failed.")], ids=["process dies", "operation fails"])
@pytest.mark.parametrize("action", ACTIONS)
def test_the_set_is_wholly_old_or_wholly_new_and_the_next_run_succeeds(tmp_path, action, error):
    shop = Shop(tmp_path, MemoryStore()).site(settings={"urls_per_file": 2})
    start = contents(shop.ids([9]).generate().ids([1, 2, 3]).generate().ids([1, 2, 4]).generate().home.store)
    shop.ids([1, 2, 5, 6, 7])
    old = urls(1, 2, 4), (True, 1000)
    new = {
        "generate": (urls(1, 2, 5, 6, 7), old[1]),
        "restore": (urls(1, 2, 3), old[1]),
        "save": (old[0], (False, 200)),
    }.get(action, old)
    seen = []
    for moment in count():
        store, fault = MemoryStore(), FailAt(moment, error)
        for key, data in start.items():
            store.put(key, data)
        shop.home = SiteStore(shop.home.site, Hooked(store, fault))
        succeeded = False
        with suppress(Crash, StoreError):
            ACTIONS[action](shop)
            succeeded = True
        shop.home = SiteStore(shop.home.site, store)
        seen.append(state(shop))
        assert seen[-1] in ([new] if succeeded else [old, new]), moment
        if action == "sweep":
            assert shop.restore().manifest.urls == 3
        assert set(shop.generate().paths()) == {f"/p/{n}" for n in (1, 2, 5, 6, 7)}
        if not fault.fired:
            break
    print(f"{action}: {moment} moments")
    assert old in seen and new in seen[:-1]
