"""The nginx recipe, in a server block that has rules of its own."""

from contextlib import contextmanager

import httpx
import pytest

from sitemap_pipeline_tests.support import services
from sitemap_pipeline_tests.support.crawler import crawl, listed_in, on_port

RECIPE = (services.ROOT / "docs" / "deploy" / "nginx.conf").read_text()
KEY = "0123456789abcdef" * 2
OWN_RULES = r"""
    location = /robots.txt { return 200 "their robots"; }
    location ~* \.(txt|xml)$ { return 200 "their $uri$is_args$args"; }
    location / { return 418; }
"""
OWN_REWRITE = r"rewrite ^/sitemap-tags\.xml$ /tags.xml last;"
THEIRS = ["/sitemap_index.xml", "/sitemap-posts.xml?page=2", "/blog/sitemap.xml", f"/{'f' * 32}.txt", "/ads.txt"]


@contextmanager
def nginx_before(app_port, folder, recipe=RECIPE):
    port = services.free_port()
    recipe = recipe.replace("8000", str(app_port)).replace("/var/tmp", str(folder))
    with services.nginx(f"server {{ listen 127.0.0.1:{port}; {OWN_RULES}\n{recipe}\n{OWN_REWRITE} }}", port):
        yield port


def assert_theirs_are_left_alone(port):
    for path in THEIRS:
        assert httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False).text == f"their {path}"
        for method in ("POST", "PUT", "OPTIONS"):
            assert httpx.request(method, f"http://127.0.0.1:{port}{path}", trust_env=False).text == f"their {path}"
    assert on_port(port)("/sitemap-tags.xml").text == "their /tags.xml"


@pytest.fixture
def app_port():
    return services.free_port()


def app_on(port, shop):
    return services.running([*services.COMMAND, "serve", "--port", port, "--site", shop.file], port=port)


def test_ours_are_served_theirs_are_left_alone_and_robots_txt_outlasts_the_app(shop, tmp_path, app_port):
    cultures = {"en": {"prefix": ""}, "fr": {"origin": "https://example.fr"}}
    shop.site(cultures=cultures, robots={"disallow": ["/cart"]}).ids([1]).generate().save(indexnow_key=KEY)
    robots_urls = ["https://example.com/robots.txt", "https://example.fr/robots.txt"]
    with nginx_before(app_port, tmp_path) as port:
        get = on_port(port)
        assert get("/robots.txt").text == "their robots"
        with app_on(app_port, shop):
            assert crawl(get) == {"https://example.com/p/1", "https://example.fr/p/1"}
            assert crawl(get, "https://example.fr") == {"https://example.fr/p/1"}
            assert listed_in(get, "/sitemap-items.xml") == listed_in(get, "/sitemap.xml")
            assert get(f"/{KEY}.txt").text == KEY
            assert get("/readyz").status_code == 418
            assert get("/_sitemap_pipeline/main/readyz").status_code == 404
            assert get("/sitemap-pt-post-1.xml").text == "their /sitemap-pt-post-1.xml"
            assert_theirs_are_left_alone(port)

            shop.save(serve_sitemaps=False)
            services.wait_for(lambda: get("/sitemap.xml").status_code == 410)
            assert_theirs_are_left_alone(port)
            shop.save(serve_sitemaps=True)
            services.wait_for(lambda: get("/sitemap.xml").status_code == 200)

            answers = [get(url).text for url in robots_urls]
            httpx.head(f"http://127.0.0.1:{port}/robots.txt", headers={"Host": "example.com"}, trust_env=False)

        assert answers[0] != answers[1]
        for url, answer in zip(robots_urls, answers, strict=True):
            reply = get(url)
            assert (reply.status_code, reply.text) == (200, answer)
            assert reply.headers["Content-Type"] == "text/plain; charset=utf-8"
        assert get("/sitemap.xml").status_code == 502
        assert_theirs_are_left_alone(port)


def test_the_recipe_can_be_changed_as_its_comments_say(shop, tmp_path, app_port):
    shop.site(base_path="/docs", index={"name": "map.xml"}).ids([1]).generate().save(indexnow_key="abcd-1234")
    recipe = "\n".join(line for line in RECIPE.splitlines() if r"/robots\.txt)" not in line)
    recipe = recipe.replace("<sitemap_path>/", "<sitemap_path>/docs/").replace("(sitemap(", "(map(")
    recipe = recipe.replace("[0-9a-f]{32}", "abcd-1234")
    with nginx_before(app_port, tmp_path, recipe) as port, app_on(app_port, shop):
        get = on_port(port)
        (chunk,) = listed_in(get, "/docs/map.xml")
        assert "/docs/p/1<" in get(chunk).text
        assert get("/docs/abcd-1234.txt").text == "abcd-1234"
        assert [get(path).text for path in ("/robots.txt", "/sitemap.xml")] == ["their robots", "their /sitemap.xml"]
