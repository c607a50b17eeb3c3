"""A query gives the rows that the database's own client gives, whatever the types of its columns."""

import socket
import socketserver
import threading
from contextlib import suppress
from functools import partial
from hashlib import md5
from urllib.parse import quote
from uuid import uuid4

import polars as pl
import pytest
from sqlalchemy.dialects import registry

from sitemap_pipeline.config.loading import load_site
from sitemap_pipeline.errors import ConfigError, SitemapError, SourceError
from sitemap_pipeline.sources import sql
from sitemap_pipeline.sources.cursors import changes_reader
from sitemap_pipeline.sources.feed import batches
from sitemap_pipeline.sources.frames import as_text
from sitemap_pipeline_tests.support.databases import empty_database, execute, without_catalogue
from sitemap_pipeline_tests.support.shop import EN_DE


def rows(shop, url, query):
    site = load_site(shop.site(databases={"main": url}).file)
    read = partial(sql.read_query, site=site, database="main", query=query, batch_size=100)
    return pl.concat(batch for batch in batches(read, timeout=60, waiting=lambda: None) if batch.height)


def spellings(shop, url, expressions):
    found = rows(shop, url, "select " + ", ".join(f"{each} as c{at}" for at, each in enumerate(expressions)))
    return {expression: as_text(column)[0] for expression, column in zip(expressions, found, strict=True)}


@pytest.fixture
def mariadb(request):
    return empty_database("mariadb", request, None)


@pytest.fixture
def western_mariadb(mariadb):
    execute(mariadb, "set global time_zone = '-08:00'")
    yield mariadb
    execute(mariadb, "set global time_zone = default")


@pytest.fixture
def duckdb(shop):
    url = f"duckdb:///{shop.folder}/w.duckdb"
    execute(url, "create table items as select 1 id, 'a' slug")
    return url


def test_an_embargo_holds_on_a_mariadb_west_of_greenwich(shop, western_mariadb):
    execute(
        western_mariadb,
        "create table items (id int, slug text, publish_at datetime)",
        "insert into items values (1, 'out', now() - interval 1 hour), (2, 'embargoed', now() + interval 6 hour)",
    )
    shop.site({"query": "select * from items where publish_at <= now()"}, databases={"main": western_mariadb})
    assert shop.generate().paths() == ["/p/out"]


@pytest.mark.parametrize("timezone", ["UTC", "America/Los_Angeles", "Asia/Tokyo"])
def test_a_mariadb_timestamp_is_its_true_instant(shop, western_mariadb, timezone):
    execute(
        western_mariadb,
        "create table items (id int, lastmod timestamp(3) null)",
        "insert into items values (1, '2024-01-05 20:00:00.5'), (2, null)",
    )
    query = "select sql_no_cache id, lastmod, coalesce(date(lastmod), 'none') slug from items order by id limit 5"
    pages = shop.site({"query": query, "timezone": timezone}, databases={"main": western_mariadb}).generate().pages()
    assert {path: page.get("lastmod") for path, page in pages.items()} == {
        "/p/2024-01-05": "2024-01-06T04:00:00Z",
        "/p/none": None,
    }


def test_mariadbs_types_and_spelling(shop, mariadb):
    expected = {
        "cast('09:05:00' as time)": "09:05:00",
        "cast('2024-03-05 09:00:00' as datetime)": "2024-03-05 09:00:00",
        "cast(0 as decimal(12, 8))": "0.00000000",
        "18446744073709551615": "18446744073709551615",
        "cast('123e4567-e89b-12d3-a456-426614174000' as uuid)": "123e4567-e89b-12d3-a456-426614174000",
        r"'it\'s; fine' # it's; a comment" + "\n": "it's; fine",
        "1--1": "2",
        "1 /*! + 1 */": "2",
    }
    assert spellings(shop, mariadb, expected) == expected
    execute(mariadb, "create table t (id binary(16), bits bit(8))", "insert into t values ('sixteen letters!', 65)")
    unnamed = f"concat('{'long ' * 70}', 1)"
    assert rows(shop, mariadb, f"select id, bits, {unnamed} from t").row(0)[:2] == (b"sixteen letters!".hex(), 65)


@pytest.mark.parametrize("clause", ["into outfile '{}'", "/*!50000into dumpfile '{}' */"])
def test_mariadb_writes_no_file(shop, mariadb, clause):
    written = f"{execute(mariadb, 'select @@tmpdir')}/{uuid4().hex}"
    with pytest.raises(SourceError, match="must only read"):
        rows(shop, mariadb, f"select 1 {clause.format(written)}")
    assert execute(mariadb, f"select load_file('{written}')") is None


