from concurrent.futures import ThreadPoolExecutor

import pytest

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline_tests.support.faults import contents
from sitemap_pipeline_tests.support.shop import Shop


def test_saved_values_win_until_they_are_reset(shop):
    shop.site(settings={"urls_per_file": 10}).save(urls_per_file="20", hreflang="false")
    assert shop.site_store.settings.read()[1].values == {"urls_per_file": 20, "hreflang": False}
    settings = shop.site_store.settings.save({}, reset=["urls_per_file"])
    assert (settings.urls_per_file, settings.hreflang) == (10, False)


def test_an_invalid_save_changes_nothing_and_names_each_range(shop):
    with pytest.raises(ConfigError) as caught:
        shop.save(hreflang=False, interval_minutes=5, batch_size="many", indexnow_key="secret!")
    assert str(caught.value).splitlines() == [
        "batch_size must be a number from 100 to 5,000.",
        "interval_minutes must be a number from 15 to 10,080.",
        "indexnow_key must be 8 to 128 letters, digits and dashes, or off.",
    ]
    assert contents(shop.site_store.store) == {}


@pytest.mark.parametrize(
    "values",
    [
        {"cultures": "xx"},
        {"cultures": ""},
        {"cultures": "english"},
        {"sources": "itemz"},
        {"sources": []},
        {"canonical_origin": ""},
    ],
)
def test_a_save_that_would_publish_nothing_is_refused(shop, values):
    with pytest.raises(ConfigError, match=next(iter(values))):
        shop.site(cultures=["de"]).save(**values)


@pytest.mark.parametrize(
    ("chosen", "enabled"),
    [
        ("interface", ["en-US", "de-DE"]),
        ("english", ["en-US"]),
        ("All", ["en-US", "de-DE", "ja"]),
        ("ja, de_de", ["de-DE", "ja"]),
    ],
)
def test_presets_and_lists_choose_the_cultures(shop, chosen, enabled):
    shop.site(cultures={"en-US": {}, "de-DE": {}, "ja": {"interface": False}}).ids([1]).save(cultures=chosen).generate()
    assert list(shop.manifest.cultures) == enabled


def test_savers_at_once_lose_nothing(tmp_path, store):
    shop = Shop(tmp_path, store)
    changes = {"urls_per_file": 7, "batch_size": 200, "hreflang": False, "history_days": 3, "live_fallback": True}
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda name: shop.save(**{name: changes[name]}), changes))
    assert shop.site_store.settings.read()[1].values == changes
