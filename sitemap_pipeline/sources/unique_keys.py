"""Rows of one source that have the same key in the same culture.

Where two of them make the same URL, one is left out as a duplicate. Where they make different URLs, both are listed:
the first keeps the key, and each other one gets the key with its URL behind it.

    key  path  lastmod              key    path  lastmod  left_out
    7    /a    2023        gives    7      /a    2024
    7    /b                         7      /a    2023     duplicate
    7    /a    2024                 7 /b   /b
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
    page_columns: list[str] = [name for name in ("key", "culture") if name in pages.columns]
    if "culture" in pages.columns:
        pages = pages.sort(page_columns)
        repeats_the_last = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in page_columns)
        if not pages.select(repeats_the_last.any()).item():
            return pages
    address_columns: list[str] = [name for name in ("origin", "path") if name in pages.columns]
    pages = _without_repeated_urls(pages, page_columns + address_columns)
    is_another = _is_listed(pages) & ~pl.struct(*page_columns, _is_listed(pages)).is_first_distinct()
    own_key = pl.concat_str("key", pl.lit(keys.TIE_BREAK), *address_columns, ignore_nulls=True)
    return pages.with_columns(key=pl.when(is_another).then(own_key).otherwise("key")).sort("key", maintain_order=True)


def _without_repeated_urls(pages: pl.DataFrame, url_columns: list[str]) -> pl.DataFrame:
    """Of the listed rows that agree in these columns, keep the one that is newest, or else says most."""
    value_columns = sorted(set(pages.columns) - set(url_columns), key=lambda name: (name != "lastmod", name))
    descending = [name in value_columns for name in url_columns + value_columns]
    pages = pages.sort(url_columns + value_columns, descending=descending, nulls_last=True)
    same_url = pl.struct(*url_columns, _is_listed(pages))
    # An old sitemap has a page's article in a news file, as a second row. The row that stays takes it over.
    news_columns = [name for name in pages.columns if name.startswith("news_")]
    if news_columns:
        pages = pages.with_columns(pl.col(news_columns).backward_fill().over(same_url))
    return leave_out(pages, pages.select(_is_listed(pages) & ~same_url.is_first_distinct()).to_series(), DUPLICATE)


def _is_listed(pages: pl.DataFrame) -> pl.Expr:
    return optional(pages, "left_out").is_null().alias("is_listed")
