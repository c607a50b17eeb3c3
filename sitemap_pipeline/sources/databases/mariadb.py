"""Reads MariaDB and MySQL. The session keeps the server's time zone and SQL mode, as their own client's does."""

from contextlib import closing, suppress
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.sources.databases.base import (
    BOUND,
    CONNECT_SECONDS,
    LONGEST_CLOCK_CHANGE,
    ColumnKind,
    Condition,
    Database,
    Frames,
    fetches,
    in_frames,
)
from sitemap_pipeline.sources.databases.statements import Syntax, quoted
from sitemap_pipeline.sources.frames import column_names

# These are the protocol's codes for the types of columns.
_TIMESTAMP = 7
_DATE = 10
_TIME = 11
_DATETIME = 12
_BIT = 16
_JSON = 245
_FIXED_LENGTH = 254
_INTEGERS = (1, 2, 3, 8, 9)
_FLOATS = (4, 5)
_DECIMALS = (0, 246)

_KINDS = {
    _TIMESTAMP: ColumnKind.INSTANT,
    _DATETIME: ColumnKind.LOCAL_TIME,
    _DATE: ColumnKind.DATE,
    **dict.fromkeys(_INTEGERS + _FLOATS + _DECIMALS, ColumnKind.NUMBER),
}
# The SQL that selects the column `{0}`, for the types that cannot be read as they are.
_SELECTED = {
    # It would arrive in the session's zone, without a word on which that is.
    _TIMESTAMP: "cast(unix_timestamp({0}) * 1000000 as signed)",
    _BIT: "cast({0} as unsigned)",
    _JSON: "case when json_type({0}) <> 'NULL' then json_unquote({0}) end",
}
_UUID_BYTES = 16
_ALL_ROWS = 2**63 - 1

_TLS_MODES: dict[str, dict[str, object]] = {
    "required": {"verify_mode": False, "check_hostname": False},
    "verify_ca": {"verify_mode": True, "check_hostname": False},
    "verify_identity": {"verify_mode": True, "check_hostname": True},
}


def _syntax(sql_mode: str) -> Syntax:
    """Give the syntax of a session with this SQL mode, which decides where a backslash escapes a quote."""
    backslashes = "NO_BACKSLASH_ESCAPES" not in sql_mode
    return Syntax(
        strings=(
            quoted("'", backslashes=backslashes),
            quoted('"', backslashes=backslashes and "ANSI_QUOTES" not in sql_mode),
            quoted("`"),
        ),
        line_comment=r"(?:#|--(?=\s|\Z))[^\n]*",
        conditional_comment=r"/\*M?!\d*",
        writing_words=("into",),
        hints=("sql_cache", "sql_no_cache", "sql_calc_found_rows", "sql_buffer_result", "high_priority"),
    )