def test_a_comment_that_mariadb_may_skip_hides_nothing(shop, mariadb):
    written = f"{execute(mariadb, 'select @@tmpdir')}/{uuid4().hex}"
    with pytest.raises(SourceError) as caught:
        rows(shop, mariadb, f"""select 1 /*M!999999 ' */) a into outfile "{written}" -- '""")
    assert execute(mariadb, f"select load_file('{written}')") is None
    assert "must close every quote and bracket" in str(caught.value)
    assert rows(shop, mariadb, "select 1 /*M!999999 + length('a') */ /*! + length('ab') */").item() == 3


def test_a_mariadb_column_may_have_the_name_of_a_hint(shop, mariadb):
    execute(mariadb, "create table t as select 1 `high_priority`, 0 hidden")
    assert rows(shop, mariadb, "select high_priority t.high_priority hidden from t").item() == 1


def test_mariadbs_password_and_options(shop, mariadb):
    user = uuid4().hex[:16]
    execute(mariadb, f"create user `{user}` identified by 'pä€s@'", f"grant select on *.* to `{user}`")
    url = mariadb.replace("root@", f"{user}:{quote('pä€s@')}@")
    assert rows(shop, f"{url}?ssl-mode=DISABLED", "select 1").item() == 1
    for option, cause in [
        ("ssl-mode=REQUIRED", "SSL is required"),
        ("ssl-mode=maybe", "ssl-mode must be"),
        ("ssl-ca=none.pem", "none.pem, which is not a file"),
        ("useSSL=true", "does not know the option 'useSSL'"),
    ]:
        with pytest.raises(SourceError, match=cause):
            rows(shop, f"{url}?{option}", "select 1")


@pytest.mark.parametrize(("limit", "expected"), [("", [(1, 3), (2, 2), (3, 1)]), ("limit 2", [(1, 3), (2, 2)])])
def test_a_mariadb_variable_counts_rows_in_the_querys_order(shop, mariadb, limit, expected):
    execute(mariadb, "create table t (id int primary key, at timestamp null)", "insert into t(id) values (1), (2), (3)")
    query = f"select cast(@n := ifnull(@n, 0) + 1 as signed) place, id, at from t order by id desc {limit}"
    assert rows(shop, mariadb, query).select("place", "id").rows() == expected


@pytest.mark.parametrize("columns", ["id, id slug, hidden", "id, id slug, hidden, lastmod"])
def test_a_zerofill_number_keeps_its_zeros(shop, mariadb, columns):
    execute(
        mariadb,
        "create table t (id int(5) zerofill, hidden tinyint zerofill, lastmod timestamp null)",
        "insert into t (id, hidden) values (7, 0), (8, 1), (12345, 0)",
    )
    shop.site({"query": f"select {columns} from t"}, databases={"main": mariadb}).generate()
    assert (shop.paths(), shop.activity().rejected) == (["/p/00007", "/p/12345"], 0)


def test_any_other_dialect_is_read_in_the_standard_way(shop, mariadb):
    registry.register("other", "sqlalchemy.dialects.mysql.pymysql", "dialect")
    execute(mariadb, "create table items as select 1 id, '5%' slug, 7 changed union select 2, 'b', 900")
    url = mariadb.replace("mariadb:", "other:") + "?sql_mode=ANSI_QUOTES"
    assert rows(shop, url, "select slug from items where slug like '%5%';").item() == "5%"
    with pytest.raises(SourceError, match="holds DELETE"):
        rows(shop, url, "select 1 delete from items commit")
    shop.site({"incremental": {"cursor": "changed"}}, databases={"main": url})
    read = changes_reader(load_site(shop.file), "items", "number 900", batch_size=100)
    assert [slug for batch in batches(read, timeout=60, waiting=lambda: None) for slug in batch["slug"]] == ["b"]


def test_duckdbs_file_and_the_files_that_it_reads_are_beside_the_site_file(shop, duckdb, tmp_path_factory, monkeypatch):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    monkeypatch.chdir(elsewhere)
    before = (shop.folder / "w.duckdb").read_bytes()
    assert shop.site({"query": "from items"}, databases={"main": "duckdb:///w.duckdb"}).generate().paths() == ["/p/a"]
    (shop.folder / "more.csv").write_text("id,slug\n1,b\n")
    assert rows(shop, "duckdb:///:memory:", "select slug from 'more.csv'").item() == "b"
    assert not list(elsewhere.iterdir())
    assert (shop.folder / "w.duckdb").read_bytes() == before


