"""This module handles rows whose paths hold their culture's prefix already, such as /de/kontakt.

With `prefixed: true` the prefix is taken off, and put back when the URL is made. Without that key such a row is
rejected, since its URL would be /de/de/kontakt.
"""

from collections.abc import Mapping

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.protocol import urls
from sitemap_pipeline.protocol.cultures import Culture, written_prefix
from sitemap_pipeline.sources.page_columns import SAME_ORIGIN
from sitemap_pipeline.sources.tally import REJECTED

HOLDS_PREFIX = f"{REJECTED}its path starts with its prefix already; give the source prefixed: true, or prefixed: false"


class Prefixes:
    """This knows the prefixes of all of a site's cultures. Its methods read the `origin` and `path` of some pages."""

    def __init__(self, site: Site, cultures: Mapping[str, Culture]) -> None:
        self._base_path = urls.encode(site.base_path)
        self._written = {name: written_prefix(site, name) for name in site.cultures}
        self._origins = {name: culture.origin for name, culture in cultures.items()}
        # On a subdomain, a culture's URLs lack the prefix that the site file gives it.
        self._in_use = self._written | {
            name: culture.prefix.removeprefix(self._base_path) for name, culture in cultures.items()
        }

    def holds_any(self, pages: pl.DataFrame) -> pl.Series:
        """Tell which paths start with `base_path` or with any culture's prefix."""
        return _starts_with_any(pages, [self._base_path, *self._in_use.values()])

    def holds_own(self, pages: pl.DataFrame, culture: str | None) -> pl.Series:
        """Tell which paths would have `base_path` or this culture's prefix twice in their URL."""
        return _starts_with_any(pages, [self._base_path, self._in_use.get(culture or "", "")])

    def owners(self, pages: pl.DataFrame) -> pl.Series:
        """Give each path the culture with the longest prefix that it starts with, or else the first culture.

        For an absolute URL, only the cultures on its host count, and there may be none.
        """
        pages = pages.select("origin", _without(pl.col("path"), pl.lit(self._base_path)))
        is_path = pl.col("origin").is_null()
        matches = [(name, prefix, is_path) for name, prefix in self._written.items()]
        if pages["origin"].count():
            for name, origin in self._origins.items():
                is_on_host = pl.col("origin").is_in([origin, urls.without_scheme(origin)])
                matches.append((name, self._in_use[name], is_on_host))
        choices = [
            pl.when(applies & _starts_with(pl.col("path"), pl.lit(prefix))).then(pl.lit(name))
            for name, prefix, applies in sorted(matches, key=lambda match: len(match[1]), reverse=True)
        ]
        return pages.select(pl.coalesce(*choices, pl.when(is_path).then(pl.lit(next(iter(self._written)))))).to_series()

    def taken_off(self, pages: pl.DataFrame, cultures: pl.Series) -> pl.DataFrame:
        """Take each page's prefix off its path. `cultures` holds the culture of each.

        A path that would not come back as it was written is kept whole, and marked so that it gets no prefix. For
        German pages with the prefix /de:

            written       path        origin
            /de/kontakt   /kontakt    null
            /de           /de         SAME_ORIGIN
            /impressum    /impressum  SAME_ORIGIN
        """
        written, in_use = (pl.lit(_by_culture(cultures, prefixes)) for prefixes in (self._written, self._in_use))
        path = _without(pl.col("path"), pl.lit(self._base_path))
        rest, holds_prefix = path.str.strip_prefix(written), _starts_with(path, written)
        is_below = holds_prefix & rest.str.starts_with("/")
        whole = pl.when(holds_prefix).then(self._base_path + in_use + rest).otherwise(self._base_path + path)
        whole = pl.when(whole.str.starts_with("/")).then(whole).otherwise("/" + whole)
        is_absolute = pl.col("origin").is_not_null()
        return pages.with_columns(
            origin=pl.when(is_absolute | is_below).then("origin").otherwise(pl.lit(SAME_ORIGIN)),
            path=pl.when(is_absolute).then("path").when(is_below).then(rest).otherwise(whole),
        )

    def paths_for_rules(self, pages: pl.DataFrame, cultures: pl.Series) -> pl.Series:
        """Return the paths as `include`, `exclude` and `overrides` see them. An absolute URL's loses its prefix."""
        if not pages["origin"].count():
            return pages["path"]
        path = pl.col("path")
        for prefix in (pl.lit(self._base_path), pl.lit(_by_culture(cultures, self._in_use))):
            path = pl.when(path.str.starts_with(prefix + "/")).then(path.str.strip_prefix(prefix)).otherwise(path)
        return pages.select(pl.when(pl.col("origin").is_null()).then("path").otherwise(path)).to_series()


def _by_culture(cultures: pl.Series, prefixes: Mapping[str, str]) -> pl.Series:
    """Return the prefix of each of these cultures. A null has an empty one."""
    return cultures.replace_strict(prefixes, default="", return_dtype=pl.String)


def _starts_with(path: pl.Expr, prefix: pl.Expr) -> pl.Expr:
    """Tell whether the prefix is whole segments at the start of the path: `/de` starts `/de?a`, but not `/design`."""
    return path.str.starts_with(prefix) & path.str.strip_prefix(prefix).str.contains(r"^(?:[/?]|$)")


def _without(path: pl.Expr, prefix: pl.Expr) -> pl.Expr:
    return pl.when(_starts_with(path, prefix)).then(path.str.strip_prefix(prefix)).otherwise(path)


def _starts_with_any(pages: pl.DataFrame, prefixes: list[str]) -> pl.Series:
    """Tell which paths start with one of these prefixes. An absolute URL never does.

    Letter case is ignored, since `/de-de` and `/de-DE` are the same mistake.
    """
    choices = "|".join(pl.escape_regex(prefix) for prefix in prefixes if prefix)
    if not choices:
        return pl.repeat(False, pages.height, eager=True)
    found = pages["path"].str.contains(f"(?i-u)^(?:{choices})(?:[/?]|$)")
    return (found & pages["origin"].is_null()).fill_null(False)
