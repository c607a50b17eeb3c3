"""The planner's first pass: hash the URLs of each window that the publication does not have already."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from sitemap_pipeline.chunks.options import Options
from sitemap_pipeline.chunks.set_plan import UrlGroup, WindowPlan
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.windows import View, Window
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol.url_hashes import UrlHasher

URL_DETAIL = np.dtype([("check", "<u4"), ("slot", "<u4")])
"""A second, independent hash of a URL, and its slot in the window."""


def survey_source(
    source: SourcePages, published: Sequence[WindowPlan], hasher: UrlHasher, options: Options
) -> list[WindowPlan]:
    """Return a plan for each of a source's windows. Those among `published` that still hold are not loaded."""
    objects, shape = source.part_store.objects, options.shape_of(source)
    reusable = {
        window.fingerprint: window
        for window in published
        if window.has_the_same_news(options.fresh_after) and all(map(objects.is_intact, window.object_keys()))
    }
    fingerprints = [source.fingerprint(number, shape) for number in range(len(source.starts))]
    new = [(number, each) for number, each in enumerate(fingerprints) if each not in reusable]
    surveyed = in_parallel(partial(_survey, source, hasher, options), new, threads=objects.store.threads)
    reusable |= {window.fingerprint: window for window in surveyed}
    return [reusable[fingerprint] for fingerprint in fingerprints]


def _survey(source: SourcePages, hasher: UrlHasher, options: Options, numbered: tuple[int, str]) -> WindowPlan:
    number, fingerprint = numbered
    window = source.window(number)
    groups, hashes, details = [], [np.empty(0, "<u8")], [np.empty(0, URL_DETAIL)]
    article_dates = [pl.Series(dtype=pl.String)]
    for cultures in _cultures_with_the_same_paths(window, hasher):
        view = window.view(cultures[0])
        paths = _listed(view, "path")
        base_numbers = [hasher.number(window.view(culture).base) for culture in cultures]
        groups.append(UrlGroup(count=len(paths), cultures=cultures, base_numbers=base_numbers))
        hashes.append(hasher.of_paths(view.base, paths))
        detail = np.empty(len(paths), URL_DETAIL)
        detail["check"], detail["slot"] = hasher.of_paths(view.base, paths, seed=1) >> 32, np.flatnonzero(view.listed)
        details.append(detail)
        if "news_date" in view.rows.columns:
            article_dates.append(_listed(view, "news_date"))
    dates = pl.concat(article_dates)
    return WindowPlan(
        fingerprint=fingerprint,
        first_key=source.starts[number],
        last_key=window.keys[-1] if len(window) else source.starts[number],
        slots=len(window),
        url_hashes=source.part_store.objects.save("hashes", np.concatenate(hashes).tobytes()),
        url_details=source.part_store.objects.save("details", np.concatenate(details).tobytes()),
        groups=groups,
        oldest_article=dates.filter(dates > options.fresh_after).sort().first(),
        newest_aged_article=dates.filter(dates <= options.fresh_after).sort().last(),
    )


def _cultures_with_the_same_paths(window: Window, hasher: UrlHasher) -> list[list[str]]:
    """Group the cultures that list anything, so that those whose relative hashes are the same are together."""
    groups: dict[object, list[str]] = {}
    for culture in window.cultures:
        view = window.view(culture)
        if not view.listed.any():
            continue
        if hasher.longer_bases(view.base, _listed(view, "path")):
            groups[culture] = [culture]
        else:
            groups.setdefault((view.rows_label, view.listed.tobytes()), []).append(culture)
    return list(groups.values())


def _listed(view: View, column: str) -> pl.Series:
    return view.rows[column] if view.listed.all() else view.rows[column].filter(view.listed)
