import gzip
from contextlib import contextmanager
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitemap_pipeline.inspection import audit_pages
from sitemap_pipeline.inspection.audit import audit
from sitemap_pipeline_tests.support.old_sitemaps import AT, image, index, link, loc, news, save, urlset, video
from sitemap_pipeline_tests.support.proxy import http_server


def rules(report):
    assert all(each["file"] and each["line"] and each["severity"] and each["fix"] for each in report["findings"])
    return [(each["rule"], each["line"]) for each in report["findings"]]


@pytest.fixture
def of_file(tmp_path):
    def of_file(data, name="sitemap.xml", **options):
        (tmp_path / name).write_bytes(data)
        return audit([str(tmp_path / name)], **options)

    return of_file


@pytest.mark.parametrize(
    ("entry", "rule"),
    [
        (loc("/b?x=1&y=2"), "ampersand"),
        (loc("/b") + "<lastmod>", "xml"),
        ("<loc>/relative/page</loc>", "relative-url"),
        (loc("/red shoes"), "url-encoding"),
        (loc("/b#top"), "url-encoding"),
        (loc("/" + "b" * 2047), "url-length"),
        (loc("/a"), "duplicate"),
        ("<loc>http://example.com/b</loc>", "scope"),
        (loc("/b") + "<lastmod>2024-03-05T10:00:00</lastmod>", "date"),
        (loc("/b") + "<lastmod>0001-01-01</lastmod>", "date-implausible"),
        (loc("/b") + "<priority>7</priority>", "schema"),
        (loc("/b") + "<priority>1</priority><changefreq>daily</changefreq>", "schema"),
        (loc("/b") + link("es-419", "/b"), "hreflang-code"),
        (loc("/b") + link("de", "/b") + link("DE", "/b"), "hreflang-code"),
        (loc("/b") + link("de", "/elsewhere"), "hreflang-self"),
        (loc("/b") + link("de", "/b") + link("en", "/a"), "hreflang-return"),
        (loc("/b") + '<link xmlns="https://www.w3.org/1999/xhtml"/>', "namespace"),
        (loc("/b") + '<mobile xmlns="http://www.google.com/schemas/sitemap-mobile/1.0"/>', "unknown-extension"),
        (loc("/b") + f"<image:image><image:loc>{AT}/i</image:loc></image:image>" * 1001, "limit"),
        (loc("/b") + video(content_loc=None), "schema"),
        (loc("/b") + video(duration=28_801), "schema"),
        (loc("/b") + video(content_loc=f"{AT}/b"), "video"),
        (loc("/b") + news("en-US"), "schema"),
        (loc("/b") + news(), "news-age"),
    ],
    ids=lambda value: value[-30:],
)
def test_each_fault_is_found_on_its_line(of_file, entry, rule):
    found = rules(of_file(urlset(loc("/a"), entry, loc("/c"))))
    assert (rule, 4) in found and {line for _, line in found} == {4}


