"""Reads the text of an `images` column as a list of URLs: JSON, one URL, or several with separators between them.

A comma may also be part of a URL, so text is split only where one URL surely ends. Unclear text is refused:

    ["/1.jpg", {"url": "/2.jpg"}]   two URLs
    /1.jpg, /2.jpg                  two URLs
    /w_300,h_200/1.jpg              one URL
    /image/1,/image/2               unreadable
"""

import json
import re
from typing import Any

import polars as pl

from sitemap_pipeline.protocol import url_columns, xml

# The JSON that Polars can decode as it stands: a flat list of texts and nulls, without escaped surrogates.
_JSON_TEXT = r'(?:null|"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:[0-9a-cA-CefEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})*")'
_JSON_LIST_OF_TEXTS = rf"^\[ *(?:{_JSON_TEXT}(?: *, *{_JSON_TEXT})*)? *\]$"

_EXTENSION = r"\.(?:jpe?g|png|gif|webp|avif|svg|bmp|tiff?|heic)"
_GAP = r"[,;|\s]"
# A quick test, which spares most values the slow splitting in Python.
_MAY_BE_SEVERAL = rf"(?i)[\r\n\t]|{_GAP}(?:https?:)?/|{_EXTENSION}(?:\?\S*)?{_GAP}"
# Where one URL surely ends: at a line break, before another absolute URL, or between an image's name and a path.
_BEFORE_URL = re.compile(rf"(?i){_GAP}*(?:[\r\n\t]{_GAP}*|{_GAP}(?=(?:https?:)?//))")
_BEFORE_PATH = re.compile(rf"(?i)({_EXTENSION}(?:\?[^,;|\s]*)?)(?:{_GAP}+null)*{_GAP}+(?=/|$)")
# What may be one URL or two: two images' names, or a separator before a path.
# The exception is a URL of the IIIF image standard, such as `/full/300,/0/default.jpg`, where `300,` is a size.
_UNCLEAR = re.compile(rf"(?i){_EXTENSION}(?:\?[^,;|\s]*)?{_GAP}.*{_EXTENSION}(?:\?|$)|{_GAP}/(?!!?[0-9]+/[a-z]+\.)")
# In `/resize?from=https://a,https://b` the second URL may belong to the query.
_URL_IN_QUERY = re.compile(r"(?i)\?.*https?://")
_LONGEST_PLAIN_LIST = 1 << 18


def as_lists(text: pl.Series) -> pl.Series:
    """Gives each value's URLs as a list, or null where it cannot be read.

    `text` must be trimmed, with null for a blank value. A null stays null, so the caller finds the unreadable values by
    comparing the two columns. The URLs themselves are not checked here.

    Every value that is not a single URL is first rewritten as a JSON list of texts, and Polars decodes those at once.
    """
    is_json = text.str.contains(r'^[\[{"]').fill_null(False)
    is_several = ~is_json & text.str.contains(_MAY_BE_SEVERAL).fill_null(False)
    as_json = pl.select(pl.when(is_json | is_several).then(text)).to_series()
    is_odd_json = is_json & ~as_json.str.contains(_JSON_LIST_OF_TEXTS)
    as_json = url_columns.where_flagged(as_json, is_odd_json, lambda some: url_columns.by_distinct(some, _from_json))
    as_json = url_columns.where_flagged(
        as_json, is_several, lambda some: url_columns.by_distinct(some, _from_plain_text)
    )
    single = pl.when(text.is_not_null() & ~is_json & ~is_several).then(pl.concat_list(pl.lit(text)))
    return pl.select(single.otherwise(as_json.str.json_decode(pl.List(pl.String)))).to_series()


def _from_json(text: str) -> str | None:
    """Rewrites any JSON that names images as a JSON list of texts, or gives None."""
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        return None
    items = given if isinstance(given, list) else [given]
    items = [_url_of(item) for item in items if item]
    if not all(isinstance(item, str) for item in items):
        return None
    return json.dumps([xml.clean(item) for item in items], ensure_ascii=False)


def _url_of(item: Any) -> Any:
    """Gives the `loc` or `url` of a JSON object that has one, and any other item unchanged."""
    if isinstance(item, dict):
        return item.get("loc") or item.get("url") or item
    return item


def _from_plain_text(text: str) -> str | None:
    """Rewrites URLs with separators between them as a JSON list of texts, or gives None if the split is unclear."""
    if len(text) > _LONGEST_PLAIN_LIST:
        return None
    pieces = _BEFORE_URL.split(text)
    if any(_URL_IN_QUERY.search(piece) for piece in pieces[:-1]):
        return None
    urls = [url for piece in pieces for url in _BEFORE_PATH.sub("\\1\n", piece).split("\n") if url]
    if any(map(_UNCLEAR.search, urls)):
        return None
    return json.dumps([xml.clean(url) for url in urls], ensure_ascii=False)
