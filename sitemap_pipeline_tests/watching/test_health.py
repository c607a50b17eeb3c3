import pytest

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.watching.health import check_health
from sitemap_pipeline_tests.support.shop import EN_DE, ORIGIN
from sitemap_pipeline_tests.support.website import DEAD, GOOD, endless, page, redirect, slow


def health(shop):
    return check_health(shop.site_store, lambda text: None)


def test_each_bad_page_is_found_within_a_few_runs_with_its_row_and_stays_listed(shop, web):
    bad = {
        "/p/item-3": DEAD,
        "/de/p/item-7": redirect("/de/"),
        "/p/item-11": page('<meta name="robots" content="noindex">'),
        "/de/p/item-0": page('<link rel="canonical" href="/p/item-0">'),
        "/p/item-19": slow,
        "/de/p/item-19": endless,
    }
    web.pages |= bad
    web.otherwise = GOOD
    shop.rows({"id": 100 + number, "slug": f"item-{number}"} for number in range(20))
    listed = shop.site(cultures=EN_DE, page_checks=web.checks()).generate().paths()
    found, requested = {}, []
    for _ in range(4):
        (sample,) = health(shop).samples
        assert {each.culture for each in sample.pages} == {"en", "de"}
        assert sample.good_percent == 100 - 10 * len(sample.failed)
        found |= {each.judgement.url.removeprefix(ORIGIN): each.row_key for each in sample.failed}
        requested += web.take_paths()
    assert found == {path: str(100 + int(path.rpartition("-")[2])) for path in bad}
    assert sorted(requested) == listed == shop.paths()


def test_rows_are_found_across_files_and_behind_escapes(shop, web):
    shop.rows({"id": number, "slug": f"größe & {number}"} for number in range(500))
    shop.site({"path": "/p/{slug}?a=1&b='"}, page_checks=web.checks(), settings={"urls_per_file": 100}).generate()
    (sample,) = health(shop).samples
    assert len(sample.failed) == 10
    assert all(each.judgement.url.endswith(f"%20{each.row_key}?a=1&b='") for each in sample.failed)


def test_each_host_is_asked_under_its_own_name_and_rules(shop, web):
    web.otherwise = GOOD
    cultures = {"en": {"prefix": ""}, "de": {"origin": "https://beispiel.example"}}
    shop.ids([1]).site(cultures=cultures, page_checks=web.checks()).generate()
    assert health(shop).samples[0].good_percent == 100
    assert sorted(headers["Host"] + path for path, headers, _ in web.requests) == [
        f"{host}{path}" for host in ("beispiel.example", "example.com") for path in ("/p/1", "/robots.txt")
    ]


def test_a_site_that_is_down_has_no_share(shop, web):
    web.has(["/robots.txt"], (503, {}, b""))
    found = health(shop.ids(range(3)).site(page_checks=web.checks()).generate())
    assert found.samples[0].good_percent is None
    assert "robots.txt could not be read: it answers 503" in found.warnings[0]


def test_it_says_so_when_nothing_is_published(shop, web):
    with pytest.raises(Refused, match="Nothing is published yet"):
        health(shop.site(page_checks=web.checks()))


def test_rows_are_found_behind_a_language_chooser_a_fallback_and_a_base_path(shop, web):
    shop.rows({"id": 7, "slug": slug, "culture": culture} for slug, culture in (("a", "de"), ("b", "x-default")))
    cultures = {"de": {}, "de-AT": {"fallback": "de"}}
    shop.site(base_path="/docs", cultures=cultures, page_checks=web.checks()).generate()
    found = {each.judgement.url.removeprefix(ORIGIN): each.row_key for each in health(shop).samples[0].failed}
    assert found == dict.fromkeys(["/docs/de/p/a", "/docs/de-AT/p/a", "/docs/p/b"], "7")
