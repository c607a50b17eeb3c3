"""Rows of one source that have the same key in the same culture.

Where two of them make the same URL, one is left out as a duplicate. Where they make different URLs, both are listed:
the first keeps the key, and each other one gets the key with its URL behind it.
"""

import polars as pl

from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.page_columns import leave_out, optional

DUPLICATE = "duplicate"


def plain_key() -> pl.Expr:
    """Select each page's key as its row gave it."""
    return pl.col("key").str.splitn(keys.TIE_BREAK, 2).struct[0].alias("key")


def with_unique_keys(pages: pl.DataFrame) -> pl.DataFrame:
    """Give each listed page a key of its own within its culture. The pages come in key order.

    The result, and the order of its rows, is the same whatever order the source gave them in.
    """
    if not (pages["key"][1:] == pages["key"][:-1]).any():
        return pages
    page = [name for name in ("key", "culture") if name in pages.columns]
    if "culture" in pages.columns:
        pages = pages.sort(page)
        repeats_the_last = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in page)
        if not pages.select(repeats_the_last.any()).item():
            return pages
    address = [name for name in ("origin", "path") if name in pages.columns]
    # Of two rows for one URL, the one that is newer, or says more, stays.
    rest = sorted(set(pages.columns) - {*page, *address}, key=lambda name: (name != "lastmod", name))
    descending = [name in rest for name in page + address + rest]
    pages = pages.sort(page + address + rest, descending=descending, nulls_last=True)
    same_url = pl.struct(*page, *address, _is_listed(pages))
    if news := [name for name in pages.columns if name.startswith("news_")]:
        pages = pages.with_columns(pl.col(news).backward_fill().over(same_url))
    pages = leave_out(pages, pages.select(_is_listed(pages) & ~same_url.is_first_distinct()).to_series(), DUPLICATE)
    is_another = _is_listed(pages) & ~pl.struct(*page, _is_listed(pages)).is_first_distinct()
    own_key = pl.concat_str("key", pl.lit(keys.TIE_BREAK), *address, ignore_nulls=True)
    return pages.with_columns(key=pl.when(is_another).then(own_key).otherwise("key")).sort("key", maintain_order=True)


def _is_listed(pages: pl.DataFrame) -> pl.Expr:
    return optional(pages, "left_out").is_null().alias("is_listed")
