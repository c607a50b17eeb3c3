"""`audit --check-pages`: request a sample of the pages that the audited files list."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sitemap_pipeline.generation.run import Progress
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.watching import sampling
from sitemap_pipeline.watching.fetching import Fetcher
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.robots_file import RobotsFile
from sitemap_pipeline.watching.visiting import Pace, Visits

AUDIT_AGENT = "sitemap-pipeline-audit"
# The site may be someone else's, so this is slower than the pipeline is on its own.
PACE = Pace(at_once=1, pause_seconds=0.5, page_seconds=30, allowance_seconds=10)


@dataclass(frozen=True)
class PageFindings:
    """How many pages were requested, and what there is to say about the sample."""

    checked: int
    findings: list[Finding]


class _Listing(NamedTuple):
    file: str
    line: int
    url: str


def check_listed_pages(
    fetcher: Fetcher, tables: Sequence[Path], count: int, robots_of: Callable[[str], RobotsFile], progress: Progress
) -> PageFindings:
    """Check `count` pages. Each of `tables` is a Parquet file with one sitemap's `file`, `line` and `loc`."""
    listings = {listing.url: listing for listing in _sample(tables, count)} if count else {}
    judgements = Visits(fetcher, PACE, robots_of, progress).judge(list(listings))
    findings = []
    unchecked: dict[str, list[_Listing]] = {}
    for url, listing in listings.items():
        judgement = judgements[url]
        if judgement.has_failed:
            findings.append(Finding("page", listing.file, listing.line, f"{url[:200]}: {judgement.reason}"))
        elif judgement.outcome is not Outcome.GOOD:
            unchecked.setdefault(judgement.reason, []).append(listing)
    for reason, (first, *others) in unchecked.items():
        subject = f"{first.url[:200]} and {len(others):,} more were" if others else f"{first.url[:200]} was"
        message = f"{subject} not checked, because {reason}"
        findings.append(Finding("not-followed", first.file, first.line, message, count=1 + len(others)))
    checked = sum(judgement.outcome is not Outcome.NOT_REQUESTED for judgement in judgements.values())
    return PageFindings(checked, findings)


def _sample(tables: Sequence[Path], count: int) -> list[_Listing]:
    """Files whose names differ only in their numbers are one kind, and each kind gets an even share."""
    files = []
    for table in tables:
        name, rows = pl.scan_parquet(table).select(pl.col("file").first(), pl.len()).collect().row(0)
        files.append((re.sub(r"\d+", "", name or ""), rows))
    picks = sampling.choose(files, count, turn=random.randrange(1 << 32), evenly=True)
    listings = {}
    for file, rows in sampling.rows_by_file(picks).items():
        entries = pl.read_parquet(tables[file], columns=["file", "line", "loc"])
        for row in rows:
            listings[sampling.Pick(file, row)] = _Listing(*entries.row(row))
    return [listings[pick] for pick in picks]
