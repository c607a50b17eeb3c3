"""The whole command beside its peers."""

import os
import sys
from collections.abc import Iterator

from benchmarks.harness import LANGUAGES, Site, in_turns, products, timed
from benchmarks.large import large
from benchmarks.peer_runs import PEERS, Peer
from benchmarks.report import Row, faster, within
from benchmarks.serving import serving
from sitemap_pipeline.validation.gate import CHECKS


def plain(url: str, rounds: int) -> Iterator[Row]:
    site = Site(url, {"products": products("products")})
    peers = [Peer(name, url, "products") for name in ("xml-sitemap-writer", "sitemap.js")]
    ours, *theirs = in_turns(rounds, site.from_scratch, *(peer.run for peer in peers))
    for peer, timing in zip(peers, theirs, strict=True):
        peer.demand_same_urls(site)
        yield faster("1M rows, first run", ours, peer.name, timing, 2.2)


def alternates(url: str, rounds: int) -> Iterator[Row]:
    site = Site(url, {"products": products("products", 200_000)}, hreflang=True)
    peer = Peer("sitemap.js", url, "products where id <= 200000", hreflang=True)
    ours, theirs = in_turns(rounds, site.from_scratch, peer.run)
    peer.demand_same_urls(site)
    yield faster("200k rows with hreflang", ours, peer.name, theirs, 3.5)


def small(url: str, rounds: int) -> Iterator[Row]:
    sources = {f"source_{n}": products("products", 100) | {"path": f"/{n}/{{slug}}"} for n in range(8)}
    site = Site(url, sources, cultures=20, hreflang=True)
    words = [sys.executable, PEERS / "empty_graph.py", 8, ",".join(LANGUAGES[:20]), ",".join(CHECKS)]
    environment = os.environ | {"DAGSTER_HOME": str(site.folder / ".sitemap")}
    ours, theirs = in_turns(rounds, site.from_scratch, lambda: timed(words, env=environment))
    yield within("8 sources, 20 cultures, 100 rows each", ours, "the same graph, empty", theirs, 1.5)


CASES = {case.__name__: case for case in (plain, alternates, large, small, serving)}
