"""This module gives each row its address in every culture that it can appear in, from the source's path templates.

An address is the columns `origin`, `path` and `left_out`. With one template a row has one address. With the templates
`{default: "/products/{slug}", de: "/produkte/{slug_de}"}`, a row without a culture also gets a German *variant*:

    slug  slug_de    path            path:de          left_out:de
    pump  pumpe      /products/pump  /produkte/pumpe
    hose             /products/hose                   not translated
"""

from collections.abc import Mapping

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import DEFAULT_TEMPLATE, Source
from sitemap_pipeline.protocol import urls
from sitemap_pipeline.sources.page_columns import OTHER_CULTURES, in_culture, leave_out, null_texts
from sitemap_pipeline.sources.paths import EMPTY, Template, with_trailing_slash
from sitemap_pipeline.sources.prefixes import HOLDS_PREFIX, Prefixes

NOT_TRANSLATED = "not translated"

_ADDRESS = ("origin", "path", "left_out")


class AddressMaker:
    """This makes the addresses of one source's rows. It also applies `prefixed` and `trailing_slash`."""

    def __init__(self, site: Site, source: Source, prefixes: Prefixes, *, url_column: str) -> None:
        """A source without a `path` has its paths or URLs in `url_column`."""
        self._site, self._source, self._prefixes = site, source, prefixes
        texts = source.templates or {DEFAULT_TEMPLATE: f"{{+{url_column}}}"}
        self._templates = {site.culture_named(name) or name: Template(text) for name, text in texts.items()}
        # Where every culture has a template, the first one serves the rows of no culture, such as choosers.
        self._default = DEFAULT_TEMPLATE if DEFAULT_TEMPLATE in self._templates else next(iter(self._templates))
        self._template_of = {
            culture: next((name for name in site.fallback_chain(culture) if name in self._templates), self._default)
            for culture in site.cultures
        }

    @property
    def columns(self) -> list[str]:
        """List the columns that the templates read."""
        return list(dict.fromkeys(name for template in self._templates.values() for name in template.columns))

    def addresses(self, rows: pl.DataFrame, cultures: pl.Series) -> pl.DataFrame:
        """Return each row's `culture`, address and variants. `cultures` is null where a row is for all cultures."""
        if len(self._templates) == 1:
            pages = self._apply(self._default, rows, cultures)
        else:
            pages = self._apply_each(rows, cultures)
        return self._refuse_shared_rows_that_hold_a_prefix(pages) if self._source.prefixed is None else pages

    def _apply(self, name: str, rows: pl.DataFrame, cultures: pl.Series) -> pl.DataFrame:
        """Return these rows' addresses by the template with this name, and their `culture`."""
        pages = self._templates[name].apply(rows).with_columns(culture=cultures)
        if name != DEFAULT_TEMPLATE:
            pages = pages.with_columns(pl.col("left_out").replace(EMPTY, NOT_TRANSLATED))
        if self._source.prefixed:
            pages = self._without_prefixes(pages, cultures)
        elif self._source.prefixed is None:
            pages = self._refuse_rows_that_hold_their_prefix(pages, cultures)
        return self._with_trailing_slash(pages)

    def _without_prefixes(self, pages: pl.DataFrame, cultures: pl.Series) -> pl.DataFrame:
        owners = cultures.fill_null(self._prefixes.owners(pages))
        if len(self._templates) == 1:
            # A path that holds a prefix is one page, of that prefix's culture.
            pages = pages.with_columns(culture=owners.zip_with(pages["left_out"].is_null(), cultures))
        return self._prefixes.taken_off(pages, owners)

    def _refuse_rows_that_hold_their_prefix(self, pages: pl.DataFrame, cultures: pl.Series) -> pl.DataFrame:
        suspects = self._prefixes.holds_any(pages)
        if suspects.any():
            for culture in cultures.filter(suspects).unique():
                holds_own = self._prefixes.holds_own(pages, culture) & cultures.eq_missing(culture)
                pages = leave_out(pages, holds_own, HOLDS_PREFIX)
        return pages

    def _with_trailing_slash(self, pages: pl.DataFrame) -> pl.DataFrame:
        """Apply the site's `trailing_slash` to every path but the root's."""
        if self._site.trailing_slash == "keep":
            return pages
        root = pl.when(pl.col("origin").is_null()).then(pl.lit("/")).otherwise(pl.lit(self._root))
        changed = with_trailing_slash(pages["path"], wanted=self._site.trailing_slash == "always")
        is_root = pl.col("path").str.splitn("?", 2).struct[0] == root
        return pages.with_columns(path=pl.when(is_root).then("path").otherwise(changed))

    @property
    def _root(self) -> str:
        """Return the top of the site. It keeps its slash, since a sitemap lists only what lies below its own folder."""
        return f"{urls.encode(self._site.base_path)}/"

    def _apply_each(self, rows: pl.DataFrame, cultures: pl.Series) -> pl.DataFrame:
        """Give each row the address by its own culture's template, and a variant for each other one that uses it."""
        chosen = cultures.replace_strict(self._template_of, default=self._default, return_dtype=pl.String)
        parts, variants = [], {}
        for name in self._templates:
            if (is_own := chosen == name).any():
                own = self._apply(name, rows.filter(is_own), cultures.filter(is_own))
                parts.append(own.with_columns(position=is_own.arg_true()))
            if name == DEFAULT_TEMPLATE:
                continue
            is_used = cultures.is_null() | cultures.is_in(self._site.fallback_chain(name)[1:]).fill_null(False)
            if is_used.any():
                used = rows.filter(is_used)
                variants[name] = _spread(self._apply(name, used, null_texts(used).fill_null(name)), is_used)
        if not parts:
            return self._apply(self._default, rows, cultures)
        pages = parts[0] if len(parts) == 1 else pl.concat(parts).sort("position")
        return _with_variants(pages.drop("position"), variants)

    def _refuse_shared_rows_that_hold_a_prefix(self, pages: pl.DataFrame) -> pl.DataFrame:
        """Leave out a row without a culture, but only in the culture whose prefix it would repeat."""
        is_shared = pages["culture"].is_null()
        if is_shared.any() and (self._prefixes.holds_any(pages) & is_shared).any():
            for culture, template in self._template_of.items():
                if template == DEFAULT_TEMPLATE:
                    holds_own = self._prefixes.holds_own(pages, culture) & is_shared
                    pages = leave_out(pages, holds_own, HOLDS_PREFIX, culture=culture)
        return pages


def _spread(found: pl.DataFrame, where: pl.Series) -> pl.DataFrame:
    """Put these rows at the places that are true, with nulls between them."""
    if where.all():
        return found
    return found.select(pl.all().gather(pl.when(where).then(where.cum_sum() - 1)))


def _with_variants(pages: pl.DataFrame, variants: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Add the variants' columns. A row whose own address fails stays for the cultures in which it has one.

    Say that a row has a German slug and no other. Its German address then stands in as its own, since its key and its
    place in a page tree follow from the path. Its reason moves to `left_out:*`, which holds for all other cultures.
    """
    for culture, variant in variants.items():
        pages = pages.with_columns(variant[name].alias(in_culture(name, culture)) for name in _ADDRESS)
        stands_in = pages["left_out"].is_not_null() & variant["path"].is_not_null() & variant["left_out"].is_null()
        if stands_in.any():
            reason = in_culture("left_out", OTHER_CULTURES)
            earlier = pages[reason] if reason in pages.columns else null_texts(pages)
            pages = pages.with_columns(
                pages["left_out"].zip_with(stands_in, earlier).alias(reason),
                *(variant[name].zip_with(stands_in, pages[name]) for name in _ADDRESS),
            )
    return pages
