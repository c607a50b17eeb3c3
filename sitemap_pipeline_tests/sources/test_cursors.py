"""A read of changes misses no changed row, and gives whole keys."""

import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from hashlib import md5

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline.config.loading import load_site
from sitemap_pipeline.errors import ConfigError, SourceError
from sitemap_pipeline.sources import positions
from sitemap_pipeline.sources.cursors import CursorWatch, changes_reader, cursor_advice
from sitemap_pipeline.sources.feed import batches
from sitemap_pipeline.sources.frames import as_text
from sitemap_pipeline.sources.readers import reader
from sitemap_pipeline_tests.support.databases import KINDS, empty_database, execute, without_catalogue
from sitemap_pipeline_tests.support.services import wait_for

NOW = datetime(2024, 11, 20, 12, tzinfo=UTC)


def incremental(shop, url="sqlite:///shop.db", lag=300, **source):
    shop.site({"incremental": {"cursor": "changed", "lag_seconds": lag}, **source}, databases={"main": url})
    return load_site(shop.file)


def frames(read):
    return list(batches(read, timeout=60, waiting=lambda: None))


def position_of(site, seen=None, now=NOW, earlier=None):
    watch = CursorWatch(site, "items", now, earlier)
    for rows in frames(reader(site, "items", site.settings)) if seen is None else seen:
        watch.see(rows)
    return watch.position()


def changes(site, position, column="slug"):
    read = frames(changes_reader(site, "items", position, batch_size=100))
    return sorted(value for rows in read for value in as_text(rows[column]))


def insert(url, **changed):
    """One row for each slug, with this SQL as its cursor's value."""
    execute(url, *(f"insert into items values ('{slug}', '{slug}', {value})" for slug, value in changed.items()))


@pytest.fixture(params=KINDS)
def url(request, shop):
    return empty_database(request.param, request, shop.folder)


def table(url, cursor_type):
    if url.startswith("mariadb"):
        cursor_type = {"timestamp": "datetime", "timestamptz": "timestamp null"}.get(cursor_type, cursor_type)
    execute(url, "drop table if exists items", f"create table items (id text, slug text, changed {cursor_type})")


def test_each_type_of_cursor_reads_back_by_its_lag_and_ignores_the_future(shop, url):
    cases = [
        ("timestamp", "'2024-11-01 00:00:00'", "'2024-11-19 09:56:00'", "'2024-11-19 10:00:00'", "'2030-01-01'"),
        ("timestamptz", "'2024-11-01 00:00:00'", "'2024-11-19 09:56:00'", "'2024-11-19 10:00:00'", "'2030-01-01'"),
        ("date", "'2024-11-01'", "'2024-11-18'", "'2024-11-19'", "'2030-01-01'"),
        ("bigint", 600, 700, 1000, None),
        ("bigint", 1731999000, 1731999700, 1732000000, 4102444800),
        ("bigint", 1731999000000, 1731999700000, 1732000000000, 4102444800000),
        ("decimal(20, 3)", 1731999000.5, 1731999700.5, 1732000000.5, 4102444800),
        ("double precision", 1731999000.5, 1731999700.5, 1732000000.5, 4102444800),
        ("text", "'99'", "'800'", "'1000'", None),
    ]
    site = incremental(shop, url)
    for cursor_type, old, late, last, future in cases:
        table(url, cursor_type)
        insert(url, old=old, last=last, never="null", future=future or "null")
        position = position_of(site)
        insert(url, late=late)
        assert changes(site, position) == (["future", "last", "late"] if future else ["last", "late"]), cursor_type


def test_times_kept_as_text_may_mix_their_spellings(shop, url):
    table(url, "text")
    insert(url, old="'2024-11-10T00:00:00Z'", last="'2024-11-19T14:30:00+14:00'", blank="''")
    site = incremental(shop, url, lag=0)
    position = position_of(site)
    insert(url, west="'2024-11-18 12:31:00.5-12'", spaced="'2024-11-19 00:31'", day="'2024-11-19'")
    assert changes(site, position) == ["day", "last", "spaced", "west"]


@pytest.mark.parametrize(
    ("last", "now", "later"),
    [
        ("2024-10-27 02:50:00", datetime(2024, 10, 27, 0, 55, tzinfo=UTC), "2024-10-27 02:01:00"),
        ("2024-03-31 03:02:00", datetime(2024, 3, 31, 1, 3, tzinfo=UTC), "2024-03-31 01:58:00"),
    ],
)
def test_local_times_are_followed_through_a_clock_change(shop, url, last, now, later):
    table(url, "timestamp")
    insert(url, old="'2024-01-01 00:00:00'", last=f"'{last}'")
    site = incremental(shop, url, timezone="Europe/Berlin")
    position = position_of(site, now=now)
    insert(url, later=f"'{later}'")
    assert changes(site, position) == ["last", "later"]


