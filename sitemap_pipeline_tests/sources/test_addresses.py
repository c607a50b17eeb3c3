"""The keys that shape a row's path: prefixed, base_path, trailing_slash, columns and media_base."""

import pytest

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline_tests.support.shop import EN_DE, ORIGIN

WHOLE = {"path": "{+slug}"}


def row(slug, culture=None, **more):
    return {"slug": slug, "culture": culture, **more}


def rejections(shop):
    return [(example.key, example.reason) for example in shop.activity().examples if "rejected" in example.reason]


@pytest.mark.parametrize(
    ("template", "slug"),
    [("{+slug}", "/de/ueber-uns"), ("{+slug}", "/de"), ("{+slug}", "/DE/?a=1"), ("/{slug}", "de/ueber-uns")],
)
def test_a_path_that_holds_its_prefix_is_rejected_with_the_key_to_set(shop, template, slug):
    shop.site({"path": template}, cultures=EN_DE).rows([row("design", "de"), row(slug, "de")]).generate()
    assert shop.paths() == ["/de/design"]
    ((key, reason),) = rejections(shop)
    assert key == "2" and "prefixed" in reason


def test_a_row_for_every_culture_is_rejected_where_its_prefix_would_double(shop):
    shop.site(WHOLE, cultures=EN_DE).rows(["/a", "/de/b"]).generate()
    assert shop.paths() == ["/a", "/de/a", "/de/b"]
    assert "prefixed" in rejections(shop)[0][1]


@pytest.mark.parametrize(("prefixed", "listed"), [(True, "/de/ueber-uns"), (False, "/de/de/ueber-uns")])
def test_prefixed_is_taken_at_its_word(shop, prefixed, listed):
    shop.site(WHOLE | {"prefixed": prefixed}, cultures=EN_DE).rows([row("/de/ueber-uns", "de")]).generate()
    assert shop.paths() == [listed]


def test_prefixed_paths_find_their_culture_and_are_listed_as_written(shop):
    rows = [row("/a"), row("/de/a"), row("/de"), row("/design"), row("/impressum", "de"), row("/fr/a")]
    shop.site(WHOLE | {"prefixed": True, "key": None}, cultures=EN_DE | {"fr": {"interface": False}})
    assert shop.rows(rows).generate().paths() == ["/a", "/de", "/de/a", "/design", "/impressum"]
    assert shop.pages()["/de/a"]["links"]["en"] == f"{ORIGIN}/a"
    assert shop.files()["sitemap-items-de-1.xml"].count("<url>") == 3


def test_a_prefix_in_the_rows_goes_when_cultures_move_to_subdomains(shop):
    shop.site(WHOLE | {"prefixed": True}, cultures=EN_DE, settings={"culture_subdomains": True})
    shop.rows([row("/de/a", "de"), row("/de", "de")]).generate()
    assert shop.paths() == ["https://de.example.com/", "https://de.example.com/a"]


def test_base_path_stands_before_every_prefix_and_nothing_outside_it_is_listed(shop):
    rows = ["/", "/a", f"{ORIGIN}/docs/b", f"{ORIGIN}/blog", "/docs/c"]
    shop.site(WHOLE, cultures=EN_DE, base_path="/docs/").rows(rows).generate()
    assert shop.paths() == ["/docs/", "/docs/a", "/docs/b", "/docs/de/", "/docs/de/a"]
    reasons = dict(rejections(shop))
    assert "base_path" in reasons["4"] and "prefixed" in reasons["5"]


def test_prefixed_paths_may_hold_base_path_or_not(shop):
    shop.site(WHOLE | {"prefixed": True}, cultures=EN_DE, base_path="/docs")
    shop.rows(["/docs/de/a", "/de/b", "/docs/c", "/d", row("/e", "de")]).generate()
    assert shop.paths() == ["/docs/c", "/docs/d", "/docs/de/a", "/docs/de/b", "/docs/e"]


SLASHES = ["/", "/a", "/b/", "/c?to=/d", "/e/?to=/f/", "/g.html", "/v1.2", "/h.pdf?x", f"{ORIGIN}/i", f"{ORIGIN}/j//"]


@pytest.mark.parametrize(
    ("rule", "listed"),
    [
        ("always", "/ /a/ /b/ /c/?to=/d /e/?to=/f/ /g.html /h.pdf?x /i/ /j// /v1.2/"),
        ("never", "/ /a /b /c?to=/d /e?to=/f/ /g.html /h.pdf?x /i /j /v1.2"),
    ],
)
def test_the_trailing_slash_rule_spares_files_queries_and_the_root(shop, rule, listed):
    assert shop.site(WHOLE, trailing_slash=rule).rows(SLASHES).generate().paths() == listed.split()


