"""Ten million rows in five cultures: a first run, and what each kind of change then costs in time and in bytes."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

import boto3

from benchmarks.harness import Site, Timing, add_products, execute, products
from benchmarks.peer_runs import Peer
from benchmarks.report import Row, faster, share, within
from sitemap_pipeline_tests.support import proxy, services

ROWS = 10_000_000
SOURCE = products("many") | {"incremental": {"cursor": "lastmod"}}


def large(url: str, rounds: int) -> Iterator[Row]:
    add_products(url, "many", 1, ROWS)
    execute(url, "create index on many (updated_at)")
    yield from _times(url, rounds)
    yield from _bytes(url)
    execute(url, "drop table many")


def _times(url: str, rounds: int) -> Iterator[Row]:
    site, peer = Site(url, {"products": SOURCE}), Peer("xml-sitemap-writer", url, "many")
    results = [_one_round(url, site) for _ in range(rounds)]
    first, unchanged, added, edited = (_middle(each) for each in zip(*results, strict=True))
    theirs = peer.run()
    peer.demand_same_urls(site)
    yield faster("10M rows, first run", first, peer.name, theirs, 3)
    yield within("10M rows, no change, read in full", unchanged, "our first run", first, 0.3)
    yield faster(f"10M rows, 1,000 added, by cursor ({_written(added)})", added, peer.name, theirs, 25)
    yield within(f"10M rows, 1,000 scattered edits ({_written(edited)})", edited, "our first run", first, 1.0)


def _one_round(url: str, site: Site) -> list[Timing]:
    _remove_new_rows(url)
    timings = [site.from_scratch(), _generate(site, "unchanged")]
    _add_new_rows(url)
    timings.append(_generate(site, "published", "--changes-only"))
    execute(url, "update many set slug = slug || '-x', updated_at = updated_at + '1 hour' where id % 10000 = 77")
    return [*timings, _generate(site, "published")]


@dataclass
class _Traffic:
    """A proxy's count of the bytes in the bodies that go to a server and come from it."""

    server: str
    written: int = 0
    read: int = 0

    def forward(self, request: proxy.Request) -> Any:
        reply = proxy.forward(request, self.server)
        self.written += len(request.body)
        self.read += len(reply[2])
        return reply

    def take(self) -> tuple[int, int]:
        counts, self.written, self.read = (self.written, self.read), 0, 0
        return counts


def _bytes(url: str) -> Iterator[Row]:
    _remove_new_rows(url)
    with services.minio() as server, proxy.http_server((traffic := _Traffic(server)).forward) as port:
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        boto3.Session().client("s3").create_bucket(Bucket="large")
        site = Site(url, {"products": SOURCE}, store="s3://large")
        _generate(site, "published")
        size, _ = traffic.take()
        _generate(site, "unchanged")
        written, read = traffic.take()
        yield share("bytes written to S3, no change", written, size, 0.1)
        yield share("bytes read from S3, no change", read, size, 1)
        _add_new_rows(url)
        _generate(site, "published", "--changes-only")
        written, read = traffic.take()
        yield share("bytes written to S3, 1,000 added", written, size, 2)
        yield share("bytes read from S3, 1,000 added", read, size, 25)


def _generate(site: Site, status: str, *options: str) -> Timing:
    os.sync()
    timing = site.command("generate", "--json", *options)
    assert json.loads(timing.output)["status"] == status, timing.output
    return timing


def _add_new_rows(url: str) -> None:
    add_products(url, "many", ROWS + 1, ROWS + 1000)
    execute(url, f"update many set updated_at = date_trunc('second', now()) where id > {ROWS}")


def _remove_new_rows(url: str) -> None:
    execute(url, f"delete from many where id > {ROWS}")


def _middle(timings: tuple[Timing, ...]) -> Timing:
    return Timing(
        median(each.seconds for each in timings), max(each.peak_bytes for each in timings), timings[-1].output
    )


def _written(timing: Timing) -> str:
    result = json.loads(timing.output)
    return f"{result['files_written']:,} of {result['files']:,} files written"