def test_a_mariadb_timestamp_is_compared_as_an_instant(shop, request):
    url = empty_database("mariadb", request, None) + "?init_command=set time_zone='-08:00'"
    table(url, "timestamptz")
    insert(url, old="from_unixtime(1731999000)", last="from_unixtime(1732000000)", late="from_unixtime(1731999800)")
    site = incremental(shop, url, timezone="Asia/Tokyo")
    assert changes(site, position_of(site)) == ["last", "late"]


def test_a_changed_key_comes_with_all_its_rows(shop, url):
    execute(
        url,
        'create table items (id int, part int, slug text, "Changed" int)'.replace(
            '"', "`" if "mariadb" in url else '"'
        ),
        "insert into items values (1, 1, 'a-en', 9), (1, 1, 'a-de', 1), (1, 1, 'a-fr', null), (1, 2, 'b', 1), "
        "(2, 1, 'c', 1), (3, null, 'd-en', 1), (3, null, 'd-de', 1), (null, null, 'e', 1)",
    )
    query = "with t as (select * from items where slug not like '%:x ?') select * from t order by slug; -- 100%"
    site = incremental(shop, url, lag=0, key=["id", "part"], query=query)
    position = position_of(site)
    assert changes(site, position) == ["a-de", "a-en", "a-fr"]
    execute(url, "insert into items values (3, null, 'd-fr', 10)")
    assert changes(site, position) == ["a-de", "a-en", "a-fr", "d-de", "d-en", "d-fr", "e"]
    limited = incremental(shop, url, lag=0, query="select * from items order by slug desc limit 3")
    assert changes(limited, position) == ["d-en", "d-fr"]


@pytest.mark.parametrize("leading_nulls", [0, 1000])
def test_a_binary_column_is_spelled_as_in_a_full_read(shop, leading_nulls):
    ids = [None] * leading_nulls + [md5(b"%d" % number).digest() for number in range(9)]
    shop.rows([*({"id": each, "changed": 1} for each in ids), {"id": b"sixteen letters!", "changed": 2}])
    site = incremental(shop, lag=0)
    assert changes(site, position_of(site), "id") == [b"sixteen letters!".hex()]


def test_both_postgresql_readers_give_one_position_and_the_same_rows(shop, postgres):
    execute(
        postgres,
        "create table items as select gen_random_uuid() id, '\"a\"'::jsonb slug, 1.50 price, array['/a'] images, "
        "timestamptz '2024-11-19 10:00:00.123456Z' changed",
    )
    position = position_of(incremental(shop, without_catalogue(postgres)))
    site = incremental(shop, postgres)
    assert position_of(site) == position == "time 2024-11-19T10:00:00.123456+00:00"
    whole = pl.concat(frames(reader(site, "items", site.settings)))
    assert pl.concat(frames(changes_reader(site, "items", position, batch_size=100))).equals(whole)


def test_postgresql_uses_the_cursors_index_and_the_keys(shop, postgres):
    queries = [
        "select * from items",
        "select * from items where slug not like '%:off%' and id::text <> '$1' -- a comment",
        "with t as (select * from items) select id, slug, changed from t;",
        "select * from items order by slug, (id + 1) desc /* a comment */",
        "select id, slug, changed, array_agg(slug) images from items group by id, slug, changed",
    ]
    execute(
        postgres,
        "create table items as select n id, md5(n::text) slug, timestamptz '2020-01-01' + n * interval '1 hour' "
        "changed from generate_series(1, 20000) n",
        "alter table items add primary key (id)",
        "create index by_change on items (changed)",
        "analyze items",
    )
    position = position_of(incremental(shop, postgres))
    scans = "select seq_scan from pg_stat_user_tables"
    others = "select count(*) - 1 from pg_stat_activity where datname = current_database()"
    wait_for(lambda: execute(postgres, others) == 0)
    before = execute(postgres, scans)
    for query in queries:
        assert changes(incremental(shop, postgres, query=query), position, "id") == ["20000"]
    wait_for(lambda: execute(postgres, others) == 0)
    assert execute(postgres, scans) == before
    assert execute(postgres, "select idx_scan from pg_stat_user_indexes where indexrelname = 'by_change'") >= 4


