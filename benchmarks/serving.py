"""The public app's rate of requests beside nginx's, with metrics off and on. Each server has one worker."""

import re
from collections.abc import Iterator
from statistics import median

import httpx

from benchmarks.harness import Site, empty_folder, products, timed
from benchmarks.report import Row, verdict
from sitemap_pipeline_tests.support import services

LEAST_RATIO = 0.4
CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def serving(url: str, rounds: int) -> Iterator[Row]:
    site = Site(url, {"products": products("products", 4650)}, cultures=1)
    site.from_scratch()
    name, (data,) = site.manifest().chunks[0].name, site.gzip_files()
    static = empty_folder("static")
    (static / f"{name}.gz").write_bytes(data)
    nginx_port, watched_port = services.free_port(), services.free_port()
    block = f"sendfile on; server {{ listen 127.0.0.1:{nginx_port}; root {static}; gzip_static always; }}"
    watched = ["serve", "--site", site.file, "--port", watched_port, "--metrics-port", services.free_port()]
    with (
        services.public_app(site.file) as plain_port,
        services.running([*services.COMMAND, *watched], port=watched_port),
        services.nginx(block, nginx_port),
    ):
        addresses = [f"http://127.0.0.1:{port}/{name}" for port in (plain_port, watched_port, nginx_port)]
        for work, conditional in ((f"serving a {len(data) // 1000} KB gzip chunk", False), ("serving a 304", True)):
            rates = [[_rate(address, conditional) for address in addresses] for _ in range(rounds)]
            plain, with_metrics, theirs = (median(side) for side in zip(*rates, strict=True))
            yield _row(work, plain, theirs)
            yield _row(f"{work}, with metrics on", with_metrics, theirs)


def _row(work: str, ours: float, theirs: float) -> Row:
    ratio = ours / theirs
    rates = f"{ours:,.0f}/s", "", "nginx", f"{theirs:,.0f}/s"
    return Row(work, *rates, f"{ratio:.2f}x the rate", f"{LEAST_RATIO}x", verdict(ratio >= LEAST_RATIO))


def _rate(url: str, conditional: bool) -> float:
    headers = {"Accept-Encoding": "gzip", "User-Agent": CRAWLER}
    if conditional:
        headers["If-None-Match"] = httpx.get(url, headers=headers).headers["ETag"]
    assert httpx.get(url, headers=headers).status_code == (304 if conditional else 200)
    options = [word for name, value in headers.items() for word in ("-H", f"{name}: {value}")]
    report = timed([services.program("wrk"), "-t1", "-c32", "-d4s", *options, url]).output
    assert "Non-2xx" not in report, report
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])
