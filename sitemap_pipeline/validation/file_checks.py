"""Checks the rules for one file as a whole: its limits, where its URLs may be, and that alternates name their page.

The gate and the audit both call `check_file`, on a document from lxml or from the gate's faster scan.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from sitemap_pipeline.protocol import limits, xml
from sitemap_pipeline.validation.document import SitemapDocument
from sitemap_pipeline.validation.findings import Finding, for_rows


@dataclass(frozen=True)
class FileContext:
    """Says where and when a file is served, which decides the URLs and articles that it may list."""

    file: str
    now: float
    """The time in seconds since 1970."""
    scope: str | None = None
    """What its URLs must start with."""
    disallowed: Callable[[pl.Series], pl.Series] | None = None
    """Takes a column of URLs, and says of each whether robots.txt forbids it."""


def check_file(document: SitemapDocument, size: int, context: FileContext) -> Iterator[Finding]:
    """Yields the document's own findings, and then those of these rules. `size` is in uncompressed bytes."""
    entries, file, loc = document.entries, context.file, pl.col("loc")
    yield from document.findings
    if size > limits.BYTES_PER_FILE:
        yield Finding("limit", file, 1, f"{size:,} bytes, and the limit is {limits.BYTES_PER_FILE:,}")
    articles = entries.drop_nulls("news_date")
    yield from _too_many(entries, limits.ENTRIES_PER_FILE, "entries", file)
    yield from _too_many(articles, limits.NEWS_PER_FILE, "articles", file)
    if articles.height:
        old = articles.filter(pl.col("news_date") < xml.timestamp(context.now - limits.NEWS_AGE.total_seconds()))
        yield from for_rows("news-age", file, old, "an article of {news_date} is over two days old")
    has_wrong_length = ~entries["loc"].str.len_bytes().is_between(limits.SHORTEST_URL, limits.LONGEST_URL)
    if has_wrong_length.any():
        rows = entries.filter(has_wrong_length).with_columns(length=loc.str.len_bytes())
        yield from for_rows("url-length", file, rows, "{loc} has {length} characters")
    if context.scope and not (inside := entries["loc"].str.starts_with(context.scope)).all():
        # A URL that is not absolute has a finding of its own, and a bare origin stands for its root.
        outside = entries.filter(~inside & loc.str.contains("^[A-Za-z]+://") & (loc + "/" != context.scope))
        yield from for_rows(
            "scope", file, outside.with_columns(scope=pl.lit(context.scope)), "{loc} is not under {scope}"
        )
    has_alternates = bool(entries["all_links"].max())
    if has_alternates:
        without_own_link = entries.filter(pl.col("all_links") > 0, pl.col("own") == 0)
        yield from for_rows("hreflang-self", file, without_own_link, "the alternates of {loc} leave it out")
    if context.disallowed:
        forbidden = entries.filter(context.disallowed(entries["loc"]))
        yield from for_rows("disallowed", file, forbidden, "robots.txt disallows {loc}")


def _too_many(rows: pl.DataFrame, most: int, noun: str, file: str) -> Iterator[Finding]:
    """Yields a finding at the first row that is over the limit, if there is one."""
    if rows.height > most:
        yield Finding("limit", file, rows["line"][most], f"{rows.height:,} {noun}, and the limit is {most:,}")


def with_hashes(entries: pl.DataFrame) -> pl.DataFrame:
    """Adds `url` and `alternates`, the hashes that the rules across a set work on."""
    if "alternates" not in entries.columns:
        entries = entries.with_columns(alternates=entries["links"].hash())
    return entries.with_columns(url=entries["loc"].hash())
