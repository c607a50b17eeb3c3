"""Writes a page's images as XML that still lacks the origin of relative URLs."""

import re
from urllib.parse import urljoin

import polars as pl

from sitemap_pipeline.protocol import limits, url_columns, urls, xml
from sitemap_pipeline.sources.frames import present
from sitemap_pipeline.sources.image_lists import as_lists

BAD_LIST = "images is not one URL, or a list whose URLs can be told apart, such as a JSON list"
BAD_URL = "images has a value that is not an http(s) URL or a path"
TOO_MANY = f"images has over {limits.IMAGES_PER_PAGE:,} URLs"

_START, _END = "<image:image><image:loc>", "</image:loc></image:image>"
# What databases, spreadsheets and programs write where there is no value.
NOTHING = r"(?i)^(?:null|none|nil|nan|na|undefined|false|0|#?n/a|\\n|-+)$"
# A fragment or a spreadsheet's error, a host without its scheme, a Windows path, and a name before a URL.
_NOT_A_PATH = r"(?i)^#|^(?:[a-z0-9-]+\.)+[a-z]{2,}/|\\|^[a-z]:/|[ (]https?://"


def images(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The XML for each row, and what was wrong with it."""
    if column.dtype == pl.List(pl.String):
        lists, is_unreadable = column, pl.repeat(False, len(column), eager=True)
    else:
        text = present(column)
        lists = as_lists(text)
        is_unreadable = text.is_not_null() & lists.is_null()
    found = pl.DataFrame({"url": lists.list.head(limits.IMAGES_PER_PAGE)}).with_row_index("row").explode("url")
    found = found.with_columns(url=present(found["url"])).filter(~pl.col("url").str.contains(NOTHING))
    locations, is_bad = _locations(found["url"])
    joined = found.with_columns(url=locations).filter(~is_bad).group_by("row", maintain_order=True).agg("url")
    written = pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if joined.height:
        written.scatter(joined["row"], _START + joined["url"].list.join(_END + _START) + _END)
    problem = (
        pl.when(is_unreadable)
        .then(pl.lit(BAD_LIST))
        .when(pl.int_range(len(column), dtype=pl.UInt32).is_in(found["row"].filter(is_bad).implode()))
        .then(pl.lit(BAD_URL))
        .when(lists.list.len() > limits.IMAGES_PER_PAGE)
        .then(pl.lit(TOO_MANY))
    )
    return written, pl.select(problem).to_series()


def _locations(given: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each URL as it is written in XML, and whether it is of no use."""
    origins, paths = url_columns.split(given)
    has_dots = paths.str.contains(urls.DOT_SEGMENT)
    paths = url_columns.where_flagged(paths, has_dots, lambda some: url_columns.by_distinct(some, without_dot_segments))
    origin = pl.lit(origins)
    start = (
        pl.when(origin.is_null())
        .then(pl.lit(xml.OWN_ORIGIN))
        .when(origin.str.starts_with("//"))
        .then(xml.OWN_SCHEME + origin)
        .otherwise(origin)
    )
    is_bad = origins.eq_missing("") | (paths.str.len_bytes() > limits.LONGEST_URL)
    is_bad |= origins.is_null() & (given.str.contains(urls.NOT_A_PAGE) | given.str.contains(_NOT_A_PATH))
    return pl.select(start + url_columns.escape(paths)).to_series(), is_bad


def without_dot_segments(reference: str) -> str:
    """An encoded path with its query, with `.` and `..` resolved as a browser does."""
    path, mark, query = reference.partition("?")
    # The leading "/." keeps a path that starts with two slashes from being read as a host.
    resolved = urljoin("https://host", "/." + re.sub("%2[eE]", ".", path))
    return resolved.removeprefix("https://host") + mark + query
