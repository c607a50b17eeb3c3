"""The whole command beside its peers."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import (
    LANGUAGES,
    WORK,
    Site,
    Timing,
    add_products,
    empty_folder,
    execute,
    in_turns,
    mib,
    products,
    timed,
    url_digest,
)
from benchmarks.serving import serving
from sitemap_pipeline.orchestration.dagster_home import open_instance
from sitemap_pipeline.publication.site_store import open_site
from sitemap_pipeline.validation.gate import CHECKS

HEADER = ("work", "ours", "memory", "beside", "theirs", "ratio", "must reach", "holds")
PEERS = Path(__file__).with_name("peers")
GIB = 1 << 30

Row = tuple[str, ...]


def install_peers() -> None:
    home = WORK / "peers"
    shutil.copytree(PEERS, home, dirs_exist_ok=True)
    if not (home / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund"], cwd=home, check=True)
    if not (home / "xml_sitemap_writer.py").exists():
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--target", str(home), "xml-sitemap-writer==0.7.0"]
        subprocess.run(pip, check=True)


class Peer:
    def __init__(self, name: str, url: str, rows: int, *, hreflang: bool = False) -> None:
        self.name = name
        self._folder = WORK / name
        time = """to_char(updated_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')"""
        script = ["node", "stream.mjs"] if name == "sitemap.js" else [sys.executable, "writer.py"]
        prefixes = ",".join(["", *(f"/{code}" for code in LANGUAGES[1:5])])
        query = f"select slug, {time} from products where id <= {rows}"
        self._words = [*script, url, query, self._folder, prefixes, *[",".join(LANGUAGES[:5])] * hreflang]

    def run(self) -> Timing:
        empty_folder(self.name)
        os.sync()
        return timed(self._words, cwd=WORK / "peers")

    def demand_same_urls(self, site: Site) -> None:
        ours, theirs = url_digest(site.gzip_files()), url_digest(f.read_bytes() for f in self._folder.glob("*.gz"))
        if ours != theirs:
            sys.exit(f"{self.name} wrote other URLs: {theirs}, and we wrote {ours}.")


def _faster(work: str, ours: Timing, peer: str, theirs: Timing, least: float, *, also: bool = True) -> Row:
    ratio = theirs.seconds / ours.seconds
    holds = "yes" if ratio >= least and ours.peak_bytes <= GIB and also else "NO"
    return (
        work,
        f"{ours.seconds:.1f} s",
        mib(ours),
        peer,
        f"{theirs.seconds:.1f} s",
        f"{ratio:.2f}x faster",
        f"{least}x",
        holds,
    )


def _within(work: str, ours: Timing, other: str, theirs: Timing, most: float, *, memory: int = GIB) -> Row:
    ratio = ours.seconds / theirs.seconds
    holds = "yes" if ratio <= most and ours.peak_bytes <= memory else "NO"
    times = f"{ratio:.2f}x the time", f"{most}x or less"
    return work, f"{ours.seconds:.1f} s", mib(ours), other, f"{theirs.seconds:.1f} s", *times, holds


def plain(url: str, rounds: int) -> Iterator[Row]:
    site = Site(url, {"products": products("products")})
    peers = [Peer(name, url, 1_001_000) for name in ("xml-sitemap-writer", "sitemap.js")]
    ours, *theirs = in_turns(rounds, site.from_scratch, *(peer.run for peer in peers))
    for peer, timing in zip(peers, theirs, strict=True):
        peer.demand_same_urls(site)
        yield _faster("1M rows, 5 cultures, no hreflang", ours, peer.name, timing, 3)
    fastest = peers[theirs.index(min(theirs, key=lambda timing: timing.seconds))]

    def after_new_rows() -> Timing:
        execute(url, "delete from products where id > 1000000")
        site.from_scratch()
        add_products(url, "products", 1_000_001, 1_001_000)
        return site.command("generate", "--json")

    again, full = in_turns(rounds, after_new_rows, fastest.run)
    fastest.demand_same_urls(site)
    execute(url, "delete from products where id > 1000000")
    result = json.loads(again.output)
    work = f"the same after 1,000 new rows ({result['files_written']} of {result['files']} files written)"
    yield _faster(work, again, fastest.name, full, 5, also=result["files_written"] <= 10)


def alternates(url: str, rounds: int) -> Iterator[Row]:
    site = Site(url, {"products": products("products", 200_000)}, hreflang=True)
    peer = Peer("sitemap.js", url, 200_000, hreflang=True)
    ours, theirs = in_turns(rounds, site.from_scratch, peer.run)
    peer.demand_same_urls(site)
    yield _faster("200k rows, 5 cultures, hreflang", ours, peer.name, theirs, 4)


def large(url: str, rounds: int) -> Iterator[Row]:
    add_products(url, "many", 1, 10_000_000)

    def run(table: str) -> Timing:
        return Site(url, {"products": products(table)}).from_scratch()

    small, ours = in_turns(min(rounds, 2), lambda: run("products"), lambda: run("many"))
    assert json.loads(ours.output)["urls"] == 50_000_000
    execute(url, "drop table many")
    yield _within("10M rows, 5 cultures", ours, "our 1M rows", small, 11, memory=2 * GIB)
    result = json.loads(ours.output)
    with open_instance(open_site(WORK / "site" / "sitemap.yaml").site) as instance:
        steps = {
            each.step_key: each.end_time - each.start_time for each in instance.get_run_step_stats(result["run_id"])
        }
    del os.environ["DAGSTER_HOME"]
    for name, step in (("reading", "pages__products"), ("building", "chunks"), ("validating", "validated_sitemap")):
        yield f"in the last of those runs: {name}", f"{steps[step]:.1f} s", *[""] * (len(HEADER) - 2)


def small(url: str, rounds: int) -> Iterator[Row]:
    sources = {f"source_{n}": products("products", 100) | {"path": f"/{n}/{{slug}}"} for n in range(8)}
    site = Site(url, sources, cultures=20, hreflang=True)
    words = [sys.executable, PEERS / "empty_graph.py", 8, ",".join(LANGUAGES[:20]), ",".join(CHECKS)]
    environment = os.environ | {"DAGSTER_HOME": str(site.folder / ".sitemap")}
    ours, theirs = in_turns(rounds, site.from_scratch, lambda: timed(words, env=environment))
    yield _within("8 sources, 20 cultures, 100 rows each", ours, "the same graph, empty", theirs, 1.5)


CASES = {case.__name__: case for case in (plain, alternates, large, small, serving)}
