import threading
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import polars as pl
import pytest

from sitemap_pipeline.config.loading import load_site
from sitemap_pipeline.errors import ConfigError, SitemapError, SourceError
from sitemap_pipeline.sources import sql
from sitemap_pipeline.sources.feed import Feed, Stopped, batches
from sitemap_pipeline.sources.pages import Normaliser
from sitemap_pipeline_tests.support.databases import KINDS, empty_database, execute, without_catalogue
from sitemap_pipeline_tests.support.services import free_port, wait_for

SLOW = {
    "sqlite": "with recursive n(id) as (select 1 union all select id + 1 from n) select max(id) id, 'a' slug from n",
    "duckdb": "select max(hash(range)) id, 'a' slug from range(1000000000000)",
    "postgres": "select 1 id, pg_sleep(600)::text slug",
    "mariadb": "select 1 id, sleep(600) slug",
}
RUNNING = {
    "postgres": "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()",
    "mariadb": "select count(*) from information_schema.processlist where state = 'User sleep' and db = database()",
}


@pytest.fixture
def mariadb(request):
    return empty_database("mariadb", request, None)


@pytest.fixture(params=KINDS)
def database(request, shop):
    url = empty_database(request.param, request, shop.folder)
    execute(url, "create table items (id integer, slug text)", "insert into items values (1, '50% :off'), (2, 'ü')")
    shop.querying = lambda query, **more: shop.site({"query": query, **more}, databases={"main": url})
    return request.param, url


def test_a_query_is_run_as_written(shop, database):
    shop.querying(
        "-- it's; fine\nselect id, slug as Slug from items where slug like '%:off' or id = 2; -- done"
    ).generate()
    assert shop.paths() == ["/p/%C3%BC", "/p/50%25%20:off"]


@pytest.mark.parametrize(
    "query",
    [
        "delete from items returning id, slug",
        "/* select */ drop table items",
        "select id, slug from items; commit; delete from items",
        "select 1; delete from items; commit; select id, slug from items",
        "select 1) a; commit; delete from items; commit; select * from (select 1 id, 'a' slug",
        "select 1) a; commit; delete from items; commit; select * from (select 1 id, 'a' slug -- '",
        "select $$'$$; commit; delete from items; commit; select 1 id, 'a' slug --'",
        "select e'\\''; commit; delete from items; commit; select 1 id, 'a' slug --'",
        "select 1 /* /* */ ' */; commit; delete from items; commit; select 1 id, 'a' slug --'",
        "with gone as (delete from items returning *) select * from gone",
        "with one as (select 1) delete from items returning id, slug",
    ],
)
def test_a_query_cannot_write(shop, database, query):
    with pytest.raises(SourceError, match='source "items"'):
        shop.querying(query).generate()
    assert execute(database[1], "select count(*) from items") == 2


def test_a_carriage_return_ends_a_comment_on_postgresql(shop, postgres):
    with pytest.raises(SourceError, match="must be one statement, but goes on after the ; on its line 2"):
        shop.site({"query": "select\n1 --\r; select\n2"}, databases={"main": postgres}).generate()


def test_a_function_cannot_write_either(shop, postgres):
    execute(postgres, "create sequence counter")
    with pytest.raises(SourceError, match="read-only"):
        shop.site({"query": "select nextval('counter') id, 'a' slug"}, databases={"main": postgres}).generate()


def test_a_timeout_stops_the_query_on_the_server(shop, database):
    kind, url = database
    with pytest.raises(SourceError, match=r"took over 0\.5 seconds"):
        shop.querying(SLOW[kind], timeout=0.5).generate()
    wait_for(lambda: not any(thread.name == "sitemap-reader" for thread in threading.enumerate()))
    assert kind not in RUNNING or wait_for(lambda: execute(url, RUNNING[kind]) == 0)


def test_so_does_one_that_stalls_after_its_first_rows(shop, postgres):
    query = "select n id, case when n = 50000 then pg_sleep(600)::text end slug from generate_series(1, 99999) n"
    shop.site({"query": query, "timeout": 2}, databases={"main": postgres})
    assert "took over 2 seconds" in shop.cli("generate", status=1, timeout=120).stderr
    wait_for(lambda: execute(postgres, RUNNING["postgres"]) == 0)


def test_a_read_that_was_stopped_while_it_connected_starts_no_query(shop):
    feed = Feed()
    feed.stopped.set()
    with pytest.raises(Stopped):
        sql.read_query(feed, load_site(shop.site().file), "main", "select * from no_such_table", batch_size=100)


def test_rows_arrive_before_the_query_ends(shop, database):
    endless = {
        "sqlite": "with recursive n(id) as (select 1 union all select id + 1 from n) select id from n",
        "duckdb": "select range + 1 id from range(1000000000000)",
        "postgres": "select generate_series(1, 1e12::bigint) id",
        "mariadb": "select seq id from seq_1_to_1000000000000",
    }
    read = partial(
        sql.read_query,
        site=load_site(shop.querying("").file),
        database="main",
        query=endless[database[0]],
        batch_size=100,
    )
    with closing(batches(read, timeout=60, waiting=lambda: None)) as rows:
        assert next(batch for batch in rows if batch.height)["id"][0] == 1


@pytest.mark.parametrize(
    "fault", ["1 / (300000 - n)", "case when n = 300000 then pg_terminate_backend(pg_backend_pid())::int end"]
)
def test_a_query_that_fails_half_way_leaves_the_old_set(shop, postgres, fault):
    shop.ids([1]).generate()
    query = f"select n id, md5(n::text) slug, {fault} extra from generate_series(1, 400000) n"
    with pytest.raises(SourceError, match='source "items" could not be read: its query failed on database "main"'):
        shop.site({"query": query}, databases={"main": postgres}).generate()
    assert shop.paths() == ["/p/1"]


