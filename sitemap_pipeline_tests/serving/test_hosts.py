"""Which site and which host a request belongs to, and what each host has."""

from urllib.robotparser import RobotFileParser

import pytest
from protego import Protego

from sitemap_pipeline_tests.support.crawler import InProcess, listed_in
from sitemap_pipeline_tests.support.shop import Shop

GERMANY = {"en": {"prefix": ""}, "de": {"origin": "https://example.de"}}


def named_site(folder, name, origin, **site):
    return Shop(folder / name).site(name=name, settings={"canonical_origin": origin}, **site).ids([1]).generate()


def announced(get, origin):
    return list(Protego.parse(get(f"{origin}/robots.txt").text).sitemaps)


@pytest.mark.parametrize("mode", ["published", "live"])
@pytest.mark.parametrize("index", ["sitemap.xml", "sitemap-items.xml"])
def test_an_index_lists_only_its_own_hosts_files(shop, mode, index):
    get = InProcess(shop.site(cultures=GERMANY).ids([1]).generate().save(delivery_mode=mode).site_store)
    assert listed_in(get, f"https://example.com/{index}") == ["https://example.com/sitemap-items-en-1.xml"]
    assert listed_in(get, f"https://example.de/{index}") == ["https://example.de/sitemap-items-de-1.xml"]
    assert announced(get, "https://example.com") == [
        "https://example.com/sitemap.xml",
        "https://example.de/sitemap.xml",
    ]
    assert announced(get, "https://example.de") == ["https://example.de/sitemap.xml"]


def test_a_canonical_host_without_urls_lists_every_file(shop):
    get = InProcess(shop.site(cultures=GERMANY).save(culture_subdomains=True).ids([1]).generate().site_store)
    assert listed_in(get, "https://example.com/sitemap.xml") == [
        "https://en.example.com/sitemap-items-en-1.xml",
        "https://example.de/sitemap-items-de-1.xml",
    ]
    hosts = ["example.com", "en.example.com", "example.de"]
    assert announced(get, "https://example.com") == [f"https://{host}/sitemap.xml" for host in hosts]


def test_a_chunk_is_on_its_own_host_and_behind_a_proxy_that_drops_the_host(shop):
    get = InProcess(shop.site(cultures=GERMANY).ids([1]).generate().site_store)
    hosts = ["example.de", "example.com", "127.0.0.1:8000"]
    assert [get("/sitemap-items-de-1.xml", host=host).status_code for host in hosts] == [200, 404, 200]


@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        ({"disallow": ["/cart"]}, {"/cart": False, "/p/1": True}),
        ({"disallow": ["/a", "/a/b/c"], "allow": ["/a/b"]}, {"/a/x": False, "/a/b/x": True, "/a/b/c/x": False}),
    ],
)
def test_a_parser_that_takes_the_first_match_agrees_with_the_longest(shop, rules, allowed):
    text = InProcess(shop.site(robots=rules).site_store)("/robots.txt").text
    first_match = RobotFileParser()
    first_match.parse(text.splitlines())
    assert {path: first_match.can_fetch("bot", path) for path in allowed} == allowed
    assert {path: Protego.parse(text).can_fetch(path, "bot") for path in allowed} == allowed


def test_with_several_sites_a_host_of_none_has_nothing(tmp_path):
    sites = [named_site(tmp_path, name, f"https://{name}.example") for name in ("first", "second")]
    get = InProcess(*(site.save(indexnow_key="abcd-1234").site_store for site in sites))
    for path in ("/sitemap.xml", "/sitemap-items-en-us-1.xml", "/robots.txt", "/abcd-1234.txt"):
        assert get(path, host="third.example").status_code == 404
    assert get("/readyz", host="third.example").status_code == 200
    assert get("/robots.txt", host="staging.first.example").text == "User-agent: *\nDisallow: /\n"


def test_a_sites_own_host_beats_another_sites_claim_to_it(tmp_path):
    origins = ["https://example.com", "https://de.example.com", "https://example.com:8443"]
    sites = [named_site(tmp_path, f"site{n}", origin, cultures=["de"]) for n, origin in enumerate(origins)]
    get = InProcess(*(site.site_store for site in sites))
    for origin in origins:
        assert listed_in(get, f"{origin}/sitemap.xml") == [f"{origin}/sitemap-items-de-1.xml"]


def test_a_name_that_could_never_be_ours_is_not_found_even_when_sitemaps_are_off(shop):
    get = InProcess(shop.site_store)
    assert get("/sitemap-posts.xml").status_code == 404
    shop.save(serve_sitemaps=False)
    assert [get(path).status_code for path in ("/sitemap-posts.xml", "/sitemap-items.xml")] == [404, 410]
