"""Rows to read, sites to run, and a stopwatch for whole processes."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from zlib import crc32

import psutil
import psycopg2

from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.publication.site_store import open_site
from sitemap_pipeline_tests.support.services import COMMAND

WORK = Path(__file__).with_name(".work")
LANGUAGES = "en de fr es it pt nl sv da fi pl cs hu ro bg el tr ru uk ja ko zh th vi id ms hi he ar no".split()  # noqa: SIM905
REGIONS = ["US", "GB", "DE", "FR", "CH", "CA"]
CULTURES = LANGUAGES + [f"{language}-{region}" for region in REGIONS for language in LANGUAGES]

# Two to six words and an id: about 15 to 70 characters. About one slug in ten needs encoding.
_WORDS = """
    steel brass valve pump gear motor bearing flange coupling sensor hose seal bolt washer spring shaft hydraulic
    pneumatic stainless galvanised precision heavy compact modular industrial metric imperial threaded welded rotary
    linear digital pressure thermal torque filter nozzle clamp bracket spindle piston gasket bushing actuator
    regulator manifold cylinder adapter fitting housing impeller diaphragm cartridge solenoid rail chain belt pulley
""".split()  # noqa: SIM905
_ODD_WORDS = ["größe", "écrou", "歯車", "ball joint"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    output: str = ""


def timed(words: Sequence[object], **options: Any) -> Timing:
    """Wall time, and the peak memory of the process with all its children."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=errors, **options)
        watched, own, children, ticks = psutil.Process(process.pid), 0, 0, 0
        while process.poll() is None:
            with suppress(OSError, psutil.Error, TypeError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                own = max(own, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024)  # type: ignore[index]
                if (ticks := ticks + 1) % 25 == 0:
                    children = max(children, sum(c.memory_info().rss for c in watched.children(recursive=True)))
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{words} failed:\n{errors.read()[-3000:]}{output.read()[-1000:]}")
        return Timing(seconds, own + children, output.read())


def in_turns(rounds: int, *sides: Callable[[], Timing]) -> list[Timing]:
    """Each side's median time and highest peak. They take turns, so that a slow spell falls on all."""
    results = zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    return [
        Timing(median(t.seconds for t in each), max(t.peak_bytes for t in each), each[-1].output) for each in results
    ]


def execute(url: str, *statements: str) -> None:
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


def add_products(url: str, table: str, first: int, last: int) -> None:
    words = ",".join(f"'{word}'" for word in _WORDS * 3 + _ODD_WORDS)
    pick = f"w[1 + abs(hashint8(n * 8 + {{}})) % {len(_WORDS) * 3 + len(_ODD_WORDS)}]"
    picks = ", ".join(f"case when {k} < 2 + abs(hashint8(-n)) % 5 then {pick.format(k)} end" for k in range(6))
    execute(
        url,
        f"create unlogged table if not exists {table} (id bigint primary key, slug text, updated_at timestamptz)",
        f"insert into {table} select n, concat_ws('-', {picks}, n), "
        "timestamptz '2023-01-01 00:00Z' + abs(hashint8(n)) % 90000000 * interval '1 second' "
        f"from generate_series({first}::bigint, {last}) n, (select array[{words}] as w) as words",
        f"vacuum analyze {table}",
    )


def products(table: str, rows: int | None = None, columns: str = "id, slug") -> dict[str, Any]:
    query = f"select {columns}, updated_at as lastmod from {table}" + (f" where id <= {rows}" if rows else "")
    return {"query": query, "key": "id", "path": "/products/{slug}"}


def empty_folder(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    return WORK / name


class Site:
    """A site whose Dagster home exists already, as it does for every run but the very first."""

    def __init__(self, url: str, sources: dict[str, Any], *, cultures: int = 5, hreflang: bool = False, **more: Any):
        self.folder = empty_folder("site")
        self.file = self.folder / "sitemap.yaml"
        site = {
            "databases": {"main": url},
            "cultures": {code: {"prefix": ""} if code == "en" else {} for code in CULTURES[:cultures]},
            "sources": sources,
            "settings": {"canonical_origin": "https://example.com", "hreflang": hreflang},
        }
        self.file.write_text(json.dumps(site | more))
        self.command("home")

    def command(self, *words: object) -> Timing:
        return timed([*COMMAND, *words], cwd=self.folder)

    def from_scratch(self) -> Timing:
        shutil.rmtree(self.folder / ".sitemap" / "store", ignore_errors=True)
        os.sync()
        return self.command("generate", "--json")

    def manifest(self) -> Manifest:
        current = open_site(self.file).publications.current()
        assert current
        return current.manifest

    def gzip_files(self) -> Iterable[bytes]:
        store = open_site(self.file).store
        return (load(store, chunk.object_key) for chunk in self.manifest().chunks)


def url_digest(files: Iterable[bytes]) -> tuple[int, int, int, int]:
    """The count and an order-free checksum of the URLs, and the counts of dates and of alternates."""
    urls = checksum = dates = links = 0
    for text in map(gzip.decompress, files):
        found = re.findall(rb"<loc>([^<]*)", text)
        urls, checksum = urls + len(found), checksum + sum(map(crc32, found))
        dates, links = dates + text.count(b"<lastmod>"), links + text.count(b"<xhtml:link")
    return urls, checksum, dates, links


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def mib(timing: Timing) -> str:
    return f"{timing.peak_bytes >> 20:,} MiB"
