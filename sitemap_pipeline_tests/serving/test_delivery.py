"""A site below a path, a named index, other sitemaps in it, the site's own robots.txt, and a CDN's cache."""

import gzip

import pytest
from protego import Protego

from sitemap_pipeline.errors import ConfigError, Refused
from sitemap_pipeline.protocol import limits
from sitemap_pipeline.serving.files import Kind
from sitemap_pipeline.serving.hosts import robots_lines_to_add, served_files
from sitemap_pipeline.validation.index_checks import check_indexes
from sitemap_pipeline_tests.support.crawler import InProcess, crawl, listed_in
from sitemap_pipeline_tests.support.shop import ORIGIN, Shop

CHUNK = "/sitemap-items-en-us-1.xml"
GERMANY = {"en": {"prefix": ""}, "de": {"origin": "https://example.de"}}
MODES = pytest.mark.parametrize("mode", ["published", "live"])


def with_robots_file(shop, text, **site):
    (shop.folder / "robots.txt").write_bytes(text.encode())
    return shop.site(robots={"file": "robots.txt"}, **site).ids([1, 2])


def served(shop, **options):
    return {
        each.origin: each for each in served_files(shop.site_store, shop.site_store.publications.current(), **options)
    }


@MODES
@pytest.mark.parametrize(("base_path", "encoded"), [("/docs", "/docs"), ("/hilfe/bücher", "/hilfe/b%C3%BCcher")])
def test_a_site_below_a_path_has_its_files_there_and_no_robots_txt(shop, mode, base_path, encoded):
    shop.site(base_path=base_path).ids([1]).generate().save(indexnow_key="abcd-1234", delivery_mode=mode)
    get = InProcess(shop.site_store)
    assert listed_in(get, f"{encoded}/sitemap.xml") == [f"{ORIGIN}{encoded}{CHUNK}"]
    assert f"<loc>{ORIGIN}{encoded}/p/1</loc>" in get(f"{encoded}{CHUNK}").text
    assert get(f"{encoded}/abcd-1234.txt").text == "abcd-1234"
    for path in ("/robots.txt", f"{encoded}/robots.txt", "/sitemap.xml", CHUNK, "/abcd-1234.txt"):
        assert get(path).status_code == 404
    lines = robots_lines_to_add(shop.site_store, shop.site_store.publications.current())
    assert lines == {ORIGIN: [f"Sitemap: {ORIGIN}{encoded}/sitemap.xml"]}


def test_sites_can_share_a_host_below_different_paths(tmp_path):
    main = Shop(tmp_path / "main").site(name="main").ids([1]).generate()
    docs = Shop(tmp_path / "docs").site(name="docs", base_path="/docs").ids([2]).generate()
    for order in ([main, docs], [docs, main]):
        get = InProcess(*(each.site_store for each in order))
        assert crawl(get) == {f"{ORIGIN}/p/1"}
        assert listed_in(get, "/docs/sitemap.xml") == [f"{ORIGIN}/docs{CHUNK}"]
    assert robots_lines_to_add(main.site_store, None) == {}


@MODES
@pytest.mark.parametrize("name", ["sitemap_index.xml", "pages.xml"])
def test_a_named_index_takes_the_place_of_sitemap_xml(shop, mode, name):
    shop.site(index={"name": name}, robots={"disallow": ["/*.xml"]}).ids([1]).generate().save(delivery_mode=mode)
    get = InProcess(shop.site_store)
    rules = Protego.parse(get("/robots.txt").text)
    assert list(rules.sitemaps) == [f"{ORIGIN}/{name}"]
    assert rules.can_fetch(f"/{name}", "Googlebot") and not rules.can_fetch("/feed.xml", "Googlebot")
    assert crawl(get) == {f"{ORIGIN}/p/1"}
    assert get("/sitemap.xml").status_code == 404


