"""The planner's third pass: decide a source's chunks, and count what became of its pages, without writing any XML.

Only the windows that differ from the publication's are loaded, and those beside them whose files must be cut again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sitemap_pipeline.chunks.boundaries import Rows
from sitemap_pipeline.chunks.left_out import LeftOut, count_left_out
from sitemap_pipeline.chunks.options import Options
from sitemap_pipeline.chunks.series import Series
from sitemap_pipeline.chunks.set_plan import WindowPlan
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.manifest import Chunk


@dataclass(frozen=True)
class PlannedSource:
    chunks: list[Chunk]
    """Those that must be rendered have no object key."""
    windows: list[WindowPlan]
    """Each with its counts of what was left out."""


class _Task(NamedTuple):
    """What is needed of one window."""

    number: int
    series: list[Series]
    is_changed: bool


def plan_source(
    source: SourcePages,
    windows: Sequence[WindowPlan],
    options: Options,
    *,
    published_chunks: Sequence[Chunk],
    published_windows: Sequence[WindowPlan] | None,
) -> PlannedSource:
    """Plan a source whose duplicates are known. Without `published_windows`, no chunk is reused as it is."""
    before = {window.content: window for window in published_windows or []}
    contents = {window.content for window in windows}
    changed = [each for each in windows if each.content not in before] + [
        before[each] for each in before.keys() - contents
    ]
    all_series = _series_of(source, published_chunks, None if published_windows is None else changed, options)
    tasks = [
        _Task(number, [series for series in all_series if series.needs(window)], window.content not in before)
        for number, window in enumerate(windows)
    ]
    tasks = [task for task in tasks if task.series or task.is_changed]
    counted = {content: LeftOut(each.left_out, each.left_out_by_culture) for content, each in before.items()}
    measured = in_parallel(partial(_measure, source.without_duplicates(windows), options), tasks)
    for task, (rows_by_series, left_out) in zip(tasks, measured, strict=True):
        for series, rows in zip(task.series, rows_by_series, strict=True):
            series.add(windows[task.number], rows)
        if left_out:
            counted[windows[task.number].content] = left_out
    return PlannedSource(
        chunks=[chunk for series in all_series for chunk in series.finish()],
        windows=[_with_counts(window, counted[window.content]) for window in windows],
    )


def _series_of(
    source: SourcePages, published: Sequence[Chunk], changed: Sequence[WindowPlan] | None, options: Options
) -> list[Series]:
    by_series = defaultdict(list)
    for chunk in published:
        if chunk.source == source.name:
            by_series[chunk.culture, chunk.news].append(chunk)
    all_series = []
    for news in (False, True):
        for name, culture in source.cultures.items():
            blank = Chunk(
                source=source.name, culture=name, news=news, origin=culture.origin, base_path=culture.base_path
            )
            all_series.append(Series(blank, by_series[name, news], changed, most_urls=options.most_urls(news=news)))
    return all_series


def _measure(source: SourcePages, options: Options, task: _Task) -> tuple[list[Rows], LeftOut | None]:
    window = source.window(task.number)
    maker, rows_by_series = options.maker(window), []
    for series in task.series:
        entries = maker.entries(series.blank.culture, news=series.blank.news)
        keys = window.keys if entries.listed.all() else window.keys.filter(entries.listed)
        rows_by_series.append(Rows.of(keys, maker.sizes(entries)[entries.listed]))
    return rows_by_series, count_left_out(window, windows=len(source.starts)) if task.is_changed else None


def _with_counts(window: WindowPlan, left_out: LeftOut) -> WindowPlan:
    return window.model_copy(update={"left_out": left_out.total, "left_out_by_culture": left_out.by_culture})