@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:hunter2@127.0.0.1:{}/x",
        "mysql://me:hunter2@127.0.0.1:{}/x",
        "postgresql://me:a@hunter2@127.0.0.1:{}/x",
        "nosuch://me:hunter2@127.0.0.1/x",
        "sqlite:///none.db",
        "duckdb:///none.db",
        "postgresql://127.0.0.1:{}/x?password=hunter2",
        "postgresql://me:hunter2@127.0.0.1:{}/x?no_such=option",
        "postgresql://me:hunter2@127.0.0.1:{}/x?sslmode=a&sslmode=b",
        "postgresql+asyncpg://me:hunter2@127.0.0.1:{}/x",
        "postgresql+a+b://me:hunter2@127.0.0.1:{}/x",
        "postgresql://me:hunter2%00@127.0.0.1:{}/x",
        "postgresql://me:hunter2",
        "host=127.0.0.1 password=hunter2",
        "mysql://me:hunter2@127.0.0.1:{}/x?connect_timeout=soon",
        "mysql://me:hunter2@127.0.0.1:{}/x?charset=none",
        "mysql://me:hunter2@127.0.0.1:{}/x?ssl=true",
        "mysql://me:hunter2@127.0.0.1:{}/x?ssl_ca=none.pem",
        "mysql://me:hunter2€@127.0.0.1:{}/x",
        "sqlite://me:hunter2@127.0.0.1/shop.db",
        "sqlite:///shop.db?timeout=soon",
    ],
)
def test_an_unreachable_database_is_named_without_its_password(shop, url):
    with pytest.raises(SitemapError, match='database "main"') as caught:
        shop.site(databases={"main": url.format(free_port())}).generate()
    assert "hunter2" not in str(caught.value)
    assert not (shop.folder / "none.db").exists()


def test_copy_and_a_cursor_give_the_same_pages(shop, postgres):
    execute(
        postgres,
        "create type often as enum ('daily')",
        'create table items (id uuid, part numeric, slug text, "LastMod" timestamptz, priority real, changefreq often, '
        "hidden boolean, images text[], videos jsonb, news_title varchar, news_date date, unused point)",
        r"""insert into items values
            (gen_random_uuid(), 1.50, E'tab\t\\N "q" \n ü', '2024-03-05 09:00:00.5-05', 0.3, 'daily', false,
             array['/a,b.jpg', null, '/"c".jpg'],
             '[{"thumbnail_loc": "/t", "title": "a\\b", "description": "d", "player_loc": "/v", "live": true}]',
             'T', '2024-03-05', '(1,2)'),
            (gen_random_uuid(), 2, '\N', '0044-03-15', 1, null, true, '{}', null, null, null, null),
            (gen_random_uuid(), null, '', 'infinity', 'NaN', null, null, null, 'null', '', null, null)""",
    )

    def pages(url):
        shop.site({"key": ["id", "part"], "news": {"name": "N"}}, databases={"main": url})
        site = load_site(shop.file)
        read = partial(sql.read_query, site=site, database="main", query="table items", batch_size=100)
        normalise = Normaliser(site, "items", {}, now=datetime.now(UTC))
        return pl.concat(map(normalise, batches(read, timeout=60, waiting=lambda: None)), how="diagonal").to_dicts()

    assert pages(postgres) == pages(without_catalogue(postgres))
    first = pages(postgres)[0]
    assert (first["path"], first["lastmod"], first["priority"]) == (
        "/p/tab%09%5CN%20%22q%22%20%0A%20%C3%BC",
        "2024-03-05T14:00:00Z",
        "0.3",
    )
    assert first["media"].count("<image:loc>") == 2 and "<video:title>a\\b<" in first["media"]


def test_a_lone_column_keeps_its_empty_rows(shop, postgres):
    query = "select unnest(array['', null, '/a', '']) as path"
    shop.site({"query": query, "key": None, "path": None}, databases={"main": postgres}).generate()
    assert (shop.paths(), shop.activity().rows, shop.activity().rejected) == (["/a"], 4, 3)


def test_mariadbs_zero_dates_bits_and_binary_keys(shop, mariadb):
    execute(
        mariadb,
        "set sql_mode = ''",
        "create table items (id binary(16), slug varbinary(20), lastmod datetime, hidden bit, priority decimal(3, 2))",
        "insert into items values (unhex(md5(1)), 'ü', '0000-00-00', 0, 0.8), "
        "(unhex(md5(2)), 'b', '2024-03-05 09:00:00', 0, null), (unhex(md5(3)), 'c', null, 1, null)",
    )
    pages = shop.site(databases={"main": mariadb}).generate().pages()
    assert {path: (page.get("lastmod"), page.get("priority")) for path, page in pages.items()} == {
        "/p/%C3%BC": (None, "0.8"),
        "/p/b": ("2024-03-05T09:00:00Z", None),
    }
    assert shop.activity().bad_values == {"lastmod is not a date": 1}


def test_a_query_file_starts_at_the_site_files_folder(shop):
    shop.site({"query": None, "query_file": "items.sql"}).ids([1])
    with pytest.raises(ConfigError, match=r"items\.sql, which is not a file"):
        shop.generate()
    (shop.folder / "items.sql").write_bytes(b"\xef\xbb\xbfselect *\r\nfrom items;\r\n")
    assert shop.generate().paths() == ["/p/1"]
