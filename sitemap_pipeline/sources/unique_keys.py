"""Rows of one source that have the same key in the same culture."""

import polars as pl

from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.pages import leave_out

DUPLICATE = "duplicate"


def with_unique_keys(pages: pl.DataFrame) -> pl.DataFrame:
    """Within a culture, give each listed page a key of its own, whatever order the rows came in."""
    if not (pages["key"][1:] == pages["key"][:-1]).any():
        return pages
    live = pl.col("left_out").is_null() if "left_out" in pages.columns else pl.lit(True)
    page = [name for name in ("key", "culture") if name in pages.columns]
    if not pages.filter(live).select(pl.struct(page).is_duplicated().any()).item():
        return pages
    address = [name for name in ("origin", "path") if name in pages.columns]
    # Of two rows for one URL, the one that says more, or is newer, stays.
    rest = sorted(set(pages.columns) - {*page, *address}, key=lambda name: (name != "lastmod", name))
    order = [False] * len(page + address) + [True] * len(rest)
    pages = pages.sort(page + address + rest, descending=order, nulls_last=True)
    same_url = pl.struct(*page, *address, live.alias("live"))
    if news := [name for name in pages.columns if name.startswith("news_")]:
        pages = pages.with_columns(pl.col(news).backward_fill().over(same_url))
    pages = leave_out(pages, pages.select(live & ~same_url.is_first_distinct()).to_series(), DUPLICATE)
    live = pl.col("left_out").is_null() if "left_out" in pages.columns else pl.lit(True)
    again = live & ~pl.struct(*page, live.alias("live")).is_first_distinct()
    apart = pl.concat_str("key", pl.lit(keys.TIE_BREAK), *address, ignore_nulls=True)
    return pages.with_columns(key=pl.when(again).then(apart).otherwise("key")).sort("key")
