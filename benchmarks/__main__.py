"""python -m benchmarks [CASE...]: start PostgreSQL, install the peers, and print the tables."""

import argparse
import os
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchmarks import report, targets, wide
from benchmarks.chart import chart
from benchmarks.harness import add_products, print_table
from benchmarks.peer_runs import install_peers
from sitemap_pipeline_tests.support import services


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"wide, or any of: {' '.join([*targets.CASES, *wide.CASES])}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="write an SVG of the times beside the peers' here")
    options = parser.parse_args()
    chosen = list(wide.CASES) if options.cases == ["wide"] else options.cases or list(targets.CASES)
    if unknown := set(chosen) - {*targets.CASES, *wide.CASES}:
        parser.error(f"unknown case {unknown.pop()}")
    for name in ("DAGSTER_HOME", "DAGSTER_POSTGRES_URL", "SITEMAP_SITE", "SITEMAP_CELERY_BROKER"):
        os.environ.pop(name, None)
    os.environ.update(services.OFFLINE)
    # An installed package has its bytecode, and so should a checkout.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    rows: list[report.Row] = []

    def measured(url: str) -> Iterator[report.Row]:
        for case in filter(None, map(targets.CASES.get, chosen)):
            for row in case(url, options.rounds):
                rows.append(row)
                yield row

    with services.postgres() as server:
        url = f"{server}/postgres"
        add_products(url, "products", 1, 1_000_000)
        if targets.CASES.keys() & set(chosen):
            install_peers()
            print_table(report.HEADER, measured(url))
        if features := [wide.CASES[name] for name in chosen if name in wide.CASES]:
            beside = wide.Wide(url)
            print_table(wide.HEADER, chain([beside.first], *(case(beside) for case in features)))
    if options.chart:
        options.chart.write_text(chart(rows))
    sys.exit(any(row.holds == "NO" for row in rows))


main()
