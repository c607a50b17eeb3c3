"""`explain` gives the reason that the chunks had, and `check` points out what is probably not meant."""

import pytest

from sitemap_pipeline.inspection.explain import explain
from sitemap_pipeline.inspection.preview import check_site
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS, ORIGIN

WITH_AUSTRIA = EN_DE | {"de-AT": {"prefix": "/at", "fallback": "de"}}
TEMPLATES = {"default": "/p/{slug}", "de": "/produkte/{slug_de}"}


def topic(number, culture, slug, **more):
    return {"id": number, "culture": culture, "slug": slug, **more}


def warnings(shop):
    report, status = check_site(shop.site_store)
    assert status == 0
    return " ".join(report["warnings"])


def test_explain_names_the_page_that_hides_a_branch(shop):
    rows = ["tree/a/leaf", {"slug": "tree/", "hide_children": 1}, {"slug": "tre", "hide_children": 1}, "b/x"]
    shop.site({"overrides": {"/p/b": {"hide_children": True}}}, cultures=EN_DE).rows(rows).generate()
    assert explain(shop.site_store, "/de/p/tree/a/leaf")["reason"].endswith("That page is /p/tree/ (row 2).")
    assert explain(shop.site_store, "/p/b/x")["reason"].endswith("That page is /p/b (in overrides).")


def test_explain_names_no_parent_that_hides_only_another_culture(shop):
    rows = [topic(1, "en", "a", hide_children=1), topic(2, "de", "a/b", hide_children=1), topic(3, "de", "a/b/c")]
    shop.site(cultures=EN_DE).rows(rows).generate()
    assert explain(shop.site_store, "/de/p/a/b/c")["reason"].endswith("That page is /p/a/b (row 2).")


def test_explain_follows_templates_fallbacks_choosers_and_base_path(shop):
    sources = {"static": {"pages": ["/", {"path": "/", "culture": "x-default"}]}, "items": ITEMS | {"path": TEMPLATES}}
    shop.site(sources=sources, cultures=WITH_AUSTRIA | {"en": {}}, base_path="/docs", trailing_slash="never")
    shop.rows([{"slug": "pump", "slug_de": "pumpe"}]).generate()
    found = {path: explain(shop.site_store, path) for path in shop.paths()}
    assert {path: (each["listed"], each["culture"], each["key"]) for path, each in found.items()} == {
        "/docs/": (True, "x-default", "/"),
        "/docs/en": (True, "en", "/"),
        "/docs/de": (True, "de", "/"),
        "/docs/at": (True, "de-AT", "/"),
        "/docs/en/p/pump": (True, "en", "1"),
        "/docs/de/produkte/pumpe": (True, "de", "1"),
        "/docs/at/produkte/pumpe": (True, "de-AT", "1"),
    }
    assert "The site is below /docs/" in explain(shop.site_store, "/en/p/pump")["reason"]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("/de/shared", 'Row 1 of source "items" is left out: replaced by another row with its key'),
        ("/at/januar", 'Row 2 of source "items" is left out: replaced by another row with its key'),
        ("/de/whole", "prefixed: true"),
        ("/at/secret", "left out: hidden"),
        ("/korean", "its culture is not one of the site's"),
        ("https://example.org/far", "another origin"),
    ],
)
def test_explain_knows_every_reason_of_the_chunks(shop, url, reason):
    rows = [topic(1, None, "/shared"), topic(1, "de", "/eigen"), topic(2, "de", "/januar"), topic(2, "de-AT", "/j")]
    rows += [topic(3, "de", "/de/whole"), topic(4, "de", "/secret", hidden=1), topic(5, "ko", "/korean")]
    shop.site({"path": "{+slug}"}, cultures=WITH_AUSTRIA).rows([*rows, topic(6, None, "https://example.org/far")])
    found = explain(shop.generate().site_store, url)
    assert not found["listed"] and reason in found["reason"] and len(found["rows"]) == 1