def test_a_full_index_goes_on_under_its_own_name(shop, monkeypatch):
    shop.site(index={"name": "map.xml"}, settings={"urls_per_file": 1}).ids(range(3)).generate()
    monkeypatch.setattr(limits, "ENTRIES_PER_FILE", 2)
    get = InProcess(shop.site_store)
    assert list(Protego.parse(get("/robots.txt").text).sitemaps) == [f"{ORIGIN}/map.xml", f"{ORIGIN}/map.2.xml"]
    assert len(crawl(get)) == 3


def test_new_addresses_are_served_only_once_they_are_published(shop):
    shop.ids([1]).generate().site(base_path="/docs", index={"name": "map.xml"})
    get = InProcess(shop.site_store)
    assert crawl(get) == {f"{ORIGIN}/p/1"}
    shop.generate()
    assert listed_in(get, "/docs/map.xml") == [f"{ORIGIN}/docs{CHUNK}"]
    assert [get(path).status_code for path in ("/robots.txt", "/sitemap.xml", CHUNK)] == [404, 404, 404]


@MODES
def test_other_sitemaps_are_listed_in_their_own_hosts_index(shop, mode):
    extra = ["/blog/sitemap.xml?a=1&b=ü", "https://EXAMPLE.de/forum.xml"]
    shop.site(cultures=GERMANY).ids([1]).generate().site(cultures=GERMANY, index={"extra": extra}).generate()
    get = InProcess(shop.save(delivery_mode=mode).site_store)
    assert listed_in(get, "/sitemap.xml")[1:] == [f"{ORIGIN}/blog/sitemap.xml?a=1&b=%C3%BC"]
    assert listed_in(get, "https://example.de/sitemap.xml")[1:] == ["https://example.de/forum.xml"]
    assert len(listed_in(get, "/sitemap-items.xml")) == 1


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"extra": ["https://other.example/sitemap.xml"]}, "only files on its own host"),
        ({"extra": ["http://example.com/blog.xml"]}, "only files on its own host"),
        ({"extra": ["/sitemap.xml"]}, "one of this site's own files"),
        ({"name": "sitemap-items.xml"}, "one of a source's own files"),
    ],
)
def test_an_index_that_cannot_be_is_an_error_with_its_line(shop, index, message):
    with pytest.raises(ConfigError, match=rf"sitemap\.yaml:\d+: .*{message}"):
        shop.site(index=index).ids([1]).generate()
    assert shop.site_store.publications.current() is None


@pytest.mark.parametrize(
    ("written", "added"),
    [
        ("# Ours\nUser-agent: GPTBot\nDisallow: /\n\nUser-agent: *\nDisallow: /p/2\n", "\nSitemap: {}\n"),
        ("User-agent: *\r\nCrawl-delay: 5\r\nDisallow: /p/2", "\r\n\r\nSitemap: {}\r\n"),
        (f"User-agent: *\nDisallow: /p/2\nsitemap:{ORIGIN}/sitemap.xml # ours\n", ""),
        ("User-agent: *\nDisallow: /\n\nUser-agent: Googlebot\nDisallow: /p/2\n", "\nSitemap: {}\n"),
    ],
)
def test_the_sites_own_robots_txt_is_served_as_written(shop, written, added):
    get = InProcess(with_robots_file(shop, written).generate().site_store)
    assert get("/robots.txt").text == written + added.format(f"{ORIGIN}/sitemap.xml")
    assert crawl(get) == {f"{ORIGIN}/p/1"}
    assert get("/robots.txt", host="staging.example.com").text == "User-agent: *\nDisallow: /\n"


@pytest.mark.parametrize(
    ("rule", "site"),
    [
        ("/*.xml$", {}),
        ("/sitemap-", {}),
        ("/docs/sitemap.xml", {"base_path": "/docs"}),
        ("/blog", {"index": {"extra": ["/blog/sitemap.xml"]}}),
    ],
)
def test_the_gate_refuses_a_robots_txt_that_hides_a_sitemap(shop, rule, site):
    with pytest.raises(Refused, match=r"robots\.txt disallows this sitemap file"):
        with_robots_file(shop, f"User-agent: Googlebot\nDisallow: {rule}\n", **site).generate()


