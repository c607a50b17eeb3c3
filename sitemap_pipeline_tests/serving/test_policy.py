import subprocess
import sys

import pytest

from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.shop import EN_DE, Shop

CLOSED = "User-agent: *\nDisallow: /\n"
FRANCE = EN_DE | {"fr": {"origin": "https://example.fr"}}


def test_the_two_switches_are_independent(shop):
    get = InProcess(shop.ids([1]).generate().save(serve_sitemaps=False).site_store)
    assert (get("/sitemap.xml").status_code, get("/sitemap.xml").headers["Cache-Control"]) == (410, "no-store")
    assert get("/robots.txt").text == "User-agent: *\nAllow: /\n"
    shop.save(serve_sitemaps=True, allow_crawling=False)
    assert (get("/sitemap.xml").status_code, get("/robots.txt").text) == (200, CLOSED)


@pytest.mark.parametrize(
    ("site", "host", "closed"),
    [
        ({"environment": "test"}, "example.com", True),
        ({}, "staging.example.com", True),
        ({}, "de.Staging.example.com:8443", True),
        ({}, "staging.com", False),
        ({"staging_hosts": ["*.preview.example.com"]}, "pr1.preview.example.com", True),
        ({"settings": {"canonical_origin": "https://staging.example.com"}}, "127.0.0.1:8000", True),
    ],
)
def test_staging_is_closed_until_it_is_allowed(shop, site, host, closed):
    get = InProcess(shop.site(**site).ids([1]).generate().site_store)
    robots = get("/robots.txt", host=host)
    assert (robots.status_code, robots.text == CLOSED, get("/sitemap.xml", host=host).status_code) == (
        200,
        closed,
        410 if closed else 200,
    )
    shop.save(allow_staging_hosts=True)
    assert get("/sitemap.xml", host=host).status_code == 200


@pytest.mark.parametrize("mode", ["published", "live"])
def test_each_culture_host_gets_its_own_index(shop, mode):
    get = InProcess(
        shop.site(cultures=FRANCE).save(culture_subdomains=True, delivery_mode=mode).ids([1]).generate().site_store
    )
    hosts = ["https://de.example.com", "https://example.fr", "https://en.example.com"]
    for origin in hosts * 2:
        assert crawl(get, origin) == {f"{origin}/p/1"}
    assert crawl(get) == {f"{origin}/p/1" for origin in hosts}
    assert get("https://example.fr/sitemap-items-de-1.xml").status_code == 404


def test_without_subdomains_they_redirect_and_other_hosts_are_the_canonical_one(shop):
    get = InProcess(shop.site(cultures=FRANCE).ids([1]).generate().site_store)
    moved = get("https://de.example.com/sitemap.xml?evil")
    assert (moved.status_code, moved.headers["Location"]) == (301, "https://example.com/sitemap.xml")
    for path in ("/robots.txt", "/sitemap.xml", "/evil", "/sitemap-evil.xml"):
        reply = get(path, host="evil.test", x_forwarded_host="evil.test")
        assert reply.content == get(path).content and "evil" not in f"{reply.headers}{reply.text}"
        assert "evil" not in str(get(f"https://de.example.com{path}").headers)


def test_a_new_origin_is_named_only_once_it_is_published(shop):
    get = InProcess(shop.ids([1]).generate().save(canonical_origin="https://example.org").site_store)
    assert crawl(get) == {"https://example.com/p/1"}
    shop.generate()
    assert crawl(get, "https://example.org") == {"https://example.org/p/1"}


def test_the_indexnow_key_is_served_on_each_host(shop):
    get = InProcess(shop.site(cultures=FRANCE).save(indexnow_key="abcd-1234").site_store)
    assert [get(f"{origin}/abcd-1234.txt").text for origin in ("", "https://example.fr")] == ["abcd-1234"] * 2
    assert get("/abcd-1235.txt").status_code == 404


def test_sites_on_one_server_and_one_store_share_nothing(tmp_path):
    def site(name, number):
        origin = {"canonical_origin": f"https://{name}.example"}
        return Shop(tmp_path / name).site(name=name, store="../store", settings=origin).ids([number]).generate()

    first, second = site("first", 1), site("second", 2)
    get = InProcess(first.site_store, second.site_store)
    assert crawl(get, "https://second.example") == {"https://second.example/p/2"}
    second.save(serve_sitemaps=False)
    assert crawl(get, "https://first.example") == {"https://first.example/p/1"}
    assert get("https://second.example/sitemap.xml").status_code == 410


def test_published_mode_loads_no_dagster_sql_driver_or_dataframes(shop):
    script = (
        "import sys, asyncio; from sitemap_pipeline.serving.app import create_app; sent = []\n"
        "async def send(message): sent.append(message)\n"
        "scope = {'type': 'http', 'method': 'GET', 'path': '/sitemap-items-en-us-1.xml', 'headers': []}\n"
        "asyncio.run(create_app()(scope, None, send))\n"
        "print(sent[0]['status'], "
        "{'dagster', 'polars', 'numpy', 'sqlalchemy', 'psycopg2', 'sqlite3'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=shop.ids([1]).generate().folder, text=True)
        == "200 set()\n"
    )
