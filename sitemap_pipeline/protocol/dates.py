"""Turns dates in any common spelling into W3C dates. A time is written in UTC, and a date stays a date.

    2024-03-05 11:30:00+01   2024-03-05T10:30:00Z
    5 March 2024             2024-03-05
    1709634600               2024-03-05T10:30:00Z
    05/03/2024               none, as it is AMBIGUOUS without a date_format

`DateReader.column` reads a whole column, and `DateReader.one` a single text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from dateutil import parser

from sitemap_pipeline.protocol.url_columns import by_distinct, where_flagged
from sitemap_pipeline.protocol.xml import TIME_FORMAT

# A day that exists: days 1 to 28 of any month, the longer months' last days, and 29 February of a leap year.
_DAY = (
    "(?:[12][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    "|(?:[12][0-9](?:0[48]|[2468][048]|[13579][26])|2000)-02-29)"
)
_TIME = "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"
_OFFSET = "[+-](?:0[0-9]|1[0-3]|14)"
WRITTEN = f"{_DAY}(?:T{_TIME}Z)?"
"""The regex for a date as we write it."""
W3C = rf"{_DAY}(?:T{_TIME}(?:\.[0-9]+)?(?:Z|[+-](?:(?:0[0-9]|1[0-3]):[0-5][0-9]|14:00)))?"
"""The regex for a date that anyone's sitemap may have."""

# Earlier dates are placeholders: zero, year 1, the Unix epoch.
EARLIEST = "1971"

UNREADABLE = "is not a date"
AMBIGUOUS = "could have the day or the month first; set date_format, such as %d/%m/%Y"
TOO_EARLY = f"is before {EARLIEST}"
TOO_LATE = "is over a day ahead"

_ISO_TIME = rf"^{_DAY}[T ]{_TIME}(?:\.[0-9]+)?"
_UTC_TIME_AS_WRITTEN = pl.concat_str(
    pl.col("time").str.head(10), pl.lit("T"), pl.col("time").str.slice(11, 8), pl.lit("Z")
)
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
# The directives of a date_format that read an hour, in Python or in Polars.
_HOUR_DIRECTIVE = re.compile("%[-_0]?[HIklTRXrc]")


@dataclass(frozen=True)
class DateReader:
    """Reads a source's dates, with the zone for times that have none and the format that the source names."""

    timezone: str = "UTC"
    date_format: str | None = None

    def column(self, values: pl.Series, *, now: datetime) -> tuple[pl.Series, pl.Series]:
        """Gives two columns: the W3C dates, and for each value that gave no date, why. Nulls stay null in both."""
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
        """Gives for each value its W3C date, or the text UNREADABLE or AMBIGUOUS."""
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
        # Each value goes to the first regex that it matches, and is converted with all others of that spelling.
        spellings: dict[str, Callable[[pl.Series], pl.Series]] = {
            f"{_ISO_TIME}{utc}$": lambda some: some.to_frame("time").select(_UTC_TIME_AS_WRITTEN).to_series(),
            f"^{_DAY}$": lambda some: some,
            f"{_ISO_TIME}$": lambda some: self._from_times(_iso_times(some, "")),
            f"{_ISO_TIME}{_OFFSET}(?::?[0-5][0-9])?$": lambda some: self._from_times(_iso_times(some, "%#z")),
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
        """Reads the values that follow the source's date_format, and gives null for the others."""
        assert self.date_format
        try:
            if _HOUR_DIRECTIVE.search(self.date_format):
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
        """Gives the W3C date for one text, or UNREADABLE or AMBIGUOUS. It does not check that the date is plausible."""
        text = text.strip()
        if re.fullmatch(WRITTEN, text) and not self.date_format:
            return text
        try:
            moment, has_time = self._parse(text)
            if not has_time:
                return moment.date().isoformat()
            moment = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.timezone))
            return moment.astimezone(UTC).replace(microsecond=0, tzinfo=None).isoformat() + "Z"
        except (ValueError, ArithmeticError, OSError) as error:
            return AMBIGUOUS if error.args == (AMBIGUOUS,) else UNREADABLE

    def _parse(self, text: str) -> tuple[datetime, bool]:
        """The moment, and whether the text gave a time of day."""
        if self.date_format:
            try:
                return datetime.strptime(text, self.date_format), bool(_HOUR_DIRECTIVE.search(self.date_format))
            except (ValueError, re.error):
                # Only a spelling that starts with the year cannot contradict the format.
                if not re.match(r"\d{4}", text):
                    raise ValueError(UNREADABLE) from None
        return _parse_any_spelling(text)


def _parse_any_spelling(text: str) -> tuple[datetime, bool]:
    """Gives the moment, and whether the text has a time of day. Raises ValueError where it would have to guess."""
    if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text), UTC), True
    is_small_number = re.fullmatch(r"-?\d{1,7}(\.\d*)?", text)
    if len(text) > 64 or is_small_number or text.endswith("BC"):
        raise ValueError(UNREADABLE)
    year_last = re.match(r"(?:[A-Za-z]+,? )?(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b", text)
    if year_last:
        first, separator, second, year = year_last.groups()
        could_be_swapped = int(first) != int(second) and max(int(first), int(second)) <= 12
        # No country puts the month first between dots.
        if (could_be_swapped and separator != ".") or len(year) == 2:
            raise ValueError(AMBIGUOUS)
    # dateutil reads GMT+2 as POSIX does, two hours west; people mean east.
    text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", text)
    # dateutil takes what the text leaves out from a default. So a field that differs between two defaults is missing.
    moment, with_other_default = (
        parser.parse(text, default=default, dayfirst=bool(year_last), tzinfos=_zone_seconds)
        for default in (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
    )
    if moment.date() != with_other_default.date():
        raise ValueError(UNREADABLE)
    return moment, moment.hour == with_other_default.hour


def _zone_seconds(name: str | None, offset: int | None) -> int | None:
    """Gives dateutil the offset from UTC for a text's zone. Left alone, it would know the machine's own zone too."""
    if name in _ZONE_HOURS:
        return _ZONE_HOURS[name] * 3600
    if name and offset is None:
        raise ValueError(UNREADABLE)
    return offset


def _iso_times(text: pl.Series, zone: str) -> pl.Series:
    return text.str.replace("T", " ", literal=True).str.to_datetime(f"%Y-%m-%d %H:%M:%S%.f{zone}")
