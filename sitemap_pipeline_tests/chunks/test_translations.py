"""Language choosers, path templates for each culture, fallback, and several codes for one URL."""

import pytest

from sitemap_pipeline.inspection.explain import explain
from sitemap_pipeline_tests.support.shop import EN_DE, ORIGIN

PREFIXED = {"en": {}, "de": {}}
WITH_AUSTRIA = EN_DE | {"de-AT": {"prefix": "/at", "fallback": "de"}}
TEMPLATES = {"default": "/p/{slug}", "de": "/produkte/{slug_de}"}
HOME = {"static": {"pages": ["/", "/a", {"path": "/", "culture": "x-default"}]}}


def links(shop):
    return {
        path: {code: href.removeprefix(ORIGIN) for code, href in page["links"].items()}
        for path, page in shop.pages().items()
    }


def topic(number, culture, slug, **more):
    return {"id": number, "culture": culture, "slug": slug, **more}


def test_a_chooser_is_listed_without_a_prefix_and_is_the_default_of_its_versions(shop):
    found = links(shop.site(sources=HOME, cultures=PREFIXED).generate())
    assert found["/"] == found["/en/"] == found["/de/"] == {"en": "/en/", "de": "/de/", "x-default": "/"}
    assert found["/de/a"]["x-default"] == "/en/a"
    assert links(shop.save(hreflang=False).generate()) == {path: {} for path in found}


def test_a_chooser_at_a_versions_own_url_is_listed_once(shop):
    shop.site(sources=HOME, cultures={"en": {}, "de": {"prefix": ""}}).generate()
    found = links(shop)
    assert found["/"] == found["/en/"] == {"en": "/en/", "de": "/", "x-default": "/"}
    assert found["/a"]["x-default"] == "/en/a"
    assert shop.activity("static").left_out == {"duplicate": 1}


def test_a_chooser_whose_url_another_page_has_leaves_the_default_culture_in_its_place(shop):
    rows = [topic(1, "en", "a"), topic(2, "en", "b"), topic(2, "de", "b"), topic(2, "X-Default", "a")]
    assert links(shop.site(cultures=EN_DE).rows(rows).generate())["/de/p/b"]["x-default"] == "/p/b"


def test_a_chooser_may_be_on_a_host_that_no_culture_has(shop):
    shop.site(sources=HOME, cultures={"de": {"origin": "https://example.de"}}).generate()
    assert links(shop)["/"] == links(shop)["https://example.de/"] == {"de": "https://example.de/", "x-default": "/"}


@pytest.mark.parametrize(("x_default", "target"), [("DE", "/de/p/1"), ("none", None)])
def test_x_default_names_a_culture_or_none(shop, x_default, target):
    shop.site(cultures=EN_DE, x_default=x_default).ids([1]).generate()
    assert links(shop)["/p/1"].get("x-default") == target


def test_one_url_stands_under_several_codes(shop):
    shop.site(cultures={"en": {"prefix": ""}, "de-DE": {"prefix": "/de", "hreflang": ["de", "de-DE", "de-lu"]}})
    found = links(shop.rows([topic(1, "en", "a"), topic(1, "de-LU", "b"), topic(2, None, "c")]).generate())
    german = {"de": "/de/p/b", "de-DE": "/de/p/b", "de-LU": "/de/p/b"}
    assert found["/p/a"] == found["/de/p/b"] == german | {"en": "/p/a", "x-default": "/p/a"}


def test_each_culture_has_its_template_or_its_fallbacks(shop):
    rows = [{"slug": "pump", "slug_de": "pumpe"}, {"slug": "hose", "slug_de": " "}, {"slug": None, "slug_de": "nur"}]
    found = links(shop.site({"path": TEMPLATES}, cultures=WITH_AUSTRIA).rows(rows).generate())
    pump = {"en": "/p/pump", "de": "/de/produkte/pumpe", "de-AT": "/at/produkte/pumpe", "x-default": "/p/pump"}
    german = {"de": "/de/produkte/nur", "de-AT": "/at/produkte/nur"}
    assert found == dict.fromkeys(pump.values(), pump) | dict.fromkeys(german.values(), german) | {"/p/hose": {}}
    assert shop.activity().left_out == {"not translated": 2, "rejected: an empty placeholder": 1}


