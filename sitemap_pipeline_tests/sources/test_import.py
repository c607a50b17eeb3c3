"""An old sitemap as a source: every URL is listed or reported, with all that the old sitemap said of it."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.sitemap_file import ONLY_LINKED
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.old_sitemaps import AT, image, index, link, loc, news, save, urlset, video
from sitemap_pipeline_tests.support.shop import Shop

CULTURES = {"en": {"prefix": "/en"}, "de": {"prefix": "/de"}}


def imported(shop, files, cultures=CULTURES):
    save(shop.folder, files if isinstance(files, dict) else {"sitemap.xml": files})
    return shop.site(sources={"items": {"file": "sitemap.xml"}}, cultures=cultures).generate().pages()


def links_of(pages):
    return {path: {code: href.removeprefix(AT) for code, href in page["links"].items()} for path, page in pages.items()}


def links(alternates):
    return "".join(link(code, path) for code, path in alternates.items())


def reported(shop):
    return " ".join(map(str, shop.activity().examples))


@pytest.mark.parametrize("listed", [["/", "/en/", "/de/"], ["/en/", "/de/"], ["/"]])
def test_a_language_chooser_stays_with_its_links(shop, listed):
    alternates = {"en": "/en/", "de": "/de/", "x-default": "/"}
    pages = imported(shop, urlset(*(loc(path) + links(alternates) for path in listed)))
    assert links_of(pages) == dict.fromkeys(["/", "/en/", "/de/"], alternates)
    assert reported(shop) == ""


def test_a_chooser_stays_on_the_canonical_host_when_the_cultures_have_their_own(shop):
    alternates = {"en": "https://en.example.com/", "de": "https://de.example.com/", "x-default": f"{AT}/"}
    written = "".join(f'<xhtml:link rel="alternate" hreflang="{c}" href="{url}"/>' for c, url in alternates.items())
    shop.save(culture_subdomains=True)
    pages = imported(shop, urlset(*(f"<loc>{url}</loc>{written}" for url in alternates.values())))
    assert [page["links"] for page in pages.values()] == [alternates] * 3


def test_an_x_default_on_a_cultures_own_host_is_listed_there(shop):
    default = '<xhtml:link rel="alternate" hreflang="x-default" href="https://example.de/"/>'
    data = urlset(loc("/a") + default, "<loc>https://example.de/</loc>")
    pages = imported(shop, data, {"en": {"prefix": ""}, "de": {"origin": "https://example.de"}})
    assert sorted(pages) == ["/a", "https://example.de/"] and "x-default" in reported(shop)


def test_one_chooser_for_every_page_makes_no_false_translations(shop):
    home = {"en": "/en/", "de": "/de/", "x-default": "/"}
    entries = [loc("/en/a") + links({"en": "/en/a", "x-default": "/"}), loc("/de/b") + link("x-default", "/")]
    pages = imported(shop, urlset(*entries, *(loc(path) + links(home) for path in home.values())))
    assert links_of(pages) == {"/en/a": {}, "/de/b": {}} | dict.fromkeys(home.values(), home)
    assert "/en/a" in reported(shop) and "x-default" in reported(shop)


@pytest.mark.parametrize(
    "entries",
    [
        [loc("/en/a") + link("de", "/de/b"), loc("/de/b") + link("en", "/en/a")],
        [loc("/de/b") + link("en", "/en/a"), loc("/en/a")],
        [loc("/de/b") + link("en", "/en/a")],
        [loc("/en/a") + '<xhtml:link rel="alternate" hreflang="DE_de" href="../de/b#top"/>', loc("/de/b")],
        [loc("/en/a") + links({"en": "/en/a", "de": "/de/b"}).replace("example.com", "EXAMPLE.com:443"), loc("/de/b")],
    ],
    ids=["mutual", "one way", "only linked", "relative", "spelled otherwise"],
)
def test_links_that_lack_the_page_itself_make_translations(shop, entries):
    alternates = {"en": "/en/a", "de": "/de/b", "x-default": "/en/a"}
    assert links_of(imported(shop, urlset(*entries))) == {"/en/a": alternates, "/de/b": alternates}


def test_a_page_that_claims_anothers_translation_is_listed_alone_and_reported(shop):
    pair = links({"en": "/en/b", "de": "/de/b"})
    entries = loc("/en/a") + links({"en": "/en/a", "de": "/de/b"}), loc("/en/b") + pair, loc("/de/b") + pair
    found = links_of(imported(shop, urlset(*entries)))
    assert (found["/en/a"], found["/de/b"]["en"]) == ({}, "/en/b")
    assert "/en/a" in reported(shop)


def test_links_that_the_site_has_no_culture_for_are_reported(shop):
    alternates = links({"en": "/en/a", "de": "/de/a", "fr": "/fr/a", "it": "/it/a"})
    pages = imported(shop, urlset(*(loc(path) + alternates for path in ("/en/a", "/de/a", "/fr/a"))))
    assert (sorted(pages), pages["/fr/a"]["links"]) == (["/de/a", "/en/a", "/fr/a"], {})
    assert shop.activity().left_out[ONLY_LINKED] == 1
    assert sum(shop.activity().bad_values.values()) == 3 and "fr https://example.com/fr/a" in reported(shop)


def test_an_x_default_in_another_culture_than_the_sites_default_stays(shop):
    alternates = {"en": "/en/a", "de": "/de/a", "x-default": "/de/a"}
    pages = imported(shop, urlset(loc("/en/a") + links(alternates)))
    assert links_of(pages) == {"/en/a": alternates, "/de/a": alternates}


def test_an_article_keeps_its_language(shop):
    imported(shop, urlset(loc("/nachricht") + news("de", datetime.now(UTC).isoformat())))
    assert "<news:language>de</news:language>" in shop.text()


def test_a_relative_url_is_listed_once(shop):
    assert list(imported(shop, urlset("<loc>/de/a</loc>"))) == ["/de/a"]


def test_a_page_in_several_files_is_listed_once_with_all_of_it(shop):
    files = {
        "sitemap.xml": index("/images.xml", "/pages.xml", "/videos.xml", "/more.txt"),
        "pages.xml": urlset(loc("/en/a") + "<priority>0.3</priority>" + link("de", "/de/a") + image("/1.jpg")),
        "images.xml": urlset(loc("/en/a") + image("/1.jpg") + image("/2.jpg")),
        "videos.xml": urlset(loc("/en/a") + "<lastmod>2024-03-25</lastmod>" + video()),
        "more.txt": f"{AT}/en/a\n{AT}/b\n".encode(),
    }
    pages = imported(shop, files)
    page = pages["/en/a"]
    assert (sorted(pages), page["images"]) == (["/b", "/de/a", "/en/a"], [f"{AT}/1.jpg", f"{AT}/2.jpg"])
    assert (page["priority"], page["lastmod"], len(page["videos"]), len(page["links"])) == ("0.3", "2024-03-25", 1, 3)
    assert (shop.activity().rows, reported(shop)) == (3, "")


def test_an_images_address_out_of_its_place_is_no_page(shop):
    data = urlset(loc("/a") + f"<image:loc>{AT}/1.jpg</image:loc>").replace(
        b"<url>", f"{image('/2.jpg')}<url>".encode()
    )
    assert {path: page["images"] for path, page in imported(shop, data).items()} == {"/a": [f"{AT}/1.jpg"]}


@pytest.mark.parametrize("commented", ["", f"<url>{loc('/commented')}</url>"], ids=["between entries", "in a comment"])
def test_a_large_file_loses_and_gains_nothing_where_it_is_cut(shop, commented):
    padding = f"<!-- {'x' * 20_000} {commented} -->"
    more = ["", "<priority>0.3</priority>", image("/i"), "<priority>\n\t0.3\n</priority>"]
    entries = [padding + loc(f"/{number}") + padding + more[number % 4] for number in range(120)]
    pages = imported(shop, urlset(*entries, "<loc>https://example.com/last&#13;\n</loc>", ""))
    found = {path: (page.get("priority"), len(page["images"])) for path, page in pages.items()}
    values = [(None, 0), ("0.3", 0), (None, 1), ("0.3", 0)]
    assert found == {f"/{number}": values[number % 4] for number in range(120)} | {"/last": (None, 0)}
    assert [example.key for example in shop.activity().examples] == ["line 185"]


def test_a_sitemap_among_pages_is_not_taken_for_one(shop):
    with pytest.raises(SourceError, match=r"sitemap.xml:4: .*<sitemap>"):
        imported(shop, urlset(loc("/a")).replace(b"</urlset>", f"<sitemap>{loc('/b.xml')}</sitemap></urlset>".encode()))


def test_odd_entries_lose_no_url(shop):
    data = f"<urlset><URL><Loc>{AT}/a</Loc></URL><url>{loc('/b')}{loc('/c')}</url><url>{AT}/d</url><url/></urlset>"
    assert sorted(imported(shop, data.encode())) == ["/a", "/b", "/c", "/d"]
    assert shop.activity().rejected
    with pytest.raises(SourceError, match=r"sitemap.xml:1: <pages>"):
        imported(shop, f"<urlset><pages><url>{loc('/a')}</url></pages></urlset>".encode())


@pytest.mark.parametrize(
    "children",
    [
        {"/en/sitemap.xml": "en/sitemap.xml", "/de/sitemap.xml": "de/sitemap.xml"},
        {"/maps/en/a.xml.gz": "en/a.xml", "/maps/de/a.xml": "de/a.xml.gz"},
        {"/a.xml?page=1": "a.xml?page=1", "/a.xml?page=2": "a.xml?page=2"},
        {"/a.xml": "a.xml", "/de/a.xml": "de/a.xml"},
        {"/a.xml": "example.com/a.xml", "https://example.de/a.xml": "example.de/a.xml"},
    ],
)
def test_each_child_of_an_index_is_found_by_its_whole_address(shop, children):
    files = {name: urlset(loc(f"/{number}")) for number, name in enumerate(children.values())}
    assert sorted(imported(shop, files | {"sitemap.xml": index(*children)})) == ["/0", "/1"]
    (shop.folder / list(files)[1]).unlink()
    with pytest.raises(SourceError, match=r"sitemap.xml:4: the index lists"):
        imported(shop, {})


@pytest.mark.parametrize("children", [["/a.xml?page=1", "/a.xml?page=2"], ["/en/a.xml", "/de/a.xml"], ["/%2e%2e/b/"]])
def test_one_file_never_stands_for_two_children(shop, children):
    with pytest.raises(SourceError, match=r"sitemap.xml:3: the index lists"):
        imported(shop, {"sitemap.xml": index(*children), "a.xml": urlset(loc("/a"))})


PATHS = st.sampled_from(["/", "/a", "/en/a", "/en/b", "/de/a", "/de/b", "/fr/a"])
LINKS = st.lists(st.tuples(st.sampled_from(["en", "de", "de-AT", "fr", "x-default", "?"]), PATHS), max_size=4)
ENTRY = st.tuples(PATHS, LINKS, st.lists(st.sampled_from(["/1.jpg", "/2.jpg"]), max_size=2), st.booleans())


def as_files(files):
    saved = {"sitemap.xml": index(*(f"/{number}/sitemap.xml" for number in range(len(files))))}
    for number, entries in enumerate(files):
        written = []
        for path, alternates, images, is_dated in entries:
            lastmod = "<lastmod>2024-03-25</lastmod>" if is_dated else ""
            written.append(loc(path) + lastmod + "".join([*(link(*each) for each in alternates), *map(image, images)]))
        saved[f"{number}/sitemap.xml"] = urlset(*written)
    return saved


@settings(max_examples=30)
@given(st.lists(st.lists(ENTRY, min_size=1, max_size=4), min_size=1, max_size=2))
def test_whatever_the_links_say_every_url_is_listed_and_every_loss_reported(tmp_path, files):
    shop = Shop(tmp_path, MemoryStore())
    pages = imported(shop, as_files(files))
    found, activity = links_of(pages), shop.activity()
    entries = [entry for entries in files for entry in entries]
    for path, alternates, images, is_dated in entries:
        assert {AT + each for each in images} <= set(pages[path]["images"])
        assert not is_dated or pages[path]["lastmod"] == "2024-03-25"
        for code, href in alternates:
            is_kept = found[path].get(code.removesuffix("-AT")) == href or (href == path and not found[path])
            assert is_kept or activity.bad_values
    named = {path for path, *_ in entries} | {href for entry in entries for _, href in entry[1]}
    assert set(pages) <= named
    assert len(named) == len(pages) + activity.left_out.get(ONLY_LINKED, 0)


@settings(max_examples=10)
@given(
    st.lists(st.sets(st.sampled_from(["en", "de", "fr", "x-default"]), min_size=2), min_size=1, max_size=3), st.data()
)
def test_links_that_agree_come_back_as_they_were(tmp_path, groups, data):
    entries, expected = [], {}
    for number, codes in enumerate(groups):
        alternates = {code: f"/{code}/{number}" for code in sorted(codes)}
        expected |= dict.fromkeys(alternates.values(), alternates)
        for path in alternates.values():
            names_itself = data.draw(st.booleans())
            entries.append(
                loc(path) + links({c: href for c, href in alternates.items() if href != path or names_itself})
            )
    shop = Shop(tmp_path, MemoryStore())
    found = links_of(imported(shop, urlset(*data.draw(st.permutations(entries))), ["en", "de", "fr"]))
    for alternates in expected.values():
        if "en" in alternates:
            alternates.setdefault("x-default", alternates["en"])
    assert (found, reported(shop)) == (expected, "")


@pytest.mark.parametrize("other", ["2024-03-06T01:00:00+09:00", "unknown", "Mon, 04 Mar 2024 10:00:00 GMT"])
def test_a_page_in_several_files_keeps_its_latest_lastmod_however_each_is_spelled(shop, other):
    files = {
        "sitemap.xml": index("/one.xml", "/two.xml", "/three.xml"),
        "one.xml": urlset(loc("/a") + f"<lastmod>{other}</lastmod>"),
        "two.xml": urlset(loc("/a") + "<lastmod>2024-03-05T20:00:00Z</lastmod>"),
        "three.xml": urlset(loc("/a")),
    }
    assert imported(shop, files)["/a"]["lastmod"] == "2024-03-05T20:00:00Z"