@pytest.mark.parametrize(
    ("data", "rule"),
    [
        (urlset(), "schema"),
        (urlset(*(loc(f"/{n}") for n in range(50_001))), "limit"),
        (urlset(*(loc(f"/{n}") + news() for n in range(1001))), "limit"),
        (urlset("<loc>http://localhost:3000/</loc>"), "host"),
        (urlset("<loc>https://staging.example.com/</loc>"), "host"),
        (b"\n" + urlset(loc("/")), "xml"),
        (urlset(loc("/")).replace(b"UTF-8", b"ISO-8859-1"), "encoding"),
        (urlset(loc("/")).replace(b"http://www.sitemaps", b"https://www.sitemaps"), "namespace"),
        (urlset(loc("/")).replace(b"<urlset", b'<?xml-stylesheet href="a.xsl"?><urlset'), "styling"),
        (gzip.compress(urlset(loc("/")), mtime=0), "compressed-only"),
        (gzip.compress(b" " * (32 << 20), 1, mtime=0) * 4, "limit"),
        (index(f"{AT}/sitemap.xml", f"{AT}/sitemap.xml"), "duplicate"),
        (index(f"{AT}/not-beside.xml"), "unreadable"),
        (index(f"{AT}/sitemap.xml"), "nested-index"),
        (f"{AT}/a\n{AT}/a b\n".encode(), "url-encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_of_a_whole_file_is_found(of_file, data, rule):
    assert rule in dict(rules(of_file(data)))


def test_a_right_file_has_no_finding_however_it_is_laid_out(of_file):
    both = link("en", "/a") + link("en-GB", "/a") + link("de", "/b")
    data = urlset(
        f"<loc>\n {AT}/a </loc>{both}{video()}",
        loc("/b") + "".join(reversed(both.partition("/>")[::2])) + "/>",
        loc("/c") + link("en", "/c") + link("fr", "/other-file"),
    )
    assert rules(of_file(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))) == []


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (image("/i", "<image:title>T</image:title><image:caption>C</image:caption>"), "<image:caption> before"),
        (news(date="2999-01-01", after="<news:access>Registration</news:access>"), "<news:access> before"),
        (video(tag="a", duration=5), "<video:duration> before <video:tag>"),
        ("<lastmod>1997-07-16T19:20+01:00</lastmod>", "wants seconds"),
        (video(publication_date="1997-07-16T19:20Z"), "wants seconds"),
        ("<lastmod>1997-07</lastmod>", "wants a day"),
        (video(duration=0), "duration"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_search_engines_read_all_the_same_is_one_warning(of_file, more, words):
    report = of_file(urlset(loc("/a") + more))
    assert (report["errors"], report["warnings"]) == (0, 1)
    assert words in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("<lastmod>yesterday</lastmod>", '"yesterday" is not a W3C date'),
        ("<changefreq>often</changefreq>", '<changefreq> may not be "often"'),
        ("<priority>high</priority>", '<priority> may not be "high"'),
        ("<priority>7</priority>", '<priority> is "7", and may be at most 1'),
        ("<priority>1</priority><changefreq>daily</changefreq>", "the schema wants <changefreq> before <priority>"),
        ("<title>T</title>", "<title> does not belong here"),
        (f"<image:loc>{AT}/i</image:loc>", "<image:loc> does not belong here"),
        ("<image:image/>", "<image:image> lacks <image:loc>"),
        (video(title="t" * 101), "<video:title> has 101 characters, and may have at most 100"),
        (video(title=""), "<video:title> is empty"),
        (video('<video:price currency="euro">1</video:price>'), 'currency of <video:price> may not be "euro"'),
        (image("/%zz"), f'"{AT}/%zz" has a character that URLs may not have'),
    ],
    ids=lambda value: value[-30:],
)
def test_a_fault_is_one_error_in_plain_words(of_file, more, message):
    report = of_file(urlset(loc("/a") + more))
    assert [(each["severity"], each["message"]) for each in report["findings"]] == [("error", message)]


def test_an_index_finds_its_children_in_their_folders(of_file, tmp_path):
    save(tmp_path, {"en/sitemap.xml": urlset(loc("/en/a")), "de/sitemap.xml": urlset(loc("/de/a"))})
    report = of_file(index("/en/sitemap.xml", "/de/sitemap.xml"))
    assert (report["urls"], rules(report)) == (2, [])
    report = of_file(index("/en/sitemap.xml", "/fr/sitemap.xml"))
    assert (report["errors"], rules(report)) == (1, [("unreadable", 4)])


def test_a_page_may_be_in_a_file_for_each_kind_of_media_but_in_none_twice(of_file, tmp_path):
    both = link("en", "/a") + link("de", "/b")
    files = {
        "pages.xml": urlset(loc("/a") + both, loc("/b") + both),
        "images.xml": urlset(loc("/a") + image("/i"), loc("/b") + both + image("/i"), loc("/c") + image("/i")),
        "videos.xml": urlset(loc("/a") + video()),
        "again.xml": urlset(loc("/c") + image("/j"), loc("/d"), loc("/d") + video()),
    }
    save(tmp_path, files)
    report = of_file(index("/pages.xml", "/images.xml", "/videos.xml"))
    assert (report["urls"], rules(report)) == (3, [])
    assert rules(of_file(index(*(f"/{name}" for name in files)))) == [("duplicate", 3), ("duplicate", 5)]


def test_no_finding_shows_a_secret(of_file):
    address = "https://user:hunter2@example.com/a.xml?token=hunter2"
    for data in (index(address), urlset(f"<loc>{address}</loc>")):
        report = of_file(data)
        assert report["errors"] and "hunter2" not in str(report)


def test_many_faults_of_a_kind_are_counted_but_not_all_shown(of_file):
    report = of_file(urlset(*(loc(f"/{n} x") for n in range(500))))
    assert (report["errors"], len(report["findings"])) == (500, 11)


def test_filters_choose_the_urls(of_file):
    report = of_file(urlset(loc("/docs/a"), loc("/docs/old b"), loc("/shop c")), include=["/docs/"], exclude=["*old"])
    assert (report["urls"], rules(report)) == (1, [])


@given(st.integers(0, 700), st.integers(0, 20), st.binary(max_size=3))
def test_any_damage_gives_a_report(of_file, at, length, insert):
    data = urlset(loc("/a") + link("en", "/a") + video(), loc("/b") + news())
    assert isinstance(rules(of_file(data[: at + 300] + insert + data[at + 300 + length :])), list)


@contextmanager
def web(pages):
    """`pages` maps host and path to a body, or to a whole answer."""
    asked = []

    def answer(request):
        asked.append(where := request.headers["host"].removeprefix("example.com") + request.path)
        found = pages.get(where, (404, {}, b""))
        kind = "text/plain" if where.endswith(".txt") else "application/xml" if ".xml" in where else "text/html"
        return found if isinstance(found, tuple) else (200, {"content-type": kind}, found)

    with http_server(answer) as port:
        yield lambda *given, **options: audit(given or [AT], connect_to=f"127.0.0.1:{port}", **options), asked


def test_a_site_is_followed_from_its_robots_txt():
    pages = {
        "/robots.txt": f"User-agent: *\nDisallow: /cart\nHost: example.com\nSitemap: {AT}/sitemap.xml\n".encode(),
        "/sitemap.xml": index(
            f"{AT}/shop/a.xml", f"{AT}/gone.xml", f"{AT}/inner.xml", f"{AT}/cart.xml.gz", "https://de.example.com/a.xml"
        ),
        "/shop/a.xml": urlset(loc("/shop/a"), loc("/outside")),
        "/inner.xml": index(f"{AT}/shop/a.xml"),
        "/cart.xml.gz": gzip.compress(urlset(loc("/cart/1"))),
        "de.example.com/robots.txt": (503, {}, b""),
        "de.example.com/a.xml": urlset("<loc>https://de.example.com/</loc>"),
    }
    with web(pages) as (run, _):
        report = run()
    assert (report["files"], report["urls"]) == (5, 4)
    assert {(each["file"].removeprefix(AT), each["line"], each["rule"]) for each in report["findings"]} == {
        ("/robots.txt", 3, "robots-advice"),
        ("/shop/a.xml", 4, "scope"),
        ("/sitemap.xml", 4, "unreadable"),
        ("/sitemap.xml", 5, "nested-index"),
        ("/cart.xml.gz", 1, "disallowed"),
        ("/cart.xml.gz", 1, "compressed-only"),
        ("/cart.xml.gz", 3, "disallowed"),
        ("https://de.example.com/robots.txt", 1, "robots"),
    }


def test_no_other_host_is_requested_not_even_by_a_redirect():
    others = [
        "https://notexample.com/a.xml",
        "https://example.com.evil.test/a.xml",
        "https://example.com@evil.test/a.xml",
        "file:///etc/passwd",
    ]
    pages = {
        "/sitemap.xml": index(*others, f"{AT}/moved.xml"),
        "/moved.xml": (302, {"location": "https://evil.test/a.xml"}, b""),
    }
    with web(pages) as (run, asked):
        assert [rule for rule, _ in rules(run(f"{AT}/sitemap.xml"))].count("not-followed") == 5
    assert set(asked) == {"/robots.txt", "/sitemap.xml", "/moved.xml"}


def test_only_a_sample_of_listed_pages_is_fetched(monkeypatch):
    monkeypatch.setattr(audit_pages, "PACE", replace(audit_pages.PACE, pause_seconds=0))
    listed = {
        "/fine": b'<link rel="canonical" href="/fine">',
        "/moved": (301, {"location": "/unlisted"}, b""),
        "/broken": (500, {}, b""),
        "/meta": b'<meta name="ROBOTS" content="noindex, follow">',
        "/header": (200, {"x-robots-tag": "noindex"}, b""),
        "/copy": b'<link rel="canonical" href="/fine">',
    }
    with web({"/robots.txt": b"", "/sitemap.xml": urlset(*map(loc, listed)), **listed}) as (run, asked):
        assert rules(run(f"{AT}/sitemap.xml", pages=10)) == [("page", line) for line in range(4, 9)]
        assert "/unlisted" not in asked
        asked.clear()
        assert run(f"{AT}/sitemap.xml", pages=2)["pages_checked"] == len(listed.keys() & set(asked)) == 2


@pytest.mark.parametrize("last_entry", [loc("/last"), loc("/last") + "<lastmod>"])
def test_bare_ampersands_past_the_tenth_are_counted(of_file, last_entry):
    report = of_file(urlset(*(loc(f"/{number}?x=1&y=2") for number in range(25)), last_entry))
    assert [each["count"] for each in report["findings"] if each["rule"] == "ampersand"] == [1] * 10 + [15]