def test_duckdb_stays_read_only_whatever_its_url_says(shop, duckdb):
    execute(duckdb, "create sequence counter")
    with pytest.raises(SourceError, match="read-only"):
        rows(shop, f"{duckdb}?access_mode=read_write", "select nextval('counter')")


def test_duckdbs_types(shop, duckdb):
    expected = {
        """'{"slug": "pump"}'::json -> 'slug'""": "pump",
        "'null'::json": None,
        "['/a.jpg', null]": '["/a.jpg",null]',
        "{'title': 'a'}": '{"title":"a"}',
        "0.3::float": "0.3",
        "1.50::decimal(4, 2)": "1.50",
        "170141183460469231731687303715884105727::hugeint": "170141183460469231731687303715884105727",
        "'123e4567-e89b-12d3-a456-426614174000'::uuid": "123e4567-e89b-12d3-a456-426614174000",
        r"'\xde\xad\xbe\xef'::blob": "deadbeef",
        "'a'::enum('a', 'b')": "a",
        "interval 2 days": "2 days",
        "timestamptz '2024-03-05 09:00:00-05'": "2024-03-05 14:00:00Z",
        "timestamp_ns '2024-03-05 09:00:00.5'": "2024-03-05 09:00:00.5",
        "'infinity'::date": "9999-12-31",
        "$x$;'$x$": ";'",
        "null": None,
    }
    assert spellings(shop, duckdb, expected) == expected
    with pytest.raises(SourceError, match='two columns named "id"'):
        rows(shop, duckdb, "select 1 id, 2 id")


def test_sqlites_functions_are_its_own(shop):
    expected = {"floor(7.5) / 2": "3.5", "floor(null)": None, "'abc' regexp '^a'": "1", "(select 1 [a;'])": "1"}
    assert spellings(shop, "sqlite:///shop.db", expected) == expected


def test_both_postgresql_readers_agree_on_every_type(shop, postgres):
    execute(postgres, "create type often as enum ('daily')", "create domain document as jsonb")
    expected = {
        """'{"slug": "pump"}'::jsonb -> 'slug'""": "pump",
        """'{"slug": "p\\u00fc"}'::json -> 'slug'""": "pü",
        """'"pump"'::document""": "pump",
        "'null'::jsonb": None,
        """'["\\u0000"]'::json""": '["\\u0000"]',
        "'true'::jsonb": "true",
        r"'\xdeadbeef'::bytea": "deadbeef",
        "'abc'::bytea": "616263",
        "array['daily']::often[]": '["daily"]',
        "array[1.50, null]": "[1.50,null]",
        "'daily'::often": "daily",
        "'a'::char(3)": "a",
        "0.00000001": "0.00000001",
        "0.3::real": "0.3",
        "'NaN'::float8": None,
        "1::smallint": "1",
        "null::int": None,
        "null::bool": None,
        "null::timestamptz": None,
        "true": "true",
        "b'101'": "101",
        "interval '1 mon 2 days'": "1 mon 2 days",
        "time '09:05'": "09:05:00",
        "inet '10.0.0.1'": "10.0.0.1",
        "int4range(1, 3)": "[1,3)",
        "point(1, 2)": "(1,2)",
        "date '2024-03-05'": "2024-03-05",
        "date '0044-03-15 BC'": "0001-01-01",
        "timestamp '2024-03-05 09:00:10'": "2024-03-05 09:00:10",
        "timestamptz '2024-03-05 09:00:00.5-05'": "2024-03-05 14:00:00.5Z",
        "timestamptz 'infinity'": "9999-12-31 00:00:00Z",
        r"E'\';' || $a$;$$'$a$ /* /* ; */ ' */": "';;$$'",
    }
    by_cursor = without_catalogue(postgres)
    assert spellings(shop, postgres, expected) == expected
    assert spellings(shop, by_cursor, expected) == expected
    query = "select " + ", ".join(f"{each} as c{at}" for at, each in enumerate(expected))
    assert rows(shop, postgres, query).schema == rows(shop, by_cursor, query).schema


def test_postgresql_keeps_the_databases_own_settings(shop, postgres):
    name = postgres.rpartition("/")[2]
    settings = ["datestyle = 'German'", "timezone = 'America/Lima'", "standard_conforming_strings = off"]
    execute(postgres, *(f"alter database {name} set {setting}" for setting in settings))
    expected = {
        "date '2024-03-05'::text": "05.03.2024",
        "date '03/04/2024'": "2024-04-03",
        "timestamptz '2024-03-05 01:00Z'::date": "2024-03-04",
        "timestamptz '2024-03-05 01:00'": "2024-03-05 06:00:00Z",
        r"'\';'": "';",
    }
    assert spellings(shop, postgres, expected) == expected
    assert spellings(shop, without_catalogue(postgres), expected) == expected


