import re
from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitemap_pipeline.protocol import dates

NOW = datetime(2025, 1, 1, tzinfo=UTC)


def read(value, **options):
    found, problems = dates.DateReader(**options).column(pl.Series([value, None]), now=NOW)
    assert (found[1], problems[1]) == (None, None)
    return found[0] or problems[0]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25",
        " 2024-03-25 ",
        "2024/03/25",
        "2024-3-25",
        "20240325",
        "25.03.2024",
        "25/03/2024",
        "3/25/2024",
        "25 March 2024",
        "Mar 25, 2024",
        "25-Mar-2024",
        20240325,
        date(2024, 3, 25),
    ],
)
def test_a_day_in_any_clear_spelling(text):
    assert read(text) == "2024-03-25"


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-05T14:00:00.987Z",
        "2024-03-05 09:00:00-0500",
        "2024-03-05T15:00:00+01",
        "2024-03-05T15:00+01:00",
        "2024-03-05 14:00",
        "Tue, 05 Mar 2024 14:00:00 GMT",
        "5 Mar 2024 9:00 AM EST",
        "2024-03-05 16:00:00 GMT+2",
        1709647200,
        1709647200000,
        1709647200.5,
        datetime(2024, 3, 5, 14),
    ],
)
def test_a_time_in_any_clear_spelling(text):
    assert read(text) == "2024-03-05T14:00:00Z"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("03/04/2024", dates.AMBIGUOUS),
        ("03-04-24", dates.AMBIGUOUS),
        ("2024-02-30", dates.UNREADABLE),
        ("March 2024", dates.UNREADABLE),
        ("2024-03-05 09:00 XYZT", dates.UNREADABLE),
        ("infinity", dates.UNREADABLE),
        (0, dates.UNREADABLE),
        ("1970-01-01 00:00:00", dates.TOO_EARLY),
        ("9999-12-31", dates.TOO_LATE),
    ],
)
def test_what_is_unclear_is_never_guessed(text, problem):
    assert read(text) == problem


def test_a_format_settles_the_order():
    assert read("03/04/2024", date_format="%d/%m/%Y") == "2024-04-03"
    assert read("03/04/2024 10:00", date_format="%m/%d/%Y %H:%M", timezone="Europe/Berlin") == "2024-03-04T09:00:00Z"
    assert read("2024-04-03", date_format="%d/%m/%Y") == "2024-04-03"
    assert read("12/25/2024", date_format="%d/%m/%Y") == dates.UNREADABLE


@pytest.mark.parametrize(
    ("text", "utc"), [("2024-03-31 02:30:00", "2024-03-31T01:30:00Z"), ("2024-10-27 02:30:00", "2024-10-27T00:30:00Z")]
)
def test_times_that_the_clocks_skip_or_repeat_are_kept(text, utc):
    assert read(text, timezone="Europe/Berlin") == utc == dates.DateReader("Europe/Berlin").one(text)


@given(st.datetimes(datetime(1972, 1, 1), datetime(2024, 12, 1)), st.integers(-720, 840))
def test_any_time_with_a_zone_comes_out_as_the_same_instant(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    assert datetime.fromisoformat(read(moment.isoformat())) == moment.replace(microsecond=0)


def test_the_date_grammar_knows_the_calendar():
    real = {str(date(1896, 1, 1) + timedelta(days)) for days in range(366 * 210)}
    written = (
        f"{year}-{month:02}-{day:02}"
        for year in (1900, 2000, 2023, 2024, 2100)
        for month in range(14)
        for day in range(33)
    )
    assert all(bool(re.fullmatch(dates.WRITTEN, text)) == (text in real) for text in written)


@given(
    st.lists(
        st.sampled_from(["2024", "03", "5", "99", "-", "/", ".", " ", "T", ":", "Z", "+", "May", "PM", "0" * 9, "٣"]),
        min_size=1,
    )
)
def test_any_text_gives_a_date_or_a_reason(parts):
    found = read("".join(parts))
    assert found in (None, dates.UNREADABLE, dates.AMBIGUOUS, dates.TOO_EARLY, dates.TOO_LATE) or re.fullmatch(
        dates.WRITTEN, found
    )


@pytest.mark.parametrize(
    ("date_format", "text"),
    [("%d/%m/%Y %X", "05/03/2024 10:30:00"), ("%d/%m/%Y %R", "05/03/2024 10:30"), ("%c", "Tue Mar  5 10:30:00 2024")],
)
def test_every_directive_for_a_time_keeps_the_time(date_format, text):
    assert read(text, date_format=date_format) == "2024-03-05T10:30:00Z"


def test_a_zone_name_is_not_taken_from_the_machine(monkeypatch):
    monkeypatch.setattr("time.tzname", ("IST", "IST"))
    assert read("5 March 2024 10:30 IST") == dates.UNREADABLE
