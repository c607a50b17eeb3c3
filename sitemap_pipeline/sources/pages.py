"""This module turns a batch of a source's rows into a batch of pages.

Work that is the same for all cultures is done here, once. A page has no host and no prefix yet: `chunks.windows` adds
those for each culture.
"""

from collections.abc import Mapping
from datetime import datetime

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.types import CHOOSER, fold
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import url_columns
from sitemap_pipeline.protocol.cultures import Culture, all_hreflang_codes
from sitemap_pipeline.sources import keys, remarks, values
from sitemap_pipeline.sources.addresses import AddressMaker
from sitemap_pipeline.sources.csv_header import URL_COLUMNS
from sitemap_pipeline.sources.frames import as_text, column_name, present
from sitemap_pipeline.sources.page_columns import leave_out, null_texts
from sitemap_pipeline.sources.page_values import ValueReader
from sitemap_pipeline.sources.path_rules import PathRules
from sitemap_pipeline.sources.prefixes import Prefixes
from sitemap_pipeline.sources.readers import has_own_keys
from sitemap_pipeline.sources.tally import REJECTED, UNKNOWN_CULTURE

OTHER_CULTURE = "its culture is not one of the site's"
BAD_FLAG = f"{REJECTED}hidden or hide_children is not true or false"


class Normaliser:
    """Call this with a batch of rows to get exactly one page for each, in the same order. It keeps no state.

    A row that must not be listed becomes a page too, with its reason in `left_out`. Pages have the columns key and
    path, and those of these that hold anything: culture, origin, lastmod, changefreq, priority, media, news_title,
    news_date, news_name, hide_children, left_out, and the ones in `page_columns`.
    """

    def __init__(self, site: Site, name: str, cultures: Mapping[str, Culture], *, now: datetime) -> None:
        self._site, self._name, self._source = site, name, site.sources[name]
        self._prefixes = Prefixes(site, cultures)
        self._values = ValueReader(self._source, cultures, now=now)
        self._headings = {column_name(ours): heading for ours, heading in self._source.columns.items()}
        self._spellings = {fold(code): culture for culture, codes in all_hreflang_codes(site).items() for code in codes}
        self._spellings |= {fold(culture): culture for culture in [*site.cultures, CHOOSER]}

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = self.named(rows)
        self._demand_publication_name(rows)
        pages = self._addresses(rows)
        pages = pages.with_columns(key=keys.sortable(self._key_columns(rows), fallback=_whole_address(pages)))
        pages = leave_out(pages, pages["culture"] == UNKNOWN_CULTURE, OTHER_CULTURE, wins=True)
        if remarks.LEFT_OUT in rows.columns:
            pages = pages.with_columns(left_out=rows[remarks.LEFT_OUT].cast(pl.String).fill_null(pages["left_out"]))
        rules = PathRules(self._source, self._prefixes, pages)
        pages = _with_visibility(rows, pages, rules)
        pages = pages.with_columns(**self._values.columns(rows, pages, rules))
        return pages.select(column.name for column in pages if column.count() or column.name in ("key", "path"))

    def row_keys(self, rows: pl.DataFrame) -> pl.Series:
        """Return the `key` that each row's page would get. Paths are made only if a key is missing."""
        rows = self.named(rows)
        columns = self._key_columns(rows)
        found = keys.sortable(columns, fallback=null_texts(rows))
        if (found == "").any():
            found = keys.sortable(columns, fallback=_whole_address(self._addresses(rows)))
        return found.alias("key")

    def named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Copy each column that the source's `columns` names to our name for it, such as `Address` to `path`."""
        for ours, heading in self._headings.items():
            if column_name(heading) not in rows.columns:
                raise self._lacks(rows, "columns", f'takes {ours} from "{heading}"', heading)
        return rows.with_columns(rows[column_name(heading)].alias(ours) for ours, heading in self._headings.items())

    def _addresses(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Start the pages, with each row's culture and address."""
        maker = AddressMaker(self._site, self._source, self._prefixes, url_column=self._url_column(rows))
        for name in maker.columns:
            if name not in rows.columns:
                uses = f"uses {{{name}}}" if self._source.path else "has no path and no column named path, url or loc"
                raise self._lacks(rows, "path", uses, name)
        cultures = null_texts(rows)
        if "culture" in rows.columns:
            cultures = url_columns.by_distinct(as_text(rows["culture"]), self._culture_spelled)
        return maker.addresses(rows, cultures)

    def _url_column(self, rows: pl.DataFrame) -> str:
        """Name the column that holds the paths of a source without a template. One that `columns` names comes first."""
        for name in [*self._headings, *URL_COLUMNS]:
            if name in URL_COLUMNS and name in rows.columns:
                return name
        return "path"

    def _culture_spelled(self, text: str) -> str | None:
        """Return the site's name for the culture that a row names. An empty text names none."""
        return self._spellings.get(fold(text), UNKNOWN_CULTURE) if text.strip() else None

    def _key_columns(self, rows: pl.DataFrame) -> list[pl.Series]:
        """Return the columns that make the key. There are none where the path is the key."""
        names = [column_name(name) for name in self._source.key]
        if not names and (has_own_keys(self._source) or "key" in self._headings):
            names = ["key"]
        for name in names:
            if name not in rows.columns:
                raise self._lacks(rows, "key", f"has the key {name}", name)
        return [rows[name] for name in names]

    def _lacks(self, rows: pl.DataFrame, setting: str, uses: str, missing: str) -> ConfigError:
        """Make the error for a column that the rows lack. `setting` is the site file's key that `uses` it."""
        given = ", ".join(name for name in rows.columns if name not in remarks.COLUMNS)
        has, verb = ("query returns", "Select") if self._source.is_sql else ("rows have", "Add")
        otherwise = "change columns" if setting == "columns" else f"change the {setting}"
        if setting == "path" and not self._source.path:
            otherwise = "say which one it is with columns: {path: Its Name}"
        return ConfigError(
            f'{self._site.where("sources", self._name, setting)}: source "{self._name}" {uses}, '
            f"but its {has} {given}.\n{verb} a column named {missing}, or {otherwise}."
        )

    def _demand_publication_name(self, rows: pl.DataFrame) -> None:
        if "news_title" in rows.columns and self._source.news is None and "news_name" not in rows.columns:
            raise ConfigError(
                f'{self._site.where("sources", self._name)}: source "{self._name}" has a news_title column, '
                "but no publication name. Add news: {name: Your Publication}."
            )


def _whole_address(pages: pl.DataFrame) -> pl.Series:
    """Return each page's path, with its origin if it has one. That is the key of a row that has no other."""
    return pages["origin"].fill_null("") + pages["path"] if pages["origin"].count() else pages["path"]


def _with_visibility(rows: pl.DataFrame, pages: pl.DataFrame, rules: PathRules) -> pl.DataFrame:
    """Add `hide_children`, and leave out the pages that their flags or the source's rules do not want."""
    flags = {"hide_children": null_texts(rows), "hidden": null_texts(rows)}
    for name in flags:
        if name in rows.columns:
            text = present(rows[name])
            flags[name] = url_columns.by_distinct(text, values.flag)
            # A page that might be private stays out.
            pages = leave_out(pages, text.is_not_null() & flags[name].is_null(), BAD_FLAG)
    hide_children = rules.overridden("hide_children", flags["hide_children"], values.flag) == "yes"
    return rules.leave_out_unwanted(pages.with_columns(hide_children=hide_children), flags["hidden"])