@pytest.mark.parametrize("base_path", ["", "/docs"])
def test_without_trailing_slashes_a_cultures_home_page_has_none_either(shop, base_path):
    shop.site(WHOLE | {"prefixed": False}, cultures=EN_DE, trailing_slash="never", base_path=base_path)
    shop.rows(["/", "/a/", "/a", row("/de", "en")]).generate()
    assert shop.paths() == [base_path + path for path in ("/", "/a", "/de", "/de/a")]


@pytest.mark.parametrize("kind", ["query", "file", "python"])
def test_columns_names_the_values_of_any_kind_of_source(shop, kind):
    (shop.folder / "named.csv").write_text("Where,Changed,path\n/a,2024-01-02,/other\n")
    (shop.folder / "named_rows.py").write_text(
        "def rows():\n    yield {'Where': '/a', 'changed': '2024-01-02', 'path': '/other'}\n"
    )
    given = {
        "query": "select '/a' as [where], '2024-01-02' as changed, '/other' as path",
        "file": "named.csv",
        "python": "named_rows:rows",
    }
    shop.site(sources={"items": {kind: given[kind], "columns": {"URL": "Where", "lastmod": "Changed"}}}).generate()
    assert {path: page["lastmod"] for path, page in shop.pages().items()} == {"/a": "2024-01-02"}


def test_columns_that_names_a_missing_column_is_an_error(shop):
    with pytest.raises(ConfigError, match=r'sitemap.yaml:\d+: .* "Changed", but its query returns id, slug'):
        shop.site({"columns": {"lastmod": "Changed"}}).ids([1]).generate()


@pytest.mark.parametrize(
    ("base", "start"),
    [("https://CDN.example.com/m&m", "https://cdn.example.com/m&amp;m/"), ("/media/", f"{ORIGIN}/media/")],
)
def test_media_base_stands_before_addresses_that_are_not_absolute(shop, base, start):
    video = {"thumbnail_loc": "t.jpg", "title": "t", "description": "d", "content_loc": "/p/a"}
    rows = [{"slug": "a", "images": ["1.jpg", "/x/2.jpg", "https://a.example/3.jpg"], "videos": [video]}]
    text = shop.site({"media_base": base}).rows(rows).generate().text()
    for address in (f"{start}1.jpg", f"{start}x/2.jpg", "https://a.example/3.jpg", f"{start}t.jpg", f"{start}p/a"):
        assert f"loc>{address}</" in text


def test_with_prefixed_an_absolute_url_belongs_to_the_culture_on_its_host_whose_prefix_it_has(shop):
    cultures = EN_DE | {"fr": {"origin": "https://example.fr"}}
    shop.site(WHOLE | {"prefixed": True, "exclude": "/tmp"}, cultures=cultures)
    shop.rows([f"{ORIGIN}/de/tmp/2", f"{ORIGIN}/de/a", "https://example.fr/de/tmp", f"{ORIGIN}/b"]).generate()
    assert shop.paths() == ["/b", "/de/a", "https://example.fr/de/tmp"]
    assert [chunk.culture for chunk in shop.manifest.chunks] == ["en", "de", "fr"]


@pytest.mark.parametrize(("written", "slug"), [("/ä", "%c3%a4"), ("/%c3%A4", "ä"), ("/~a", "%7Ea")])
def test_an_override_matches_however_a_path_spells_its_escapes(shop, written, slug):
    shop.site({"path": "/{slug}", "overrides": {written: {"hidden": True}}}).rows([slug, "b"]).generate()
    assert shop.paths() == ["/b"]


def test_an_override_names_a_path_and_not_a_pattern(shop):
    overrides = {"/a**b": {"hidden": True}, "/c**d": {"hide_children": True}}
    shop.site(WHOLE | {"overrides": overrides}).rows(["/a**b", "/a*b", "/c**d/x", "/c*d/x"]).generate()
    assert shop.paths() == ["/a*b", "/c*d/x"]


def test_an_override_hides_the_absolute_urls_below_it_in_a_culture_with_a_prefix(shop):
    rows = [row(f"{ORIGIN}/de/{path}", "de") for path in ("private/a", "privateer")] + [
        row(f"{ORIGIN}/private/b", "en")
    ]
    shop.site(WHOLE | {"overrides": {"/private": {"hide_children": True}}}, cultures=EN_DE).rows(rows).generate()
    assert shop.paths() == ["/de/privateer"]