class _WithoutCopy(socketserver.BaseRequestHandler):
    """Passes a connection on to PostgreSQL, with the words that a lesser server does not know misspelled."""

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.postgres_port)) as postgres, suppress(OSError):
            threading.Thread(target=self.answer, args=[postgres], daemon=True).start()
            while sent := self.request.recv(65536):
                self.server.copies += sent.count(b"COPY (")
                postgres.sendall(sent.replace(b"COPY (", b"KOPY (").replace(b"cursor_tuple", b"kursor_tuple"))

    def answer(self, postgres):
        with suppress(OSError):
            while answered := postgres.recv(65536):
                self.request.sendall(answered)


def test_a_server_without_binary_copy_is_read_by_the_cursor(shop, postgres):
    port = postgres.rpartition(":")[2].partition("/")[0]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _WithoutCopy) as proxy:
        proxy.postgres_port, proxy.copies, proxy.daemon_threads = int(port), 0, True
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            url = postgres.replace(f":{port}/", f":{proxy.server_address[1]}/")
            found = rows(shop, url, "select generate_series(1, 250), current_setting('transaction_read_only')")
        finally:
            proxy.shutdown()
    assert (found.height, found.row(0), proxy.copies) == (250, (1, "on"), 1)


def test_one_rule_holds_for_a_whole_binary_column(shop):
    ids = [md5(str(number).encode()).digest() for number in range(1000)] + [b"\x01" * 16, b"sixteen letters!"]
    shop.rows({"id": each, "slug": each} for each in ids)
    assert shop.generate().paths() == sorted(f"/p/{each.hex()}" for each in ids)


def test_a_binary_column_that_stops_being_text_is_an_error(shop):
    shop.rows([f"slug-{number}".encode() for number in range(1000)] + [b"\xff"])
    with pytest.raises(SourceError, match=r'binary column "slug" holds text .* lower\(hex\(slug\)\)'):
        shop.generate()


@pytest.mark.parametrize(("key", "nothing"), [(["a", "b"], None), (["a", "b"], ""), (["a"], " ")])
def test_rows_without_a_key_are_not_translations_of_one_another(shop, key, nothing):
    keyless = [{"slug": "one", "culture": "en"}, {"slug": "other", "culture": "de"}]
    keyed = [{"slug": "pump", "culture": "en", "a": 1}, {"slug": "pumpe", "culture": "de", "a": 1}]
    shop.rows({"a": nothing, "b": nothing} | row for row in keyless + keyed)
    lines = shop.site({"key": key}, cultures=EN_DE).generate().text().splitlines()
    assert len(shop.paths()) == 4
    assert ["pump" in line for line in lines if "hreflang" in line] == [True, True]


def test_an_address_has_its_user_and_options_but_no_secret(shop):
    def address(url):
        return sql.database_address(load_site(shop.site(databases={"main": url}).file), "main")

    assert address("sqlite:///shop.db") == "sqlite:///shop.db"
    assert (
        address("postgres://me:hunter2@127.0.0.1/x?sslmode=require&sslpassword=hunter2&auth_token=hunter2")
        == "postgresql+psycopg2://me@127.0.0.1/x?sslmode=require"
    )
    for url in ("postgresql://me:a@hunter2?b@127.0.0.1/x", "postgresql://127.0.0.1:5432/x?password=a@hunter2"):
        with pytest.raises(ConfigError, match="Percent-encode") as caught:
            address(url)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@127.0.0.1/0",
        "amqp://me@work:hunter2@127.0.0.1",
        "postgresql://me:a@b:c/hunter2@127.0.0.1/x",
        "postgresql://me:my hunter2@127.0.0.1/x",
        "https://hunter2@127.0.0.1/x",
        "https://127.0.0.1/x?a=b&X-Amz-Signature=hunter2",
        "duckdb:///md:x?motherduck_token=hunter2",
        "host=127.0.0.1 password='my hunter2'",
        'Server=127.0.0.1;Password="my hunter2"',
        "other://127.0.0.1/x?aws_secret_key=hunter2",
        "other://127.0.0.1/x?private_key_passphrase=hunter2",
        "other://127.0.0.1/x?credentials_base64=hunter2",
        "https://127.0.0.1/x?sv=1&sig=hunter2",
    ],
)
def test_no_message_holds_a_urls_secret(url):
    message = str(SitemapError(f"{url} failed, and http://127.0.0.1:80 did not. Ask me@example.com."))
    assert "hunter2" not in message
    assert message.endswith(" failed, and http://127.0.0.1:80 did not. Ask me@example.com.")
