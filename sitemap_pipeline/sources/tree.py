"""`hide_children`: which pages lie below another. `/b` has `/b/x` below it, but not `/bb`."""

import polars as pl

from sitemap_pipeline.protocol import urls
from sitemap_pipeline.publication.work import EVERY_CULTURE

BELOW_HIDDEN = "below a page with hide_children"


class HiddenBranches:
    def __init__(self, overrides: list[str]) -> None:
        self._found = [pl.DataFrame({"path": list(map(urls.encode, overrides))}, schema={"path": pl.String})]
        self._roots: pl.Series | None = None

    def collect(self, pages: pl.DataFrame) -> pl.DataFrame:
        if "hide_children" not in pages.columns:
            return pages
        self._found.append(pages.filter("hide_children").select(c for c in ("culture", "path") if c in pages.columns))
        return pages

    def covers(self, pages: pl.DataFrame) -> pl.Series:
        """Call this once all pages are collected, since a parent may come after its children."""
        if self._roots is None:
            found = pl.concat(self._found, how="diagonal")
            self._roots = (_culture(found) + ":" + found["path"].str.strip_suffix("/")).drop_nulls().unique()
        below = pl.repeat(False, pages.height, eager=True)
        if not len(self._roots):
            return below
        roots = self._roots.implode()
        path = pages["path"].str.splitn("?", 2).struct[0].str.strip_suffix("/")
        segments, depth = path.str.split("/"), path.str.count_matches("/", literal=True)
        for level in self._roots.str.count_matches("/", literal=True).unique():
            ancestor = ":" + segments.list.head(level + 1).list.join("/")
            found_here = ancestor.is_in(roots)
            if "culture" in pages.columns:
                found_here |= (_culture(pages) + ancestor).is_in(roots)
            below |= (found_here & (depth > level)).fill_null(False)
        return below


def _culture(pages: pl.DataFrame) -> pl.Series:
    if "culture" in pages.columns:
        return pages["culture"].fill_null(EVERY_CULTURE)
    return pl.repeat(EVERY_CULTURE, pages.height, eager=True)
