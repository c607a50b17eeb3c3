"""This module reads a page's optional values: its dates, frequency, priority, media and article.

A bad value is left out and the page stays. What was wrong goes into columns of its own, such as `bad:lastmod`.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import polars as pl

from sitemap_pipeline.config.source import Source
from sitemap_pipeline.protocol import url_columns, urls, xml
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.protocol.dates import TOO_LATE, DateReader
from sitemap_pipeline.sources import remarks, values
from sitemap_pipeline.sources.frames import as_text, present
from sitemap_pipeline.sources.images import images
from sitemap_pipeline.sources.page_columns import AHEAD, BAD, BAD_VALUE, cultures_with, in_culture, null_texts
from sitemap_pipeline.sources.path_rules import PathRules
from sitemap_pipeline.sources.videos import OwnUrls, VideoReader

Columns = dict[str, pl.Series]

_SHOWN_CHARACTERS = 120
_LONGEST_NEWS_TEXT = 2048
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


class ValueReader:
    """This reads the optional values of one source's rows. Each method gives the page columns that it finds, by
    name.
    """

    def __init__(self, source: Source, cultures: Mapping[str, Culture], *, now: datetime) -> None:
        self._source, self._now = source, now
        self._dates = DateReader(source.timezone, source.date_format)
        self._videos = VideoReader(self._dates)
        self._media_base = _media_base(source.media_base) if source.media_base else None
        # A video must not have its page's own URL. These are all the texts that can stand before that page's path.
        self._page_starts = {
            start + prefix
            for culture in cultures.values()
            for start in (xml.OWN_ORIGIN, culture.origin, xml.OWN_SCHEME + urls.without_scheme(culture.origin))
            for prefix in ("", culture.prefix)
        }

    def columns(self, rows: pl.DataFrame, pages: pl.DataFrame, rules: PathRules) -> Columns:
        """Return all value columns for a batch. `pages` holds the addresses that were made of the same rows."""
        found = self._choice(rows, rules, "changefreq", values.changefreq, "is not a known frequency")
        found |= self._choice(rows, rules, "priority", values.priority, "is not a number from 0.0 to 1.0")
        found |= self._date(rows, "lastmod") | self._media(rows, pages)
        if "news_title" in rows.columns:
            article = self._article(rows)
            if AHEAD in found and AHEAD in article:
                article[AHEAD] = pl.select(pl.min_horizontal(found[AHEAD], article[AHEAD])).to_series()
            found |= article
        if remarks.REMARK in rows.columns:
            shown = rows[remarks.REMARK_VALUE] if remarks.REMARK_VALUE in rows.columns else null_texts(rows)
            found |= _reported("remark", rows[remarks.REMARK], shown)
        return found

    def _choice(
        self, rows: pl.DataFrame, rules: PathRules, name: str, read: Callable[[str], str | None], problem: str
    ) -> Columns:
        """Read `changefreq` or `priority`. An override wins over the row's value, which wins over the source's."""
        found, report = null_texts(rows), {}
        if name in rows.columns:
            text = present(rows[name])
            found = url_columns.by_distinct(text, read)
            report = _reported(name, _where(text.is_not_null() & found.is_null(), f"{name} {problem}"), text)
        if (fallback := getattr(self._source, name)) is not None:
            found = found.fill_null(read(str(fallback)))
        return {name: rules.overridden(name, found, read)} | report

    def _date(self, rows: pl.DataFrame, name: str) -> Columns:
        """Read a column of dates. One that lies in the future is left out, and kept in the column AHEAD."""
        if name not in rows.columns:
            return {name: null_texts(rows)}
        given = as_text(rows[name]) if rows[name].dtype.is_nested() else rows[name]
        dates, problems = self._dates.column(given, now=self._now)
        if not problems.count():
            return {name: dates}
        found = {name: dates} | _reported(name, f"{name} " + problems, given)
        if (is_ahead := problems.eq_missing(TOO_LATE)).any():
            later, _ = self._dates.column(given.filter(is_ahead), now=_END_OF_TIME)
            found[AHEAD] = null_texts(rows).scatter(is_ahead.arg_true(), later)
        return found

    def _media(self, rows: pl.DataFrame, pages: pl.DataFrame) -> Columns:
        """Write each row's images and videos as XML, in one column."""
        media = null_texts(rows)
        report: Columns = {}
        if "images" in rows.columns:
            media, problems = images(rows["images"])
            report |= _reported("images", problems, rows["images"])
        if "videos" in rows.columns and (text := present(rows["videos"])).count():
            videos, problems = self._read_videos(text, pages)
            report |= _reported("videos", problems, text)
            media = (media + videos).fill_null(media).fill_null(videos)
        if self._media_base:
            media = media.str.replace_all(f"loc>{xml.OWN_ORIGIN}/", f"loc>{self._media_base}", literal=True)
        return {"media": media} | report

    def _read_videos(self, text: pl.Series, pages: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Return each row's videos as XML, and what was wrong with them."""
        paths = pl.concat_list("path", *(in_culture("path", culture) for culture in cultures_with("path", pages)))
        given = pages.select(paths=paths, text=text).with_row_index().drop_nulls("text")
        read = [
            self._videos.page(json, OwnUrls(own_paths, self._page_starts, self._media_base))
            for _, own_paths, json in given.iter_rows()
        ]
        videos, problems = (
            null_texts(pages).scatter(given["index"], pl.Series(column, dtype=pl.String))
            for column in zip(*read, strict=True)
        )
        return videos, problems

    def _article(self, rows: pl.DataFrame) -> Columns:
        """Read the three news columns. A row keeps them only if it has all three."""
        found = self._date(rows, "news_date")
        title = _clean(rows["news_title"])
        name = _clean(rows["news_name"]) if "news_name" in rows.columns else null_texts(rows)
        if self._source.news:
            name = name.fill_null(xml.clean(self._source.news.name))
        is_whole = title.is_not_null() & found["news_date"].is_not_null() & name.is_not_null()
        problems = _where(title.is_not_null() & ~is_whole, "an article has no valid news_date or publication")
        for column_name, column in {"news_title": title, "news_date": found["news_date"], "news_name": name}.items():
            found[column_name] = column.zip_with(is_whole, null_texts(rows))
        return found | _reported("news_title", problems, title)


def _reported(name: str, problems: pl.Series, given: pl.Series) -> Columns:
    """Make the columns that say what was wrong with some of these values. There are none if nothing was."""
    if not problems.count():
        return {}
    is_bad = problems.is_not_null()
    shown = as_text(given.filter(is_bad)).str.head(_SHOWN_CHARACTERS)
    return {BAD + name: problems, BAD_VALUE + name: shown.clear(len(given)).scatter(is_bad.arg_true(), shown)}


def _where(condition: pl.Series, text: str) -> pl.Series:
    return pl.select(pl.when(condition).then(pl.lit(text))).to_series()


def _media_base(written: str) -> str:
    """Return `media_base` as it stands in a page's XML, ending in a slash."""
    origin, path = urls.split(written)
    return (origin or xml.OWN_ORIGIN) + xml.escape(path.removesuffix("/")) + "/"


def _clean(column: pl.Series) -> pl.Series:
    """Put each text on one line, without the characters that XML cannot hold. An empty one becomes null."""
    text = as_text(column).str.replace_all(xml.FORBIDDEN, "").str.replace_all(r"\s+", " ")
    return present(text.str.head(_LONGEST_NEWS_TEXT))
