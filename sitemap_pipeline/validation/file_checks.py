"""Checks the rules for one file as a whole, whichever way it was read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from sitemap_pipeline.protocol import limits, xml
from sitemap_pipeline.validation.document import Document
from sitemap_pipeline.validation.findings import Finding, for_rows


@dataclass(frozen=True)
class Place:
    """Where and when a file is served, which decides the URLs and articles that it may list."""

    file: str
    now: float
    scope: str | None = None
    """What its URLs must start with."""
    disallowed: Callable[[pl.Series], pl.Series] | None = None
    """Which of some URLs robots.txt forbids."""


def check_file(document: Document, size: int, place: Place) -> Iterator[Finding]:
    """The document's own findings, and then those about its size, its URLs and its alternates."""
    entries, file, loc = document.entries, place.file, pl.col("loc")
    yield from document.findings
    if size > limits.BYTES_PER_FILE:
        yield Finding("limit", file, 1, f"{size:,} bytes, and the limit is {limits.BYTES_PER_FILE:,}")
    articles = entries.drop_nulls("news_date")
    for rows, most, noun in (
        (entries, limits.ENTRIES_PER_FILE, "entries"),
        (articles, limits.NEWS_PER_FILE, "articles"),
    ):
        if rows.height > most:
            yield Finding("limit", file, rows["line"][most], f"{rows.height:,} {noun}, and the limit is {most:,}")
    if articles.height:
        old = articles.filter(pl.col("news_date") < xml.timestamp(place.now - limits.NEWS_AGE.total_seconds()))
        yield from for_rows("news-age", file, old, "an article of {news_date} is over two days old")
    misfits = ~entries["loc"].str.len_bytes().is_between(limits.SHORTEST_URL, limits.LONGEST_URL)
    if misfits.any():
        rows = entries.filter(misfits).with_columns(length=loc.str.len_bytes())
        yield from for_rows("url-length", file, rows, "{loc} has {length} characters")
    if place.scope and not (inside := entries["loc"].str.starts_with(place.scope)).all():
        # A URL that is not absolute has a finding of its own, and a bare origin stands for its root.
        outside = entries.filter(~inside & loc.str.contains("^[A-Za-z]+://") & (loc + "/" != place.scope))
        yield from for_rows(
            "scope", file, outside.with_columns(scope=pl.lit(place.scope)), "{loc} is not under {scope}"
        )
    if entries["all_links"].max():
        selfless = entries.filter(pl.col("all_links") > 0, own=0)
        yield from for_rows("hreflang-self", file, selfless, "the alternates of {loc} leave it out")
    if place.disallowed:
        forbidden = entries.filter(place.disallowed(entries["loc"]))
        yield from for_rows("disallowed", file, forbidden, "robots.txt disallows {loc}")


def with_hashes(entries: pl.DataFrame) -> pl.DataFrame:
    """Adds `url` and `alternates`, the hashes that the rules across a set work on."""
    if "alternates" not in entries.columns:
        entries = entries.with_columns(alternates=entries["links"].hash())
    return entries.with_columns(url=entries["loc"].hash())
