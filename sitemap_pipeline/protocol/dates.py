"""Turns dates in any common spelling into W3C dates. A time is written in UTC, and a date stays a date."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from dateutil import parser, tz

from sitemap_pipeline.protocol.url_columns import by_distinct, where_flagged
from sitemap_pipeline.protocol.xml import TIME_FORMAT

_DAY = (
    "(?:[12][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    "|(?:[12][0-9](?:0[48]|[2468][048]|[13579][26])|2000)-02-29)"
)
_TIME = "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"
_OFFSET = "[+-](?:0[0-9]|1[0-3]|14)"
WRITTEN = f"{_DAY}(?:T{_TIME}Z)?"
W3C = rf"{_DAY}(?:T{_TIME}(?:\.[0-9]+)?(?:Z|[+-](?:(?:0[0-9]|1[0-3]):[0-5][0-9]|14:00)))?"

# Earlier dates are placeholders: zero, year 1, the Unix epoch.
EARLIEST = "1971"

UNREADABLE = "is not a date"
AMBIGUOUS = "could have the day or the month first; set date_format, such as %d/%m/%Y"
TOO_EARLY = f"is before {EARLIEST}"
TOO_LATE = "is over a day ahead"

_ISO_TIME = rf"^{_DAY}[T ]{_TIME}(?:\.[0-9]+)?"
_REWRITTEN = pl.concat_str(pl.col("time").str.head(10), pl.lit("T"), pl.col("time").str.slice(11, 8), pl.lit("Z"))
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}


@dataclass(frozen=True)
class DateReader:
    """Reads a source's dates, with the zone for times that have none and the format that the source names."""

    timezone: str = "UTC"
    date_format: str | None = None

    def column(self, values: pl.Series, *, now: datetime) -> tuple[pl.Series, pl.Series]:
        """The dates, and for each value that was left out, why."""
        dates = self._dates(values).to_frame("date")
        date = pl.col("date")
        problem = (
            pl.when(date.is_in([UNREADABLE, AMBIGUOUS]))
            .then(date)
            .when(date < EARLIEST)
            .then(pl.lit(TOO_EARLY))
            .when(date > (now + timedelta(days=1)).strftime(TIME_FORMAT))
            .then(pl.lit(TOO_LATE))
        )
        problems = dates.select(problem).to_series()
        if not problems.count():
            return dates["date"], problems
        return dates.select(pl.when(problems.is_null()).then(date)).to_series(), problems

    def _dates(self, values: pl.Series) -> pl.Series:
        if isinstance(values.dtype, pl.Datetime):
            return self._from_times(values)
        if values.dtype.is_numeric():
            values = values.cast(pl.Int64, strict=False)
        text = values.cast(pl.String)
        if self.date_format:
            return self._from_text(text, self._in_own_format(text))
        return self._from_text(text, text.clear(len(text)))

    def _from_text(self, text: pl.Series, dates: pl.Series) -> pl.Series:
        """Fills the gaps in `dates` from `text`. Polars reads the usual spellings, and `one` the rest."""
        utc = "(?:Z|[+]00(?::?00)?)"
        if self.timezone == "UTC":
            utc += "?"
        spellings: dict[str, Callable[[pl.Series], pl.Series]] = {
            f"{_ISO_TIME}{utc}$": lambda some: some.to_frame("time").select(_REWRITTEN).to_series(),
            f"^{_DAY}$": lambda some: some,
            f"{_ISO_TIME}$": lambda some: self._from_times(_iso(some, "")),
            f"{_ISO_TIME}{_OFFSET}(?::?[0-5][0-9])?$": lambda some: self._from_times(_iso(some, "%#z")),
            "^[0-9]{9,10}$": lambda some: pl.from_epoch(some.cast(pl.Int64), "s").dt.strftime(TIME_FORMAT),
            "^[0-9]{12,13}$": lambda some: pl.from_epoch(some.cast(pl.Int64), "ms").dt.strftime(TIME_FORMAT),
            r"\S": lambda some: by_distinct(some, self.one),
        }
        for spelling, convert in spellings.items():
            if dates.null_count() == text.null_count():
                break
            found = text.str.contains(spelling) & dates.is_null()
            if found.sum() == len(text):
                return convert(text)
            dates = where_flagged(text, found, convert).zip_with(found.fill_null(False), dates)
        return dates

    def _in_own_format(self, text: pl.Series) -> pl.Series:
        assert self.date_format
        try:
            if re.search("%[HIT]", self.date_format):
                return self._from_times(text.str.to_datetime(self.date_format, strict=False))
            return text.str.to_date(self.date_format, strict=False).cast(pl.String)
        except pl.exceptions.PolarsError:
            # Python knows directives that Polars lacks, and `one` will try it.
            return text.clear(len(text))

    def _from_times(self, times: pl.Series) -> pl.Series:
        assert isinstance(times.dtype, pl.Datetime)
        if times.dtype.time_zone is None and self.timezone != "UTC":
            # A time that the clocks skipped is read as the hour after.
            times = self._in_zone(times).fill_null(self._in_zone(times.dt.offset_by("1h")))
        return times.dt.convert_time_zone("UTC").dt.strftime(TIME_FORMAT)

    def _in_zone(self, naive: pl.Series) -> pl.Series:
        return naive.dt.replace_time_zone(self.timezone, ambiguous="earliest", non_existent="null")

    def one(self, text: str) -> str:
        """One date, or UNREADABLE or AMBIGUOUS."""
        text = text.strip()
        if re.fullmatch(WRITTEN, text) and not self.date_format:
            return text
        try:
            moment, has_time = self._parse(text)
            if not has_time:
                return moment.date().isoformat()
            moment = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.timezone))
            return moment.astimezone(UTC).replace(microsecond=0, tzinfo=None).isoformat() + "Z"
        except (ValueError, ArithmeticError, OSError, Warning) as error:
            return AMBIGUOUS if error.args == (AMBIGUOUS,) else UNREADABLE

    def _parse(self, text: str) -> tuple[datetime, bool]:
        """The moment, and whether the text gave a time of day."""
        if self.date_format:
            try:
                return datetime.strptime(text, self.date_format), bool(re.search("%[HIX]", self.date_format))
            except (ValueError, re.error):
                # Only a spelling that starts with the year cannot contradict the format.
                if not re.match(r"\d{4}", text):
                    raise ValueError(UNREADABLE) from None
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return datetime.fromtimestamp(float(text), UTC), True
        if len(text) > 64 or re.fullmatch(r"-?\d{1,7}(\.\d*)?", text) or text.endswith("BC"):
            raise ValueError(UNREADABLE)
        if numeric := re.match(r"(?:[A-Za-z]+,? )?(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b", text):
            first, second = int(numeric[1]), int(numeric[3])
            # No country puts the month first between dots.
            if numeric[2] != "." and first != second and max(first, second) <= 12:
                raise ValueError(AMBIGUOUS)
            if len(numeric[4]) == 2:
                raise ValueError(AMBIGUOUS)
        # dateutil reads GMT+2 as POSIX does, two hours west; people mean east.
        text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", text)
        zones = {name: tz.tzoffset(name, hours * 3600) for name, hours in _ZONES.items()}
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            # What the text leaves out comes from the default, so two defaults show what it gave.
            one, other = (
                parser.parse(text, default=default, dayfirst=bool(numeric), tzinfos=zones)
                for default in (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
            )
        if one.date() != other.date():
            raise ValueError(UNREADABLE)
        return one, one.hour == other.hour


def _iso(text: pl.Series, zone: str) -> pl.Series:
    return text.str.replace("T", " ", literal=True).str.to_datetime(f"%Y-%m-%d %H:%M:%S%.f{zone}")
