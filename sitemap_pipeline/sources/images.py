"""Turns a source's `images` column into the XML of each page's images.

A page's origin is not known until it is written for a culture. So a relative URL such as `/1.jpg` starts with the
placeholder `xml.OWN_ORIGIN`, and `//cdn.example.com/1.jpg` with `xml.OWN_SCHEME`, which are filled in then.
"""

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
    """Takes a column of texts or of lists, and gives two: each row's XML, and what was wrong with its value.

    Either is null where there is none. A row with one bad URL keeps its other images.
    """
    if column.dtype == pl.List(pl.String):
        lists, is_unreadable = column, pl.repeat(False, len(column), eager=True)
    else:
        text = present(column)
        lists = as_lists(text)
        is_unreadable = text.is_not_null() & lists.is_null()
    # `listed` has a row for each image, with the number of its page's `row`.
    listed = pl.DataFrame({"url": lists.list.head(limits.IMAGES_PER_PAGE)}).with_row_index("row").explode("url")
    listed = listed.with_columns(url=present(listed["url"])).filter(~pl.col("url").str.contains(NOTHING))
    locations, is_bad = _locations(listed["url"])
    usable_by_row = listed.with_columns(url=locations).filter(~is_bad).group_by("row", maintain_order=True).agg("url")
    xml_by_row = pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if usable_by_row.height:
        xml_by_row.scatter(usable_by_row["row"], _START + usable_by_row["url"].list.join(_END + _START) + _END)
    problem = (
        pl.when(is_unreadable)
        .then(pl.lit(BAD_LIST))
        .when(pl.int_range(len(column), dtype=pl.UInt32).is_in(listed["row"].filter(is_bad).implode()))
        .then(pl.lit(BAD_URL))
        .when(lists.list.len() > limits.IMAGES_PER_PAGE)
        .then(pl.lit(TOO_MANY))
    )
    return xml_by_row, pl.select(problem).to_series()


def _locations(given: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Gives two columns: each URL as it is written in XML, and whether it is of no use."""
    # An origin is null for a path, and empty where it is not valid.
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
    """Resolves `.` and `..` in an encoded path as a browser does: `/a/../1.jpg?v=2` becomes `/1.jpg?v=2`."""
    path, mark, query = reference.partition("?")
    # The leading "/." keeps a path that starts with two slashes from being read as a host.
    resolved = urljoin("https://host", "/." + re.sub("%2[eE]", ".", path))
    return resolved.removeprefix("https://host") + mark + query