class MariaDB(Database):
    """This is a connection to MariaDB or MySQL, in a read-only transaction."""

    syntax = _syntax(sql_mode="")

    def __init__(self, url: sa.URL, folder: Path) -> None:
        # Their own client spells its options with dashes, and PyMySQL with underscores.
        options = {option.replace("-", "_"): value for option, value in url.query.items()}
        self._tls_mode = "preferred"
        if url.get_driver_name() == "pymysql":
            self._tls_mode = str(options.pop("ssl_mode", "preferred")).lower()
            options.setdefault("connect_timeout", str(CONNECT_SECONDS))
        for option in ("ssl_ca", "ssl_cert", "ssl_key"):
            if option in options and not Path(str(options[option])).is_file():
                raise FileNotFoundError(f"its {option} is {options[option]}, which is not a file")
        super().__init__(url.set(query=options), folder)

    def open(self) -> None:
        super().open()
        self.execute("set session transaction read only")
        # The server would otherwise hang up when the rows are taken more slowly than it sends them.
        self.execute("set net_write_timeout = 3600")
        self.execute("start transaction read only")
        [(self._connection_id, sql_mode)] = self.execute("select connection_id(), @@sql_mode").fetchall()
        self.syntax = _syntax(sql_mode)

    def connect(self, **overrides: object) -> Any:
        if self.driver.driver != "pymysql":
            return super().connect(**overrides)
        _, options = self.driver.create_connect_args(self.url)
        overrides["conv"] = self._conversions()
        # PyMySQL would encode a password that is text as Latin-1.
        overrides["password"] = str(options.get("password", "")).encode()
        return super().connect(**overrides, **self._tls_options(options.get("ssl", {})))

    def _conversions(self) -> dict[object, object]:
        """Give PyMySQL's table of what turns each type into a Python value. A type that it lacks arrives as text."""
        # These stay in the server's spelling. Python's types lose zero dates, and write the others differently.
        kept_as_text = (_DATE, _TIME, _DATETIME, *_DECIMALS)
        defaults = self.driver.loaded_dbapi.converters.conversions
        conversions = {type_code: convert for type_code, convert in defaults.items() if type_code not in kept_as_text}
        return conversions | dict.fromkeys(_INTEGERS, _integer)

    def _tls_options(self, files: dict[str, object] | str) -> dict[str, object]:
        """Give PyMySQL's options for the URL's ssl-mode. `files` is what SQLAlchemy made of its other ssl options."""
        if isinstance(files, str):
            raise ValueError("the option ssl is not known. Write ssl-mode=REQUIRED")
        if self._tls_mode == "preferred":
            return {}
        if self._tls_mode == "disabled":
            return {"ssl_disabled": True}
        if self._tls_mode not in _TLS_MODES:
            raise ValueError("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
        return {"ssl": files | _TLS_MODES[self._tls_mode]}

    def interrupt(self) -> None:
        with closing(self.connect()) as other:
            other.cursor().execute(f"kill query {int(self._connection_id)}")

    def cursor(self) -> Any:
        """Give a cursor that streams its rows, where the driver has one."""
        if self.driver.driver in ("pymysql", "mysqldb"):
            return self.connection.cursor(import_module(f"{self.driver.loaded_dbapi.__name__}.cursors").SSCursor)
        return super().cursor()

    def kind_of(self, type_code: int) -> ColumnKind:
        return _KINDS.get(type_code, ColumnKind.OTHER)

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        description = self.description(query, value)
        names = column_names(name for name, *_ in description)
        if any(type_code in _SELECTED for _, type_code, *_ in description):
            selected = [_SELECTED.get(type_code, "{0}").format(self.quote(name)) for name, type_code, *_ in description]
            if ":=" in query:
                # A variable that counts rows depends on their order, which a subquery keeps only with a limit.
                query = f"({query}) limit {_ALL_ROWS}"
            query = f"select {', '.join(selected)} from ({query}) pages"
        cursor = self.execute(query, value)
        try:
            for frame in in_frames(names, fetches(cursor, batch_size)):
                yield pl.DataFrame([_typed(values, column) for values, column in zip(frame, description, strict=True)])
        finally:
            # Left to the garbage collector, the cursor of an interrupted query prints a traceback.
            with suppress(self.driver.loaded_dbapi.Error):
                cursor.close()

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def at_or_after(self, column: str, instant: datetime) -> Condition:
        """The server compares clock times in the session's zone, so this reads further back before clocks go back.

        Say the instant is 02:50, and at 03:00 the clocks go back to 02:00. A later row may then show 02:10. Three hours
        after the instant the clocks show 04:50, and three hours less than that is 01:50, where the read starts.
        """
        seconds = LONGEST_CLOCK_CHANGE.seconds
        by_later_clock = f"from_unixtime({BOUND} + {seconds}) - interval {seconds} second"
        unix_time = max(int(instant.timestamp()), 0)
        return Condition(f"{column} >= least(from_unixtime({BOUND}), {by_later_clock})", unix_time)


def _integer(digits: str) -> int | str:
    """Read a whole number. A ZEROFILL column's `007` stays text, since its zeros are part of a URL."""
    return digits if digits[0] == "0" and digits != "0" else int(digits)


def _typed(values: pl.Series, column: Any) -> pl.Series:
    """Turn a TIMESTAMP's microseconds into instants and a BINARY(16) into hexadecimal. `column` describes them."""
    _, type_code, _, length, *_ = column
    if type_code == _TIMESTAMP:
        return values.cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
    if values.dtype == pl.Binary and (type_code, length) == (_FIXED_LENGTH, _UUID_BYTES):
        return values.bin.encode("hex")
    return values