def test_gzip_files_must_be_allowed_only_where_they_are_delivered(shop):
    with_robots_file(shop, "User-agent: *\nDisallow: /*.gz$\n").generate()
    (finding,) = check_indexes(shop.manifest, shop.site_store.site.robots, now=shop.clock(), compress=True)
    assert f"{CHUNK}.gz" in str(finding)
    assert str(finding).count(" allow") == 1


def test_a_cdn_may_keep_what_is_served_but_no_refusal_and_nothing_of_staging(shop):
    def cache_headers(*paths, **headers):
        return {get(path, **headers).headers["Cache-Control"] for path in paths}

    get = InProcess(shop.save(cache_seconds=600, indexnow_key="abcd-1234").site_store)
    assert cache_headers("/sitemap.xml") == {"no-store"}
    shop.ids([1]).generate()
    paths = ["/robots.txt", "/sitemap.xml", CHUNK, "/abcd-1234.txt"]
    assert cache_headers(*paths) == cache_headers(CHUNK, if_none_match="*") == {"public, max-age=600"}
    assert cache_headers("/sitemap-items-en-us-9.xml", "/readyz") == {"no-store"}
    for is_allowed in (False, True):
        shop.save(allow_staging_hosts=is_allowed)
        assert cache_headers(*paths, host="staging.example.com") == {"no-store"}
    shop.save(serve_sitemaps=False)
    assert cache_headers("/sitemap.xml", CHUNK) == {"no-store"}


@pytest.mark.parametrize("saved", [{}, {"cache_seconds": 60}, {"serve_sitemaps": False}, {"allow_crawling": False}])
def test_the_list_of_served_files_is_what_the_app_answers(shop, saved):
    shop.clock.ahead = -100
    shop.site(cultures=GERMANY, settings={"urls_per_file": 1}).ids([1, 2]).generate().save(urls_per_file=5).generate()
    get, hosts = InProcess(shop.save(indexnow_key="abcd-1234", **saved).site_store), served(shop)
    paths = {path for each in hosts.values() for path in each.files} | {"/sitemap.xml"}
    for origin, each in hosts.items():
        replies = {path: reply for path in paths if (reply := get(origin + path)).status_code == 200}
        assert replies.keys() == each.files.keys()
        for path, file in each.files.items():
            assert replies[path].content == file.body(shop.site_store.store)
            assert replies[path].headers["Content-Type"] == file.content_type
            assert replies[path].headers["Cache-Control"] == each.host.cache_control(file)
        if each.host.serves_sitemaps:
            assert {file.kind for file in each.files.values()} == set(Kind)


def test_compressed_chunks_are_named_by_the_index_and_allowed_by_robots_txt(shop):
    files = served(shop.site(robots={"disallow": ["/*.gz$"]}).ids([1]).generate(), compress=True)[ORIGIN].files
    bodies = {path: file.body(shop.site_store.store) for path, file in files.items()}
    assert CHUNK not in files
    assert f"<loc>{ORIGIN}{CHUNK}.gz</loc>".encode() in bodies["/sitemap.xml"]
    assert gzip.decompress(bodies[f"{CHUNK}.gz"]).decode() == shop.text()
    assert Protego.parse(bodies["/robots.txt"].decode()).can_fetch(f"{CHUNK}.gz", "Googlebot")


@pytest.mark.parametrize("agent", ["Googlebot/2.1", "Googlebot*"])
def test_the_gate_judges_by_the_group_that_googlebot_obeys(shop, agent):
    groups = f"User-agent: *\nDisallow: {{}}\n\nUser-agent: {agent}\nDisallow: {{}}\n"
    assert with_robots_file(shop, groups.format("/", "/cart")).generate().paths() == ["/p/1", "/p/2"]
    with pytest.raises(Refused, match=r"robots\.txt disallows this sitemap file"):
        with_robots_file(shop, groups.format("/cart", "/*.xml$")).generate()
