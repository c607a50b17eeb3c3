"""A batch of rows to a batch of normalised pages. Work that is the same for all cultures is done here, once."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.types import fold
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import robots, url_columns, urls, xml
from sitemap_pipeline.protocol.cultures import Culture, hreflang_codes
from sitemap_pipeline.protocol.dates import DateReader
from sitemap_pipeline.publication.work import REJECTED, UNKNOWN_CULTURE, Tally
from sitemap_pipeline.sources import keys, values
from sitemap_pipeline.sources.frames import as_text, column_name, present
from sitemap_pipeline.sources.images import images
from sitemap_pipeline.sources.paths import Template
from sitemap_pipeline.sources.readers import has_own_keys
from sitemap_pipeline.sources.tables import URL_COLUMNS
from sitemap_pipeline.sources.tallies import count_reasons
from sitemap_pipeline.sources.videos import VideoReader

HIDDEN = "hidden"
EXCLUDED = "excluded"
NOT_INCLUDED = "not included"
OTHER_CULTURE = "its culture is not one of the site's"
BAD_FLAG = f"{REJECTED}hidden or hide_children is not true or false"


class Normaliser:
    """Gives the columns key and path, and those of the others that hold anything: culture, origin, lastmod,
    changefreq, priority, media, news_title, news_date, news_name, hide_children and left_out."""

    def __init__(self, site: Site, name: str, cultures: Mapping[str, Culture], *, now: datetime) -> None:
        self._site, self._name, self._source = site, name, site.sources[name]
        self._cultures, self._now = cultures, now
        self._dates = DateReader(self._source.timezone, self._source.date_format)
        self._videos = VideoReader(self._dates)
        self._spellings = {fold(code): culture for culture, code in hreflang_codes(site).items()}
        self._spellings |= {fold(culture): culture for culture in site.cultures}
        self.bad_values: dict[str, Tally] = defaultdict(Tally)

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        template, key_columns = self._columns(rows.columns)
        pages = template.apply(rows)
        address = pages["origin"].fill_null("") + pages["path"] if pages["origin"].count() else pages["path"]
        pages = pages.with_columns(key=keys.sortable([rows[name] for name in key_columns], fallback=address))
        if "culture" in rows.columns:
            culture = url_columns.by_distinct(
                present(rows["culture"]), lambda text: self._spellings.get(fold(text), UNKNOWN_CULTURE)
            )
            pages = leave_out(pages.with_columns(culture=culture), culture == UNKNOWN_CULTURE, OTHER_CULTURE, wins=True)
        pages = self._visibility(rows, pages)
        pages = pages.with_columns(
            changefreq=self._choice(rows, pages, "changefreq", values.changefreq, "is not a known frequency"),
            priority=self._choice(rows, pages, "priority", values.priority, "is not a number from 0.0 to 1.0"),
            lastmod=self._date(rows, pages, "lastmod"),
            media=self._media(rows, pages),
            **self._news(rows, pages),
        )
        return pages.select(c.name for c in pages if c.count() or c.name in ("key", "path"))

    def _columns(self, given: list[str]) -> tuple[Template, list[str]]:
        source = self._source
        template = Template(source.path or f"{{+{next((c for c in URL_COLUMNS if c in given), 'path')}}}")
        key = [column_name(name) for name in source.key] or ["key"] * has_own_keys(source)
        for setting, needed in (("path", template.columns), ("key", key)):
            if missing := [name for name in needed if name not in given]:
                uses = f"uses {{{missing[0]}}}" if setting == "path" else f"has the key {missing[0]}"
                if setting == "path" and not source.path:
                    uses = "has no path and no column named path, url or loc"
                raise ConfigError(
                    f'{self._site.where("sources", self._name, setting)}: source "{self._name}" {uses}, but its '
                    f"{'query returns' if source.is_sql else 'rows have'} {', '.join(given)}.\n"
                    f"{'Select' if source.is_sql else 'Add'} a column named {missing[0]}, or change the {setting}."
                )
        return template, key

    def _visibility(self, rows: pl.DataFrame, pages: pl.DataFrame) -> pl.DataFrame:
        for name in ("hide_children", "hidden"):
            flags = nothing(rows)
            if name in rows.columns:
                text = present(rows[name])
                flags = url_columns.by_distinct(text, values.flag)
                # A page that might be private stays out.
                pages = leave_out(pages, text.is_not_null() & flags.is_null(), BAD_FLAG)
            flags = self._overridden(pages, name, flags, values.flag) == "yes"
            pages = leave_out(pages, flags, HIDDEN) if name == "hidden" else pages.with_columns(hide_children=flags)
        if self._source.include or self._source.exclude:
            paths = self._without_prefix(pages)
            for patterns, reason in ((self._source.exclude, EXCLUDED), (self._source.include, NOT_INCLUDED)):
                if patterns:
                    found = url_columns.matches_any(paths, [r for each in patterns for r in robots.regexes(each)])
                    pages = leave_out(pages, found if reason == EXCLUDED else ~found, reason)
        return pages

    def _without_prefix(self, pages: pl.DataFrame) -> pl.Series:
        """An absolute URL in a culture holds that culture's prefix already."""
        if "culture" not in pages.columns or not pages["origin"].count():
            return pages["path"]
        prefixes = {name: culture.prefix for name, culture in self._cultures.items()}
        prefix = pl.col("culture").replace_strict(prefixes, default="", return_dtype=pl.String)
        has_prefix = pl.col("origin").is_not_null() & pl.col("path").str.starts_with(prefix + "/")
        return pages.select(pl.when(has_prefix).then(pl.col("path").str.strip_prefix(prefix)).otherwise("path"))[:, 0]

    def _overridden(
        self, pages: pl.DataFrame, name: str, found: pl.Series, read: Callable[[str], str | None]
    ) -> pl.Series:
        given = {path: getattr(override, name) for path, override in self._source.overrides.items()}
        by_path = {urls.encode(path): read(str(value)) for path, value in given.items() if value is not None}
        if not by_path:
            return found
        # `/b` and `/b/` are one page to whoever writes an override, unless both are written.
        by_path = {p.removesuffix("/") if p.endswith("/") else f"{p}/": v for p, v in by_path.items()} | by_path
        return (
            self._without_prefix(pages).replace_strict(by_path, default=None, return_dtype=pl.String).fill_null(found)
        )

    def _choice(
        self, rows: pl.DataFrame, pages: pl.DataFrame, name: str, read: Callable[[str], str | None], problem: str
    ) -> pl.Series:
        found = nothing(rows)
        if name in rows.columns:
            text = present(rows[name])
            found = url_columns.by_distinct(text, read)
            bad = text.is_not_null() & found.is_null()
            self._report(pages, pl.select(pl.when(bad).then(pl.lit(f"{name} {problem}"))).to_series(), text)
        if (fallback := getattr(self._source, name)) is not None:
            found = found.fill_null(read(str(fallback)))
        return self._overridden(pages, name, found, read)

    def _date(self, rows: pl.DataFrame, pages: pl.DataFrame, name: str) -> pl.Series:
        if name not in rows.columns:
            return nothing(rows)
        given = as_text(rows[name]) if rows[name].dtype.is_nested() else rows[name]
        found, problems = self._dates.column(given, now=self._now)
        if problems.count():
            self._report(pages, f"{name} " + problems, given)
        return found

    def _media(self, rows: pl.DataFrame, pages: pl.DataFrame) -> pl.Series:
        media = nothing(rows)
        if "images" in rows.columns:
            media, problems = images(rows["images"])
            self._report(pages, problems, rows["images"])
        if "videos" in rows.columns and (text := present(rows["videos"])).count():
            given = pages.select("origin", "path", text=text).with_row_index().drop_nulls("text")
            read = [
                self._videos.page(json, self._own_urls(origin, path)) for _, origin, path, json in given.iter_rows()
            ]
            videos, problems = (
                nothing(rows).scatter(given["index"], pl.Series(column, dtype=pl.String))
                for column in zip(*read, strict=True)
            )
            self._report(pages, problems, text)
            media = (media + videos).fill_null(media).fill_null(videos)
        return media

    def _own_urls(self, origin: str | None, path: str | None) -> set[str]:
        """Every way in which a video's location could name this page."""
        return {
            f"{start}{'' if origin else culture.prefix}{path}"
            for culture in self._cultures.values()
            for start in (xml.OWN_ORIGIN, culture.origin, xml.OWN_SCHEME + culture.origin.partition(":")[2])
        }

    def _news(self, rows: pl.DataFrame, pages: pl.DataFrame) -> dict[str, pl.Series]:
        if "news_title" not in rows.columns:
            return {}
        if self._source.news is None and "news_name" not in rows.columns:
            raise ConfigError(
                f'{self._site.where("sources", self._name)}: source "{self._name}" has a news_title column, '
                "but no publication name. Add news: {name: Your Publication}."
            )
        title, date = _clean(rows["news_title"]), self._date(rows, pages, "news_date")
        name = _clean(rows["news_name"]) if "news_name" in rows.columns else nothing(rows)
        name = name.fill_null(xml.clean(self._source.news.name)) if self._source.news else name
        whole = title.is_not_null() & date.is_not_null() & name.is_not_null()
        problem = pl.when(title.is_not_null() & ~whole).then(pl.lit("an article has no valid news_date or publication"))
        self._report(pages, pl.select(problem).to_series(), title)
        columns = {"news_title": title, "news_date": date, "news_name": name}
        return {key: column.zip_with(whole, nothing(rows)) for key, column in columns.items()}

    def _report(self, pages: pl.DataFrame, problems: pl.Series, given: pl.Series) -> None:
        if problems.count():
            bad = pages.with_columns(reason=problems, value=given).filter(pl.col("left_out").is_null())
            for culture, (counts, examples) in count_reasons(bad.drop_nulls("reason")).items():
                self.bad_values[culture] += Tally(bad_values=counts, examples=examples)


def nothing(rows: pl.DataFrame) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(rows.height)


def leave_out(pages: pl.DataFrame, which: pl.Series, reason: str, *, wins: bool = False) -> pl.DataFrame:
    """Give a reason to these rows. One that they have already stays, unless this one wins."""
    if not which.any():
        return pages
    old = pl.col("left_out") if "left_out" in pages.columns else pl.lit(None, pl.String)
    new = pl.when(which).then(pl.lit(reason))
    return pages.with_columns(left_out=pl.coalesce(new, old) if wins else pl.coalesce(old, new))


def _clean(column: pl.Series) -> pl.Series:
    text = as_text(column).str.replace_all(xml.FORBIDDEN, "").str.replace_all(r"\s+", " ")
    return present(text.str.head(2048))
