"""`hide_children`: which pages lie below another. `/b` has `/b/x` below it, but not `/bb`."""

from collections.abc import Iterable
from string import hexdigits

import polars as pl

from sitemap_pipeline.protocol import urls
from sitemap_pipeline.protocol.url_columns import where_flagged
from sitemap_pipeline.publication.work import EVERY_CULTURE
from sitemap_pipeline.sources.page_columns import optional

BELOW_HIDDEN = "below a page with hide_children"
HIDING_PAGES = {"key": pl.String, "culture": pl.String, "path": pl.String}

_ESCAPES = {f"%{high}{low}": f"%{high}{low}".upper() for high in hexdigits for low in hexdigits}


def hiding_pages(pages: pl.DataFrame) -> pl.DataFrame:
    """Pick the key, culture and path of the pages that hide what is below them."""
    if "hide_children" not in pages.columns:
        return pl.DataFrame(schema=HIDING_PAGES)
    return pages.filter("hide_children").select("key", _culture(pages), "path").drop_nulls("path")


class HiddenBranches:
    """All that a source's `hiding_pages` and its overrides hide."""

    def __init__(self, hiding: pl.DataFrame, overridden_paths: Iterable[str]) -> None:
        overridden = pl.Series([f"{EVERY_CULTURE}:{urls.encode(path)}" for path in overridden_paths], dtype=pl.String)
        roots = pl.concat([hiding["culture"] + ":" + hiding["path"], overridden])
        self.roots = _with_upper_case_escapes(roots).str.strip_suffix("/").unique().sort()
        """Each as `<culture>:<path>`, where an empty culture stands for all."""

    def covers(self, pages: pl.DataFrame) -> pl.Series:
        below = pl.repeat(False, pages.height, eager=True)
        if not len(self.roots):
            return below
        roots, cultures = self.roots.implode(), pages.with_columns(_culture(pages))["culture"]
        path = _with_upper_case_escapes(pages["path"]).str.splitn("?", 2).struct[0].str.strip_suffix("/")
        segments, depth = path.str.split("/"), path.str.count_matches("/", literal=True)
        for level in self.roots.str.count_matches("/", literal=True).unique():
            ancestor = ":" + segments.list.head(level + 1).list.join("/")
            is_root = ancestor.is_in(roots)
            if "culture" in pages.columns:
                is_root |= (cultures + ancestor).is_in(roots)
            below |= (is_root & (depth > level)).fill_null(False)
        return below


def _with_upper_case_escapes(paths: pl.Series) -> pl.Series:
    """`%c3` and `%C3` are the same byte, and WordPress stores the first."""
    return where_flagged(paths, paths.str.contains("%", literal=True), lambda some: some.str.replace_many(_ESCAPES))


def _culture(pages: pl.DataFrame) -> pl.Expr:
    return optional(pages, "culture").fill_null(EVERY_CULTURE).alias("culture")
