"""A page's images, as XML that still lacks the origin of relative URLs."""

import json

import polars as pl

from sitemap_pipeline.protocol import limits, url_columns, urls, xml
from sitemap_pipeline.protocol.url_columns import where_flagged
from sitemap_pipeline.sources.frames import present

BAD_LIST = "images is not one URL or a JSON list of URLs"
BAD_URL = "images has a value that is not an http(s) URL or a path"
TOO_MANY = f"images has over {limits.IMAGES_PER_PAGE:,} URLs"

_START, _END = "<image:image><image:loc>", "</image:loc></image:image>"
_TEXT = r'(?:null|"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:[0-9a-cA-CefEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})*")'
_PLAIN_LIST = rf"^\[ *(?:{_TEXT}(?: *, *{_TEXT})*)? *\]$"


def images(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The XML for each row, and what was wrong with it."""
    if column.dtype == pl.List(pl.String):
        lists, unreadable = column, pl.repeat(False, len(column), eager=True)
    else:
        text = present(column)
        lists = _lists(text)
        unreadable = text.is_not_null() & lists.is_null()
    found = pl.DataFrame({"url": lists.list.head(limits.IMAGES_PER_PAGE)}).with_row_index("row").explode("url")
    found = found.with_columns(url=present(found["url"])).drop_nulls()
    origins, paths = url_columns.split(found["url"])
    origin = pl.lit(origins)
    start = (
        pl.when(origin.is_null())
        .then(pl.lit(xml.OWN_ORIGIN))
        .when(origin.str.starts_with("//"))
        .then(xml.OWN_SCHEME + origin)
        .otherwise(origin)
    )
    bad = origins.eq_missing("") | (paths.str.len_bytes() > limits.LONGEST_URL)
    bad |= origins.is_null() & found["url"].str.contains(urls.NOT_A_PAGE)
    found = found.select("row", url=start + url_columns.escape(paths), bad=bad)
    joined = found.filter(~bad).group_by("row", maintain_order=True).agg("url")
    written = pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if joined.height:
        written.scatter(joined["row"], _START + joined["url"].list.join(_END + _START) + _END)
    problem = (
        pl.when(unreadable)
        .then(pl.lit(BAD_LIST))
        .when(pl.int_range(len(column), dtype=pl.UInt32).is_in(found.filter(bad)["row"].implode()))
        .then(pl.lit(BAD_URL))
        .when(lists.list.len() > limits.IMAGES_PER_PAGE)
        .then(pl.lit(TOO_MANY))
    )
    return written, pl.select(problem).to_series()


def _lists(text: pl.Series) -> pl.Series:
    structured = text.str.contains(r'^[\[{"]|^null$').fill_null(False)
    as_json = pl.select(pl.when(structured).then(text)).to_series()
    odd = structured & ~as_json.str.contains(_PLAIN_LIST)
    decoded = where_flagged(as_json, odd, lambda some: url_columns.by_distinct(some, _plain_list))
    single = pl.when(text.is_not_null() & ~structured).then(pl.concat_list(pl.lit(text)))
    return pl.select(single.otherwise(decoded.str.json_decode(pl.List(pl.String)))).to_series()


def _plain_list(text: str) -> str | None:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        return None
    items = given if isinstance(given, list) else [given]
    items = [item.get("loc") or item.get("url") or item if isinstance(item, dict) else item for item in items]
    if not all(item is None or isinstance(item, str) for item in items):
        return None
    return json.dumps([xml.clean(item) for item in items if item], ensure_ascii=False)
