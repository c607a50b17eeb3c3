import pytest

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS


@pytest.mark.parametrize(
    ("path", "value", "written"),
    [
        ("/p/{slug}", "bücher", "/p/b%C3%BCcher"),
        ("/p/{slug}", "b%C3%BCcher", "/p/b%C3%BCcher"),
        ("/p/{slug}", "red shoes", "/p/red%20shoes"),
        ("/p/{slug}", "50% off", "/p/50%25%20off"),
        ("/p/{slug}", "a[1]", "/p/a%5B1%5D"),
        ("/p/{slug}", "c#", "/p/c%23"),
        ("/p/{slug}", "why?", "/p/why%3F"),
        ("/p/{slug}", "article/one", "/p/article/one"),
        ("/p/{slug}", "Python_(language)", "/p/Python_(language)"),
        ("/p/{slug}", "o'neil", "/p/o&apos;neil"),
        ("/p/{slug}", "</loc><loc>x", "/p/%3C/loc%3E%3Cloc%3Ex"),
        ("/p/{SLUG}/", 7.0, "/p/7/"),
        ("/p/{slug}", "x" * 2025, "/p/" + "x" * 2025),
        ("/bücher/{slug}#top", "a", "/b%C3%BCcher/a"),
        ("/find?q={slug}", "a&b", "/find?q=a%26b"),
        ("/find?q={slug}", "a=b+c", "/find?q=a%3Db%2Bc"),
        ("{+slug}", "/stock?type=atv&make=x#top", "/stock?type=atv&amp;make=x"),
        ("{+slug}", " about ", "/about"),
        ("/{+slug}", "/about", "/about"),
        ("{+slug}", "HTTPS://Example.com:443", "/"),
        ("{+slug}", "//example.com/x", "/x"),
    ],
)
def test_a_value_is_encoded_as_far_as_its_place_demands(shop, path, value, written):
    text = shop.site({"path": path}).rows([value]).generate().text()
    assert text.count("<url>") == 1
    assert f"<loc>https://example.com{written}</loc>" in text


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        ("/p/{slug}", None, "empty placeholder"),
        ("/p/{slug}", "", "empty placeholder"),
        ("/p/{slug}", "  ", "empty placeholder"),
        ("/p/{slug}", "..", ".. segment"),
        ("/p/{slug}", "a/%2e%2E/b", ".. segment"),
        ("/p/{slug}", "x" * 2026, "longer than 2,047"),
        ("/p/{slug}", "ü" * 5000, "longer than 2,047"),
        ("{+slug}", "https://other.example.org/x", "another origin"),
        ("{+slug}", "//other.example.org/x", "another origin"),
        ("{+slug}", "http://example.com/x", "another origin"),
        ("{+slug}", "mailto:a@example.com", "not a path"),
        ("{+slug}", "www.example.com/x", "not a path"),
        ("{+slug}", "https://user:secret@example.com/x", "not a path"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_row_that_makes_no_valid_url_is_rejected_and_reported(shop, path, value, reason):
    shop.site({"path": path}, cultures=EN_DE).rows(["fine", {"id": 42, "slug": value}]).generate()
    assert len(shop.paths()) == 2
    (example,) = shop.activity().examples
    assert (shop.activity().rejected, example.key) == (1, "42")
    assert reason in example.reason and "secret" not in example.value


def test_a_host_is_encoded_by_idna_2008(shop):
    shop.site(settings={"canonical_origin": "https://faß.example.com"}).ids([1]).generate()
    assert shop.paths() == ["https://xn--fa-hia.example.com/p/1"]


def test_a_prefix_goes_before_the_root_once(shop):
    shop.site(sources={"static": {"pages": ["/", "/terms.html"]}}, cultures={"en": {"prefix": "/docs"}}).generate()
    assert shop.paths() == ["/docs/", "/docs/terms.html"]


def test_an_absolute_url_gets_no_prefix_and_is_listed_once(shop):
    rows = [{"url": "https://example.com/a"}, {"url": "https://example.com/b", "culture": "de"}, {"url": "/c"}]
    files = shop.site({"path": None}, cultures=EN_DE).rows(rows).generate().files()
    assert shop.paths() == ["/a", "/b", "/c", "/de/c"]
    assert "/a<" in files["sitemap-items-en-1.xml"] and "/b<" in files["sitemap-items-de-1.xml"]


def test_the_earlier_source_wins_a_duplicate(shop):
    shop.site(sources={"static": {"pages": ["/p/1"], "priority": 0.9}, "items": ITEMS}).ids([1, 2]).generate()
    assert {path: page.get("priority") for path, page in shop.pages().items()} == {"/p/1": "0.9", "/p/2": None}
    assert shop.activity().left_out == {"duplicate": 1}


def test_robots_rules_see_the_prefix_and_source_patterns_do_not(shop):
    source = {"path": "/{slug}", "include": ["/internal", "/shop/"], "exclude": ["*.pdf$"]}
    shop.site(source, cultures=EN_DE, robots={"disallow": ["/internal"], "allow": ["/internal/open"]})
    shop.rows(["internal/x", "internal/open", "shop/a", "shop/a.pdf", "other"]).generate()
    assert shop.paths() == ["/de/internal/open", "/de/internal/x", "/de/shop/a", "/internal/open", "/shop/a"]
    assert shop.activity().left_out == {"excluded": 1, "not included": 1, "disallowed by robots.txt": 1}


@pytest.mark.parametrize("rows", [[], ["a"]])
def test_a_missing_column_names_the_source_and_the_columns(shop, rows):
    with pytest.raises(
        ConfigError, match=r'sitemap.yaml:\d+: source "items" uses {name}, but its query returns id, slug'
    ):
        shop.site({"path": "/p/{name}"}).rows(rows).generate()


@pytest.mark.parametrize("by_override", [False, True])
@pytest.mark.parametrize("hide_children", [False, True])
@pytest.mark.parametrize("hidden", [False, True])
def test_hidden_and_hide_children_are_independent(shop, hidden, hide_children, by_override):
    flags = {"hidden": hidden, "hide_children": hide_children}
    shop.site({"path": "/{slug}", "overrides": {"/b": flags} if by_override else None})
    shop.rows(["b/x/deep", "b/x", "bb", {"slug": "b", **({} if by_override else flags)}]).generate()
    assert shop.paths() == ["/b"] * (not hidden) + ["/b/x", "/b/x/deep"] * (not hide_children) + ["/bb"]


def test_a_branch_is_hidden_only_in_the_culture_that_hides_it(shop):
    rows = [
        {"slug": slug, "culture": culture, "hide_children": culture == "de"}
        for slug in ("b/", "b/x")
        for culture in EN_DE
    ]
    assert shop.site({"path": "/{slug}"}, cultures=EN_DE).rows(rows).generate().paths() == ["/b/", "/b/x", "/de/b/"]


def test_an_override_wins_over_a_column_and_an_unclear_flag_keeps_the_page_out(shop):
    shop.site({"overrides": {"/p/ä": {"hidden": False, "priority": 0.1}}})
    shop.rows([{"slug": "ä", "hidden": "TRUE", "priority": 1}, {"slug": "b", "hidden": "perhaps"}]).generate()
    assert {path: page["priority"] for path, page in shop.pages().items()} == {"/p/%C3%A4": "0.1"}
    assert shop.activity().rejected == 1
