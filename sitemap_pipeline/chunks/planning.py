"""Decide a source's chunks, and what became of each page, without writing any XML."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sitemap_pipeline.chunks.boundaries import Cutter, Rows
from sitemap_pipeline.chunks.entries import EntryMaker
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.windows import Window
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import limits
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.work import EVERY_CULTURE, REJECTED, Tally
from sitemap_pipeline.sources.tallies import count_reasons


@dataclass(frozen=True)
class Options:
    urls_per_file: int
    with_alternates: bool
    now: float

    def maker(self, window: Window) -> EntryMaker:
        return EntryMaker(window, with_alternates=self.with_alternates, now=self.now)


@dataclass(frozen=True)
class SourcePlan:
    chunks: list[Chunk]
    activity: Tally
    oldest_article: str | None


def plan_source(source: SourcePages, previous: Sequence[Chunk], options: Options) -> SourcePlan:
    earlier = defaultdict(list)
    for chunk in previous:
        earlier[chunk.source, chunk.culture, chunk.news].append(chunk)
    cutters = {
        (culture, news): Cutter(
            earlier[source.name, culture, news],
            most_urls=min(options.urls_per_file, limits.NEWS_PER_FILE if news else limits.ENTRIES_PER_FILE),
        )
        for news in (False, True)
        for culture in source.cultures
    }

    def measure(number: int) -> tuple[dict[tuple[str, bool], Rows], Tally, list[str]]:
        window = source.window(number)
        maker, measured, articles = options.maker(window), {}, []
        for culture, news in cutters:
            entries = maker.entries(culture, news=news)
            if (listed := entries.listed).any():
                keys = window.keys if listed.all() else window.keys.filter(listed)
                measured[culture, news] = Rows.of(keys, maker.sizes(entries)[listed], maker.digests(entries)[listed])
                if news:
                    articles.append(str(window.view(culture).rows["news_date"].filter(listed).min()))
        return measured, _left_out(window), articles

    activity, article_dates = Tally(), []
    for measured, left_out, articles in in_parallel(measure, range(len(source.starts))):
        activity += left_out
        article_dates += articles
        for series, rows in measured.items():
            cutters[series].add(rows)
    chunks = [
        Chunk(source=source.name, culture=culture, news=news, origin=source.cultures[culture].origin, **each._asdict())
        for (culture, news), cutter in cutters.items()
        for each in sorted(cutter.finish())
    ]
    return SourcePlan(chunks, activity, min(article_dates, default=None))


def _left_out(window: Window) -> Tally:
    """A rejected row counts once. A duplicate or disallowed URL counts in each culture."""
    counts: dict[str, int] = defaultdict(int)
    rejected = []
    for culture in window.cultures:
        view = window.view(culture)
        for reason, found in view.left_out.items():
            if not reason.startswith(REJECTED):
                counts[reason] += int(found.sum())
                continue
            origin = pl.col("origin").fill_null("") if "origin" in view.rows.columns else pl.lit("")
            row = pl.col("culture") if "culture" in view.rows.columns else pl.lit(None, pl.String)
            rows = view.rows.select(key=window.keys, row=row, value=origin + pl.col("path"), reason=pl.lit(reason))
            rejected.append(rows.filter(found))
    if not rejected:
        return Tally(left_out=counts)
    distinct = pl.concat(rejected).unique(["key", "row"], keep="first", maintain_order=True)
    reasons, examples = count_reasons(distinct)[EVERY_CULTURE]
    return Tally(left_out=counts | reasons, examples=examples)
