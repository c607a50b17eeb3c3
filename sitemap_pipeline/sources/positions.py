"""A position is how far a read got in a cursor column. It is an instant or a number.

`HighestValue` finds it, and `encode` and `decode` keep it as text between runs. The other functions work out where the
next read starts. Reading a row twice is harmless and missing one is not, so every doubt moves a position back.
"""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl

from sitemap_pipeline.sources.databases.base import LONGEST_CLOCK_CHANGE

# Earlier times are placeholders, and leave no room to read back from.
_EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
_FURTHEST_WEST = timedelta(hours=12)

# A number may be Unix time, in seconds down to nanoseconds. It is taken for that from September 2001 on.
_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_FIRST_UNIX_SECOND = 10**9

_NUMBER = r"^-?[0-9]{1,30}(\.[0-9]+)?$"
_NO_VALUE = r"^\s*$|^0000-00-00"
_ISO = (
    r"^(?<day>[0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"(?:[T ](?<minute>[0-9]{2}:[0-9]{2})(?<second>:[0-9]{2})?(?:[.,][0-9]+)?"
    r" ?(?<zone>Z|UTC|[+-][0-9]{2}(?::?[0-9]{2})?)?)?$"
)


@dataclass(frozen=True)
class Number:
    """A Number is a position among ids or Unix times, rounded down."""

    value: int
    is_text: bool
    """Whether the digits came as text."""

    def less_lag(self, lag_seconds: float) -> int:
        """Go back by the lag: a Unix time by that many seconds, and an id by that many ids.

        With a lag of 300, the id 1000 gives 700, and 1732000000000 (milliseconds) gives 1731999700000.
        """
        possible_units = [ticks for ticks in _TICKS_PER_SECOND if self.value >= _FIRST_UNIX_SECOND * ticks]
        return self.value - math.ceil(lag_seconds * max(possible_units, default=1))


Position = datetime | Number


def encode(position: Position) -> str:
    """Write a position as `time 2024-11-19T10:00:00+00:00`, as `number 7`, or as `digits 7` if it came as text."""
    if isinstance(position, datetime):
        return f"time {position.astimezone(UTC).isoformat()}"
    return f"{'digits' if position.is_text else 'number'} {position.value}"


def decode(text: str) -> Position:
    """Read what `encode` wrote."""
    kind, _, value = text.partition(" ")
    return datetime.fromisoformat(value) if kind == "time" else Number(int(value), is_text=kind == "digits")


def less_lag(instant: datetime, lag_seconds: float) -> datetime:
    """Go back by the lag, but not past the earliest time that counts."""
    return instant - min(timedelta(seconds=lag_seconds), instant - _EARLIEST)


def earliest_local_time(instant: datetime, timezone: str) -> datetime:
    """Give the lowest time that the zone's clocks can show from this instant on, or an earlier one.

    That is the instant's own time, unless the clocks are about to go back. For 02:50, just before they go from 03:00
    back to 02:00, it is 01:50.
    """
    zone = ZoneInfo(timezone)
    soon = (instant + LONGEST_CLOCK_CHANGE).astimezone(zone).replace(tzinfo=None)
    return min(instant.astimezone(zone).replace(tzinfo=None), soon - LONGEST_CLOCK_CHANGE)


def earliest_day_anywhere(instant: datetime) -> date:
    """Give the day that it is at this instant in the zone furthest west. No later time's ISO text sorts before it."""
    return (instant.astimezone(UTC) - _FURTHEST_WEST).date()


class HighestValue:
    """This finds a column's highest value that is not in the future, whatever order and batches the values come in.

    A value in the future is passed over, since a position there would hide every change until that time. Times without
    a zone are taken to be in `timezone`.
    """

    def __init__(self, timezone: str, now: datetime) -> None:
        self._zone, self._now = ZoneInfo(timezone), now
        self._instant: datetime | None = None
        self._number: int | None = None
        self._unix_times: dict[int, int] = {}
        """For each unit, the highest number that is a past time in it."""
        self._has_digits_as_text = False
        self._has_other_values = False

    def position(self) -> Position | None:
        """Give the position so far. There is none unless the values were all times or all numbers."""
        if self._has_other_values or (self._instant is not None and self._number is not None):
            return None
        if self._number is None:
            return self._instant
        # Where some numbers are times, a higher one is a time in the future.
        return Number(min(self._unix_times.values(), default=self._number), self._has_digits_as_text)

    def see_position(self, position: Position) -> None:
        """Take one value into account, such as an earlier read's position."""
        if isinstance(position, Number):
            self._has_digits_as_text |= position.is_text
            self._see_numbers(pl.Series([position.value], dtype=pl.Int128))
        elif _EARLIEST <= position <= self._now:
            self._instant = max(position, self._instant or position)

    def see(self, values: pl.Series) -> None:
        """Take a batch of the column's values into account."""
        if self._has_other_values or not values.count():
            return
        if values.dtype.is_float():
            self._see_numbers(values.floor().cast(pl.Int128, strict=False))
        elif values.dtype.is_integer():
            self._see_numbers(values)
        elif values.dtype in (pl.Date, pl.Datetime):
            self._see_times(values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values)
        elif values.dtype == pl.String:
            self._see_text(values.drop_nulls())
        else:
            self._has_other_values = True

    def _see_numbers(self, numbers: pl.Series) -> None:
        """Note the highest number, and for each unit of Unix time the highest that lies between 2001 and now."""
        highest = numbers.max()
        if not isinstance(highest, int):
            return
        self._number = highest if self._number is None else max(highest, self._number)
        for ticks in _TICKS_PER_SECOND:
            first, last = _FIRST_UNIX_SECOND * ticks, int(Decimal(self._now.timestamp()) * ticks)
            past = highest if highest <= last else numbers.filter(numbers.cast(pl.Int128) <= last).max()
            if isinstance(past, int) and past >= first:
                self._unix_times[ticks] = max(past, self._unix_times.get(ticks, past))

    def _see_times(self, times: pl.Series) -> None:
        assert isinstance(times.dtype, pl.Datetime)
        has_zone = times.dtype.time_zone is not None
        if has_zone:
            times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        zone = UTC if has_zone else self._zone
        last = self._now.astimezone(zone).replace(tzinfo=None)
        highest = times.filter(times.is_between(_EARLIEST.replace(tzinfo=None), last)).max()
        if isinstance(highest, datetime):
            # A time that the clocks showed twice, or skipped, is taken for the earlier instant.
            self.see_position(min(highest.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)))

    def _see_text(self, text: pl.Series) -> None:
        """Note ISO times and digits. Blanks and zero dates are passed over, and other text spoils the cursor."""
        is_time = text.str.contains(_ISO)
        if not is_time.all():
            others = text.filter(~is_time & ~text.str.contains(_NO_VALUE))
            if not others.str.contains(_NUMBER).all():
                self._has_other_values = True
                return
            if len(others):
                self._has_digits_as_text = True
                self._see_numbers(others.str.replace(r"\..*", "").cast(pl.Int128))
            text = text.filter(is_time)
        self._see_iso_times(self._latest_days(text))

    def _latest_days(self, text: pl.Series) -> pl.Series:
        """Keep only the ISO times that may be the highest, so that few have to be parsed.

        Text sorts by its local day, and two offsets differ by less than three days. So if the highest text that is
        surely past starts with 2024-11-18, no text before 2024-11-15 can be a later instant.
        """
        surely_past = text.filter(text < (self._now - timedelta(days=1)).date().isoformat()).max()
        try:
            first_day = date.fromisoformat(str(surely_past)[:10]) - timedelta(days=3)
        except (ValueError, OverflowError):
            return text.unique()
        return text.filter(text >= first_day.isoformat()).unique()

    def _see_iso_times(self, text: pl.Series) -> None:
        """Parse ISO times to the second: those without an offset as local times, and the others as instants."""
        parts = text.str.extract_groups(_ISO).struct.unnest()
        second, zone = pl.col("second").fill_null(":00"), pl.col("zone").str.replace("Z|UTC", "+00")
        local = pl.concat_str("day", pl.lit(" "), pl.col("minute").fill_null("00:00"), second)
        times = parts.select(
            local=pl.when(zone.is_null()).then(local).str.to_datetime("%F %T", time_unit="us", strict=False),
            instant=(local + zone).str.to_datetime("%F %T%#z", time_unit="us", time_zone="UTC", strict=False),
        )
        for column in times:
            self._see_times(column)
