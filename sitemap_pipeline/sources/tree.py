"""`hide_children`: which pages lie below another. `/b` has `/b/x` below it, but not `/bb`."""

from collections.abc import Iterable

import polars as pl

from sitemap_pipeline.protocol import urls
from sitemap_pipeline.protocol.url_columns import comparable
from sitemap_pipeline.sources.page_columns import HIDDEN_IN, in_culture, leave_out, optional
from sitemap_pipeline.sources.tally import EVERY_CULTURE

BELOW_HIDDEN = "below a page with hide_children"
HIDING_PAGES = {"key": pl.String, "culture": pl.String, "path": pl.String}


def hiding_pages(pages: pl.DataFrame) -> pl.DataFrame:
    """Pick the key, culture and path of the pages that hide what is below them."""
    if "hide_children" not in pages.columns:
        return pl.DataFrame(schema=HIDING_PAGES)
    return pages.filter("hide_children").select("key", _culture(pages), "path").drop_nulls("path")


class HiddenBranches:
    """All that a source's `hiding_pages` and its overrides hide."""

    def __init__(self, hiding: pl.DataFrame, overridden_paths: Iterable[str]) -> None:
        paths = pl.Series([urls.encode(path) for path in overridden_paths], dtype=pl.String)
        overridden = paths.to_frame("path").with_columns(culture=pl.lit(EVERY_CULTURE))
        roots = pl.concat([hiding.select("path", "culture"), overridden])
        roots = roots.with_columns(path=_as_root(roots["path"]))
        self.roots = roots.unique().sort("path", "culture")
        """The `path` and `culture` of each page that hides a branch. An empty culture stands for all."""

    def hide(self, pages: pl.DataFrame) -> pl.DataFrame:
        """Leave out the rows below a page that hides them in their own culture, or in all.

        Other rows below such a page get `hidden_in:<culture>`, since that culture may share or borrow them.
        """
        if not self.roots.height:
            return pages
        hidden = self._hidden_rows(pages)
        is_own = (pl.col("hiding_culture") == EVERY_CULTURE) | (pl.col("hiding_culture") == pl.col("culture"))
        positions = pl.int_range(pages.height, dtype=pl.UInt32, eager=True)
        left_out = hidden.filter(is_own)["position"].implode()
        others = hidden.filter(~pl.col("position").is_in(left_out)).partition_by("hiding_culture", as_dict=True)
        marks = {
            in_culture(HIDDEN_IN, culture): pl.when(positions.is_in(rows["position"].implode())).then(True)
            for (culture,), rows in others.items()
        }
        return leave_out(pages.with_columns(**marks), positions.is_in(left_out), BELOW_HIDDEN)

    def _hidden_rows(self, pages: pl.DataFrame) -> pl.DataFrame:
        """The `position` and `culture` of each row below a root, once for each root's `hiding_culture`."""
        path = _place_in_tree(pages["path"])
        rows = pages.with_columns(_culture(pages)).select("culture", segments=path.str.split("/"))
        rows, segments = rows.with_row_index("position"), pl.col("segments").list
        roots = self.roots.rename({"culture": "hiding_culture"})
        return pl.concat(
            rows.filter(segments.len() > level + 1)
            .select("position", "culture", path=segments.head(level + 1).list.join("/"))
            .join(roots, on="path")
            for level in roots["path"].str.count_matches("/", literal=True).unique()
        )


def lies_below(path: str, parents: pl.Series) -> pl.Series:
    """Tell for each parent whether this one path is below it, as `HiddenBranches` would. All paths are encoded."""
    place = _place_in_tree(pl.Series([path])).item()
    return pl.select(pl.lit(place).str.starts_with(pl.lit(_as_root(parents) + "/"))).to_series()


def _as_root(paths: pl.Series) -> pl.Series:
    """Spell the paths of hiding pages so that `/b` and `/b/` are the same root."""
    return comparable(paths).str.strip_suffix("/")


def _place_in_tree(paths: pl.Series) -> pl.Series:
    """Spell the paths of other pages like those of roots, and without their queries."""
    return comparable(paths).str.splitn("?", 2).struct[0].str.strip_suffix("/")


def _culture(pages: pl.DataFrame) -> pl.Expr:
    return optional(pages, "culture").fill_null(EVERY_CULTURE).alias("culture")