@pytest.mark.parametrize(
    ("rules", "top", "open_path"),
    [
        (["/dashboard"], {}, "/de/dashboard"),
        (["/docs/private/*.pdf$"], {"base_path": "/docs"}, "/docs/de/private/*.pdf$"),
        (["/private"], {"base_path": "/docs"}, "/docs/private"),
        (["/de/p/1"], {}, "/p/1"),
    ],
)
def test_check_points_out_a_robots_rule_that_misses_a_prefix(shop, rules, top, open_path):
    assert f" {open_path}" in warnings(shop.site(cultures=EN_DE, robots={"disallow": rules}, **top).ids([1, 2]))


@pytest.mark.parametrize("rules", [["/dashboard", "/de/dashboard"], ["/*?sort="], ["*/cart"], ["/de/impressum"]])
def test_check_is_content_with_rules_that_miss_nothing(shop, rules):
    assert not warnings(shop.site(cultures=EN_DE, robots={"disallow": rules}).ids([1]))


def test_check_points_out_one_source_a_language(shop):
    sources = {"static": {"pages": ["/"]}} | {name: ITEMS | {"cultures": [name]} for name in EN_DE}
    found = warnings(shop.site(sources=sources, cultures=EN_DE).ids([1, 2]))
    assert 'sources "en" and "de" have the same keys' in found and "no page of theirs has an alternate" in found
    assert not warnings(shop.save(hreflang=False))


def test_check_points_out_translations_that_no_key_joins(shop):
    shop.rows([topic(1, "en", "start"), topic(1, "de", "anfang")])
    assert not warnings(shop.site(cultures=EN_DE))
    assert "no page has an alternate" in warnings(shop.site({"key": None}, cultures=EN_DE))


def test_check_previews_translated_paths_and_choosers(shop):
    rows = [{"slug": "a", "slug_de": "b"}, {"id": 1, "slug": "choose", "slug_de": None, "culture": "x-default"}]
    (source,) = check_site(shop.site({"path": TEMPLATES}, cultures=EN_DE).rows(rows).site_store)[0]["sources"]
    assert (source["urls"], source["first_urls"]) == (3, [f"{ORIGIN}/p/a", f"{ORIGIN}/de/produkte/b"])


def test_check_says_what_a_cursor_misses(shop):
    shop.site({"incremental": {"cursor": "lastmod"}}).rows([{"slug": "a", "lastmod": "2024-01-01"}])
    assert "misses a row that is deleted" in warnings(shop)


def test_explain_tells_where_an_untranslated_path_has_its_page(shop):
    shop.site({"path": TEMPLATES}, cultures=EN_DE)
    shop.rows([{"slug": "pump", "slug_de": "pumpe"}, {"slug": "hose", "slug_de": ""}]).generate()
    assert f"In de, that page's URL is {ORIGIN}/de/produkte/pumpe" in explain(shop.site_store, "/de/p/pump")["reason"]
    assert "left out: not translated" in explain(shop.site_store, "/de/p/hose")["reason"]


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"robots": {"disallow": "/blog"}, "index": {"extra": "/blog/s.xml"}}, "robots.txt disallows this sitemap"),
        ({"robots": {"disallow": "/*.xml"}, "base_path": "/docs"}, "robots.txt disallows this sitemap"),
        ({"publish_to": "shop.db"}, "is a file"),
    ],
)
def test_check_fails_where_a_run_is_sure_to(shop, top, message):
    report, status = check_site(shop.site(**top).ids([1]).site_store)
    assert status and message in report["errors"][0]


def test_check_warns_of_no_urls_and_of_a_sitemap_outside_base_path(shop):
    assert "lists any URL" in warnings(shop.site({"exclude": "/p"}).ids([1]))
    assert "/blog/s.xml is not below /docs/" in warnings(shop.site(base_path="/docs", index={"extra": "/blog/s.xml"}))


def test_explain_names_the_override_that_hides_an_absolute_url(shop):
    rows = [topic(1, "de", f"{ORIGIN}/de/private/a"), topic(2, "de", "/open")]
    source = {"path": "{+slug}", "overrides": {"/private": {"hide_children": True}}}
    shop.site(source, cultures=EN_DE).rows(rows).generate()
    assert explain(shop.site_store, "/de/private/a")["reason"].endswith("That page is /private (in overrides).")
