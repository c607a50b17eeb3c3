"""A site whose sitemaps nginx serves from a bucket, with the recipe and the policy of docs/deploy."""

import gzip
from contextlib import ExitStack

import httpx
import pytest

from sitemap_pipeline.mirror.updating import update_mirror
from sitemap_pipeline_tests.support import services
from sitemap_pipeline_tests.support.crawler import crawl, on_port
from sitemap_pipeline_tests.support.mirrors import Bucket
from sitemap_pipeline_tests.support.proxy import forward, http_server

DEPLOY = services.ROOT / "docs" / "deploy"


@pytest.mark.parametrize("compress", [False, True])
def test_nginx_serves_each_host_from_minio(shop, bucket, minio_server, compress):
    place, key, port = Bucket(bucket), "0123456789abcdef" * 2, services.free_port()
    policy = (DEPLOY / "public-bucket-policy.json").read_text().replace("my-public-bucket", bucket)
    place.client.put_bucket_policy(Bucket=bucket, Policy=policy)
    cultures = {"en": {"prefix": ""}, "fr": {"origin": "https://example.fr"}}
    shop.site(cultures=cultures, publish_to={"to": place.address, "compress": compress}).save(indexnow_key=key)
    update_mirror(shop.ids([1]).generate().site_store)

    proxy, outage = ExitStack(), []
    bucket_port = proxy.enter_context(http_server(lambda asked: None if outage else forward(asked, minio_server)))
    recipe = (DEPLOY / "nginx-bucket.conf").read_text().replace("/var/tmp", str(shop.folder))
    recipe = recipe.replace("9000/my-public-bucket", f"{bucket_port}/{bucket}")
    own_rules = "location / { return 418; }"
    servers = [
        f"server {{ listen 127.0.0.1:{port}; server_name {host}; {own_rules}\n{recipe.replace('/public/', folder)} }}"
        for host, folder in (("example.com", "/public/"), ("example.fr", "/public/example.fr/"))
    ]
    with proxy, services.nginx("\n".join(servers), port):
        request = on_port(port)

        def get(url):
            answer = request(url)
            return httpx.Response(200, content=gzip.decompress(answer.content)) if url.endswith(".gz") else answer

        assert crawl(get) == {"https://example.com/p/1", "https://example.fr/p/1"}
        assert crawl(get, "https://example.fr") == {"https://example.fr/p/1"}
        assert get(f"https://example.fr/{key}.txt").text == key
        assert [get(path).status_code for path in ("/sitemap-blog.xml", "/.sitemap-export", "/about")] == [418] * 3
        assert httpx.put(f"http://127.0.0.1:{port}/sitemap.xml", trust_env=False).status_code == 418

        index = get("/sitemap.xml").headers
        since = {"If-Modified-Since": index["last-modified"]}
        conditions = [since, {"If-None-Match": index["etag"]}, since | {"If-None-Match": '"stale"'}]
        assert [request("/sitemap.xml", **each).status_code for each in conditions] == [304, 304, 200]

        robots = get("/robots.txt").text
        outage.append(True)
        assert (get("/robots.txt").text, get("/sitemap.xml").status_code) == (robots, 502)
        outage.clear()

        update_mirror(shop.save(serve_sitemaps=False).site_store)
        assert get("/sitemap.xml").status_code == 418