def test_templates_need_no_default_when_every_culture_has_one(shop):
    shop.site({"path": {"de": "/d/{slug_de}", "en": "/e/{slug}"}}, cultures=EN_DE)
    shop.rows([{"slug": "a", "slug_de": None}, {"slug": "b", "slug_de": "c"}]).generate()
    assert (shop.paths(), shop.activity().rejected) == (["/de/d/c", "/e/a", "/e/b"], 0)


def test_a_page_without_a_row_takes_its_fallbacks_row_through_a_chain(shop):
    cultures = WITH_AUSTRIA | {"de-CH": {"prefix": "/ch", "fallback": "de-AT"}}
    rows = [topic(1, "de", "januar"), topic(1, "de-AT", "jaenner"), topic(2, "de", "mai"), topic(2, None, "may")]
    shop.site({"path": {"default": "/{slug}", "de-CH": "/s/{slug}"}}, cultures=cultures).rows(rows).generate()
    assert shop.paths() == ["/at/jaenner", "/at/mai", "/ch/s/jaenner", "/ch/s/mai", "/de/januar", "/de/mai", "/may"]
    assert shop.save(cultures="de-CH").generate().paths() == ["/ch/s/jaenner", "/ch/s/mai"]


@pytest.mark.parametrize("other", ["de", None])
def test_a_hidden_row_is_not_made_up_for_by_another(shop, other):
    rows = [topic(1, other, "a"), topic(1, "de-AT", "a", hidden=True)]
    assert "/at/p/a" not in shop.site(cultures=WITH_AUSTRIA).rows(rows).generate().paths()


@pytest.mark.parametrize(
    ("rule", "listed"),
    [
        ({"exclude": "/p/a"}, "/de/produkte/y /p/b"),
        ({"exclude": "/produkte/x"}, "/de/produkte/y /p/a /p/b"),
        ({"include": "/p/b"}, "/de/produkte/y /p/b"),
        ({"include": ["/p/b", "/produkte/x"]}, "/de/produkte/x /de/produkte/y /p/b"),
        ({"overrides": {"/p/a": {"hidden": True}}}, "/de/produkte/y /p/b"),
        ({"overrides": {"/produkte/x": {"hidden": True}}}, "/de/produkte/y /p/a /p/b"),
        ({"overrides": {"/produkte": {"hide_children": True}}}, "/p/a /p/b"),
    ],
    ids=str,
)
def test_a_rule_on_the_default_path_covers_every_culture_and_one_on_a_translation_only_that(shop, rule, listed):
    shop.site({"path": TEMPLATES} | rule, cultures=EN_DE)
    shop.rows([{"slug": "a", "slug_de": "x"}, {"slug": "b", "slug_de": "y"}]).generate()
    assert shop.paths() == listed.split()


def test_a_culture_that_hides_a_branch_hides_it_whichever_rows_make_its_pages(shop):
    rows = [topic(1, "de", "b", hide_children=True), topic(2, None, "b/shared"), topic(3, "de-AT", "b/own")]
    rows += [topic(4, "de-AT", "ä", hide_children=True), topic(5, "de", "%c3%a4/lent")]
    shop.site({"path": "/{slug}"}, cultures=WITH_AUSTRIA).rows(rows).generate()
    assert shop.paths() == ["/at/%C3%A4", "/at/b", "/at/b/own", "/b/shared", "/de/%c3%a4/lent", "/de/b"]
    assert explain(shop.site_store, "/at/b/shared")["reason"].endswith("That page is /b (row 1).")
    shown = shop.rows(row | {"hide_children": False} for row in rows).generate().paths()
    assert {"/de/b/shared", "/at/b/shared", "/at/%c3%a4/lent"} < set(shown)
