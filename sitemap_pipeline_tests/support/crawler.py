"""A crawler that shares no code with the product, and clients for the public app."""

import asyncio
from urllib.parse import urlsplit

import httpx
from lxml import etree
from protego import Protego

from sitemap_pipeline.serving.app import App


def read_pages(data):
    for url in etree.fromstring(data):
        page = {etree.QName(child).localname: child.text for child in url}
        page["links"] = {link.get("hreflang"): link.get("href") for link in url.iterfind("{*}link")}
        page["images"] = [loc.text for loc in url.iterfind("{*}image/{*}loc")]
        page["videos"] = [{etree.QName(tag).localname: tag.text for tag in v} for v in url.iterfind("{*}video")]
        yield page["loc"], page


def crawl(get, origin="https://example.com"):
    """Every URL that robots.txt leads to, after checking that the set holds together."""
    robots, pages = Protego.parse(get(f"{origin}/robots.txt").text), {}
    for chunk in dict.fromkeys(chunk for index in robots.sitemaps for chunk in listed_in(get, index)):
        assert robots.can_fetch(chunk, "Googlebot")
        if "-news-" in chunk:
            continue
        for url, page in read_pages(_body(get(chunk))):
            assert url.startswith(chunk.rpartition("/")[0] + "/") and url not in pages
            assert robots.can_fetch(url, "Googlebot")
            pages[url] = page
    for url, page in pages.items():
        assert not page["links"] or url in page["links"].values()
        assert all(pages[href]["links"] == page["links"] for href in page["links"].values() if href.startswith(origin))
    return set(pages)


def listed_in(get, index):
    """The files that an index lists: each once, and on the index's own host unless none of them is."""
    files = [loc.text for loc in etree.fromstring(_body(get(index))).iterfind("*/{*}loc")]
    hosts = {urlsplit(file).netloc for file in files}
    assert len(set(files)) == len(files)
    assert urlsplit(index).netloc not in hosts or len(hosts) == 1
    return files


def _body(response):
    assert response.status_code == 200, response
    return response.content


def on_port(port):
    client = httpx.Client(trust_env=False, timeout=60)

    def get(url, **headers):
        parts = urlsplit(url)
        return client.get(
            f"http://127.0.0.1:{port}{parts.path}", headers={"Host": parts.netloc or "example.com"} | headers
        )

    return get


class InProcess:
    """Calls the app with no server between. A request sends only the headers that it is given."""

    def __init__(self, *site_stores):
        self.app, self.loop = App(site_stores), asyncio.new_event_loop()
        self.client = httpx.AsyncClient(transport=httpx.ASGITransport(self.app), base_url="https://example.com")
        self.client.headers.clear()

    def request(self, url, method="GET", **headers):
        return self.client.request(method, url, headers={name.replace("_", "-"): v for name, v in headers.items()})

    def __call__(self, url, method="GET", **headers):
        return self.loop.run_until_complete(self.request(url, method, **headers))

    def together(self, urls):
        async def all_of_them():
            return await asyncio.gather(*map(self.request, urls))

        return self.loop.run_until_complete(all_of_them())

    def __del__(self):
        self.loop.close()
