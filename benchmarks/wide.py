"""Each feature beside the plain case, by the time for each byte of XML that it writes or reads."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import boto3
import httpx
import polars as pl
import psycopg2
import pymysql

from benchmarks.harness import CULTURES, WORK, Site, Timing, execute, mib, products
from sitemap_pipeline_tests.support import proxy, services
from sitemap_pipeline_tests.support.dagster_ui import dagster_services

HEADER = ("case", "URLs", "XML", "time", "memory", "time a byte, to the plain case's")
ROWS = 500_000

Row = tuple[str, ...]


class Wide:
    def __init__(self, url: str) -> None:
        self.url = url
        self.plain = products("products", ROWS)
        site = Site(url, {"products": self.plain})
        self._timing, self._bytes = site.from_scratch(), _bytes(site)
        self.first = self.row("plain: PostgreSQL, 5 cultures", site, self._timing)

    def row(self, case: str, site: Site, timing: Timing) -> Row:
        ratio = timing.seconds / _bytes(site) / (self._timing.seconds / self._bytes)
        sizes = f"{site.manifest().urls:,}", f"{_bytes(site) / 1e6:,.0f} MB"
        return case, *sizes, f"{timing.seconds:.1f} s", mib(timing) if timing.peak_bytes else "", f"{ratio:.1f}x"

    def generate(self, case: str, source: dict[str, Any], *, url: str | None = None, **options: Any) -> Row:
        site = Site(url or self.url, {"products": source}, **options)
        return self.row(case, site, site.from_scratch())

    def rows(self) -> list[tuple[Any, ...]]:
        with closing(psycopg2.connect(self.url)) as connection, connection.cursor() as cursor:
            cursor.execute(f"select id, slug, (updated_at at time zone 'UTC')::text from products where id <= {ROWS}")
            return cursor.fetchall()


def _bytes(site: Site) -> int:
    return sum(chunk.size for chunk in site.manifest().chunks)


def shapes(wide: Wide) -> Iterator[Row]:
    def selecting(columns: str, rows: int = ROWS, **more: Any) -> dict[str, Any]:
        return products("products", rows, columns) | more

    translated = "id, c as culture, c || '-' || slug as slug"
    every = "products, unnest(array['en', 'de', 'fr', 'es', 'it']) c"
    yield wide.generate("translated rows", products(every, ROWS, translated))
    yield wide.generate("translated rows, hreflang", products(every, 100_000, translated), hreflang=True)
    templates = {"default": "/products/{slug}"} | {code: f"/{code}-products/{{slug}}" for code in CULTURES[1:5]}
    yield wide.generate("translated templates", selecting("id, slug", path=templates))
    yield wide.generate("text keys", selecting("id, slug", key="slug"))
    yield wide.generate("UUID keys", selecting("md5(slug)::uuid as id, slug"))
    yield wide.generate("composite keys", selecting("id % 97 as shop, id, slug", key=["shop", "id"]))
    yield wide.generate("all slugs need encoding", selecting("id, 'größe 歯車 ' || slug as slug"))
    yield wide.generate("half the rows are duplicates", selecting("id, md5((id / 2)::text) as slug", 2 * ROWS))
    tree = (
        "id, concat_ws('/', id % 50, case when id > 50 then id % 5000 end, case when id > 5050 then slug end) as slug"
    )
    yield wide.generate("a page tree", selecting(f"{tree}, id % 20 = 0 and id > 50 as hide_children"))
    images = "json_build_array('/i/' || id || '.jpg', '//cdn.example.com/' || slug || '.jpg') as images"
    yield wide.generate("two images a page", selecting(f"id, slug, {images}", 200_000))
    video = (
        "'thumbnail_loc', '/t/' || id, 'title', slug, 'description', slug, 'content_loc', '/v/' || id, 'duration', 90"
    )
    yield wide.generate("a video on every page", selecting(f"id, slug, json_build_object({video}) as videos", 150_000))
    yield wide.generate("30 cultures, hreflang", selecting("id, slug", 5000), cultures=30, hreflang=True)
    for cultures, rows in ((50, 1200), (60, 830), (200, 75)):
        slugs = f"products, unnest(array{CULTURES[:cultures]}) c"
        source = products(slugs, rows, translated)
        yield wide.generate(
            f"translated slugs, {cultures} cultures, hreflang", source, cultures=cultures, hreflang=True
        )


def databases(wide: Wide) -> Iterator[Row]:
    rows, table = wide.rows(), "create table products (id bigint primary key, slug text, updated_at datetime)"
    (file := WORK / "products.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(table)
        connection.executemany("insert into products values (?, ?, ?)", rows)
    yield wide.generate("SQLite", wide.plain, url=f"sqlite:///{file}")
    with services.mariadb() as url:
        with pymysql.connect(
            host="127.0.0.1", port=int(url.rpartition(":")[2]), user="root", autocommit=True
        ) as server:
            for statement in ("create database shop", "use shop", table):
                server.cursor().execute(statement)
            server.cursor().executemany("insert into products values (%s, %s, %s)", rows)
        yield wide.generate("MariaDB", wide.plain, url=f"{url}/shop")


def files(wide: Wide) -> Iterator[Row]:
    frame = pl.DataFrame(wide.rows(), schema=["id", "slug", "lastmod"], orient="row")
    frame.write_csv(WORK / "products.csv")
    frame.write_parquet(WORK / "products.parquet")
    (WORK / "products.txt").write_text("\n".join("/products/" + frame["slug"]))
    entries = (
        "<url><loc>https://example.com/" + frame["slug"] + "</loc><lastmod>" + frame["lastmod"] + "</lastmod></url>"
    )
    (WORK / "products.xml").write_text(f"<urlset>{entries.str.join().item()}</urlset>")
    for kind in ("csv", "parquet"):
        yield wide.generate(
            f"a .{kind} source", {"file": f"../products.{kind}", "key": "id", "path": "/products/{slug}"}
        )
    yield wide.generate("a .txt source", {"file": "../products.txt"})
    yield wide.generate("an .xml source, 1 culture", {"file": "../products.xml"}, cultures=1)


def s3(wide: Wide) -> Iterator[Row]:
    with services.minio() as direct:

        def slowly(request: proxy.Request) -> Any:
            time.sleep(0.03)
            return proxy.forward(request, direct)

        with proxy.http_server(slowly) as port:
            os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
            boto3.client("s3").create_bucket(Bucket="sitemaps")
            yield wide.generate("S3 with 30 ms of latency", wide.plain, store="s3://sitemaps")


def interfaces(wide: Wide) -> Iterator[Row]:
    site = Site(wide.url, {"products": wide.plain})
    with dagster_services(site.file) as ui:
        began = time.perf_counter()
        assert ui.wait(ui.launch("generate_sitemap")) == "SUCCESS"
        yield wide.row("a run launched from the UI", site, Timing(time.perf_counter() - began, 0))
    yield wide.row("export", site, site.command("export", "out"))
    yield wide.row("audit of those files", site, site.command("audit", "out/sitemap.xml"))
    for case, mode in (("a crawl without gzip", "published"), ("live mode: a build, and a crawl with gzip", "live")):
        site.command("settings", "set", f"delivery_mode={mode}")
        headers = {"Accept-Encoding": "gzip" if mode == "live" else "identity"}
        with services.public_app(site.file) as port, httpx.Client(headers=headers, timeout=300) as client:
            began = time.perf_counter()
            for chunk in site.manifest().chunks:
                assert len(client.get(f"http://127.0.0.1:{port}/{chunk.name}").content) == chunk.size
            yield wide.row(case, site, Timing(time.perf_counter() - began, 0))


def questions(wide: Wide) -> Iterator[Row]:
    """The worst case for a diff: every file differs."""
    execute(wide.url, "drop table if exists edited", "create unlogged table edited as table products")
    site = Site(wide.url, {"products": products("edited")})
    site.from_scratch()
    execute(wide.url, "update edited set updated_at = now() where id % 3 = 0", "delete from edited where id % 1000 = 1")
    yield wide.row("generate after a third of the rows changed", site, site.command("generate"))
    changed = site.command("diff", "--json")
    assert json.loads(changed.output)["counts"]["removed"] == 5000
    yield wide.row("diff", site, changed)
    yield wide.row("explain", site, site.command("explain", json.loads(changed.output)["changed"][-1]))
    yield wide.row("explain, for a URL that is not there", site, site.command("explain", "/de/products/none"))


CASES = {case.__name__: case for case in (shapes, databases, files, s3, interfaces, questions)}
