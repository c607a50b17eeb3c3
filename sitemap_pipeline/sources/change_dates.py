"""`lastmod_from`: date a page by the run that first saw it, or saw some of its row's columns change.

Each page keeps a hash of those columns, and the time at which that hash last changed. A first read dates nothing.
"""

from collections.abc import Sequence
from hashlib import blake2b

import polars as pl

from sitemap_pipeline.protocol.xml import timestamp
from sitemap_pipeline.publication.timeline import CLOCK_SLACK_SECONDS
from sitemap_pipeline.sources.frames import as_text
from sitemap_pipeline.sources.page_columns import optional
from sitemap_pipeline.sources.tally import EVERY_CULTURE
from sitemap_pipeline.sources.unique_keys import plain_key

CONTENT_HASH = "content_hash"
CHANGED_AT = "changed_at"
OWN_LASTMOD = "own_lastmod"
"""The row's own `lastmod`, which wins."""


def content_hashes(columns: Sequence[pl.Series]) -> pl.Series:
    """Hash each row's values as text, with BLAKE2. A hash that changed with a library would date every page anew."""
    texts = (as_text(column) for column in columns)
    # The lengths keep "ab", "c" apart from "a", "bc".
    pieces = [(text.str.len_bytes().cast(pl.String) + ":" + text).fill_null("-") for text in texts]
    joined = pl.select(pl.concat_str(map(pl.lit, pieces)).cast(pl.Binary)).to_series()
    return pl.Series(CONTENT_HASH, [blake2b(text, digest_size=8).digest() for text in joined], pl.Binary)


def dated(pages: pl.DataFrame, earlier: pl.DataFrame | None, *, now: float) -> pl.DataFrame:
    """Give each listed page its time from the `earlier` pages if its content is the same there, and else `now`.

    `earlier` is None on a first read.
    """
    pages = pages.with_columns(optional(pages, "lastmod").alias(OWN_LASTMOD))
    if earlier is None:
        return pages
    listed = earlier.filter(optional(earlier, "left_out").is_null())
    known = listed.select(*_identity(listed), optional(listed, CHANGED_AT).alias(CHANGED_AT), is_known=True)
    identity = ["row_key", "row_culture", CONTENT_HASH]
    found = pages.select(_identity(pages)).join(known.unique(identity), on=identity, how="left", maintain_order="left")
    changed_at = pl.when(found["is_known"].is_null()).then(pl.lit(timestamp(now))).otherwise(found[CHANGED_AT])
    pages = pages.with_columns(pl.when(optional(pages, "left_out").is_null()).then(changed_at).alias(CHANGED_AT))
    # A time in the future is kept, since this clock may be the wrong one, but it is not served.
    shown = pl.when(pl.col(CHANGED_AT) <= latest_shown(now)).then(CHANGED_AT)
    return pages.with_columns(lastmod=pl.coalesce(OWN_LASTMOD, shown))


def latest_shown(now: float) -> str:
    return timestamp(now + CLOCK_SLACK_SECONDS)


def undated(pages: pl.DataFrame) -> pl.DataFrame:
    """Undo `dated`."""
    if CONTENT_HASH not in pages.columns:
        return pages
    return pages.with_columns(lastmod=optional(pages, OWN_LASTMOD)).drop(OWN_LASTMOD, CHANGED_AT, strict=False)


def _identity(pages: pl.DataFrame) -> list[pl.Expr]:
    culture = optional(pages, "culture").fill_null(EVERY_CULTURE)
    return [plain_key().alias("row_key"), culture.alias("row_culture"), pl.col(CONTENT_HASH)]