def test_postgresql_finds_keys_with_any_characters_and_in_any_number(shop, postgres):
    odd = ["it's", "100%s", "a\\b", 'q"{,}', "NULL", " "]
    table(postgres, "int")
    execute(postgres, *(f"insert into items values ($${key}$$, $${key}$$, 5)" for key in odd))
    site = incremental(shop, postgres, lag=0)
    assert changes(site, "number 5") == sorted(odd)
    assert changes(site, "number 6") == []
    many = incremental(shop, postgres, lag=0, query="select n id, 1 changed from generate_series(1, 50001) n")
    assert len(changes(many, "number 1", "id")) == 50_001


def test_a_read_of_changes_imports_neither_arrow_nor_adbc(shop, postgres):
    table(postgres, "timestamptz")
    insert(postgres, a="now()")
    incremental(shop, postgres)
    program = """
import sys
from pathlib import Path
from sitemap_pipeline.config.loading import load_site
from sitemap_pipeline.sources import cursors, feed
read = cursors.changes_reader(load_site(Path(sys.argv[1])), "items", "time 2024-01-01T00:00Z", batch_size=100)
print(sum(rows.height for rows in feed.batches(read, timeout=60, waiting=lambda: None)))
print([name for name in sys.modules if name.startswith(("pyarrow", "adbc"))])
"""
    done = subprocess.run([sys.executable, "-c", program, os.fspath(shop.file)], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "[]"], done.stderr


@pytest.mark.parametrize(
    "seen",
    [[[None]], [["03/04/2024"]], [["2024-03-04"], ["soon"]], [["2024-03-04"], [5]], [[True]], [[date(2030, 1, 1)]]],
)
def test_a_column_that_cannot_be_a_cursor_has_no_position(shop, seen):
    assert position_of(incremental(shop), [pl.DataFrame({"changed": values}) for values in seen]) is None


def test_a_position_never_goes_back_unless_it_is_in_the_future(shop):
    site = incremental(shop)
    old, new = ([pl.DataFrame({"changed": [NOW - timedelta(hours=hours)]})] for hours in (2, 1))
    assert position_of(site, old, earlier=position_of(site, new)) == position_of(site, new)
    assert position_of(site, [], earlier="number 7") == "number 7"
    assert position_of(site, old, earlier="time 2030-01-01T00:00:00+00:00") == position_of(site, old)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(-9000, 3000), st.integers(-12, 14), st.sampled_from("T ")), min_size=1), st.data()
)
def test_the_position_of_text_is_its_highest_past_instant_in_any_batches(spellings, data):
    instants = [NOW + timedelta(minutes=minutes) for minutes, _, _ in spellings]
    text = [
        instant.astimezone(timezone(timedelta(hours=offset))).isoformat(separator)
        for instant, (_, offset, separator) in zip(instants, spellings, strict=True)
    ]
    cut = data.draw(st.integers(0, len(text)))
    highest = positions.HighestValue("Europe/Berlin", NOW)
    for batch in (text[:cut], text[cut:]):
        highest.see(pl.Series(batch, dtype=pl.String))
    assert highest.position() == max((instant for instant in instants if instant <= NOW), default=None)


def test_a_missing_cursor_is_an_error_with_its_line(shop):
    site = incremental(shop.ids([1]))
    message = r"sitemap\.yaml:\d+: source \"items\" has the cursor changed, but its query returns id, slug"
    with pytest.raises(ConfigError, match=message):
        position_of(site)
    with pytest.raises(ConfigError, match=message):
        changes(site, "number 1")


def test_a_cursor_that_changed_its_type_asks_for_a_full_read(shop, postgres):
    table(postgres, "timestamptz")
    with pytest.raises(SourceError, match="has changed its type"):
        changes(incremental(shop, postgres), "number 1")


def test_advice_reads_a_query_in_its_databases_syntax(shop):
    site = incremental(shop, "mariadb://127.0.0.1/x", query="select * from items # no join for /admin/*")
    [advice] = cursor_advice(site, "items", pl.DataFrame({"changed": [1], "hidden": [False]}), now=NOW)
    assert advice.endswith("misses a row that is deleted.")


def test_advice_names_what_this_cursor_misses(shop):
    def advice(rows, **source):
        return " ".join(cursor_advice(incremental(shop, **source), "items", pl.DataFrame(rows), now=NOW))

    plain = advice({"changed": [1], "hidden": [False]}, query="select * from items -- where join")
    assert plain == (
        'source "items": until the next full read, at most 24 hours later, its cursor misses a row that is deleted.'
    )
    joined = advice({"changed": [1, None]}, query="select * from a join b using (id) where at < now()", key="changed")
    for expected in ("stops matching", "NULL, as in 1 of its first 2", "joined table", "any edit", "embargo"):
        assert expected in joined
    assert "every run reads it in full" in advice({"changed": ["yesterday"]})
