"""MariaDB and MySQL. The session keeps the server's time zone and SQL mode, as their own client's does."""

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
    Column,
    Database,
    Frames,
    Kind,
    in_frames,
)
from sitemap_pipeline.sources.databases.statements import Syntax, quoted
from sitemap_pipeline.sources.frames import column_names

# The protocol's type codes.
_TIMESTAMP, _DATE, _TIME, _DATETIME, _BIT, _JSON, _FIXED_LENGTH = 7, 10, 11, 12, 16, 245, 254
_INTEGERS, _FLOATS, _DECIMALS = (1, 2, 3, 8, 9), (4, 5), (0, 246)
_KINDS = {
    _TIMESTAMP: Kind.INSTANT,
    _DATETIME: Kind.LOCAL_TIME,
    _DATE: Kind.DATE,
    **dict.fromkeys(_INTEGERS + _FLOATS + _DECIMALS, Kind.NUMBER),
}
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


class MariaDB(Database):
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
        self.execute("set net_write_timeout = 3600")
        self.execute("start transaction read only")
        [(self._connection_id, sql_mode)] = self.execute("select connection_id(), @@sql_mode").fetchall()
        backslashes = "NO_BACKSLASH_ESCAPES" not in sql_mode
        self.syntax = Syntax(
            strings=(
                quoted("'", backslashes=backslashes),
                quoted('"', backslashes=backslashes and "ANSI_QUOTES" not in sql_mode),
                quoted("`"),
                r"/\*M?!\d*",
            ),
            line_comment=r"(?:#|--(?=\s|\Z))[^\n]*",
            # The server runs what stands in /*! and /*M! comments.
            comment_start=r"/\*(?!M?!)",
            writing_words=("into",),
            hints=("sql_cache", "sql_no_cache", "sql_calc_found_rows", "sql_buffer_result", "high_priority"),
        )

    def connect(self, **overrides: object) -> Any:
        if self.driver.driver != "pymysql":
            return super().connect(**overrides)
        _, options = self.driver.create_connect_args(self.url)
        # These stay in the server's spelling. Python's types lose zero dates, and write the others differently.
        as_text = (_DATE, _TIME, _DATETIME, *_DECIMALS)
        conversions = self.driver.loaded_dbapi.converters.conversions
        kept = {key: convert for key, convert in conversions.items() if key not in as_text}
        overrides["conv"] = kept | dict.fromkeys(_INTEGERS, _integer)
        # PyMySQL would encode it as Latin-1.
        overrides["password"] = str(options.get("password", "")).encode()
        if self._tls_mode in _TLS_MODES:
            overrides["ssl"] = options.get("ssl", {}) | _TLS_MODES[self._tls_mode]
        elif self._tls_mode == "disabled":
            overrides["ssl_disabled"] = True
        elif self._tls_mode != "preferred":
            raise ValueError("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
        if isinstance(options.get("ssl"), str):
            raise ValueError("the option ssl is not known. Write ssl-mode=REQUIRED")
        return super().connect(**overrides)

    def interrupt(self) -> None:
        with closing(self.connect()) as other:
            other.cursor().execute(f"kill query {int(self._connection_id)}")

    def cursor(self) -> Any:
        """One that streams its rows, where the driver has one."""
        if self.driver.driver in ("pymysql", "mysqldb"):
            return self.connection.cursor(import_module(f"{self.driver.loaded_dbapi.__name__}.cursors").SSCursor)
        return super().cursor()

    def columns(self, query: str) -> list[Column]:
        return [Column(name, _KINDS.get(type_code, Kind.OTHER)) for name, type_code, *_ in self.description(query)]

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        description = self.description(query, value)
        names = column_names(column[0] for column in description)
        if any(column[1] in _SELECTED for column in description):
            selected = [_SELECTED.get(column[1], "{0}").format(self.quote(column[0])) for column in description]
            if ":=" in query:
                # A variable that counts rows depends on their order, which a subquery keeps only with a limit.
                query = f"({query}) limit {_ALL_ROWS}"
            query = f"select {', '.join(selected)} from ({query}) pages"
        cursor = self.execute(query, value)
        try:
            for frame in in_frames(names, iter(lambda: list(cursor.fetchmany(batch_size)), [])):
                yield pl.DataFrame([_typed(values, column) for values, column in zip(frame, description, strict=True)])
        finally:
            # Left to the garbage collector, the cursor of an interrupted query prints a traceback.
            with suppress(self.driver.loaded_dbapi.Error):
                cursor.close()

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def at_or_after(self, column: str, instant: datetime) -> tuple[str, object]:
        """The server compares in the session's zone, so this reads further back when its clocks will go back."""
        seconds = LONGEST_CLOCK_CHANGE.seconds
        later = f"from_unixtime({BOUND} + {seconds}) - interval {seconds} second"
        return f"{column} >= least(from_unixtime({BOUND}), {later})", max(int(instant.timestamp()), 0)


def _integer(digits: str) -> int | str:
    """A ZEROFILL column's zeros are part of its value's spelling, and so of a URL."""
    return digits if digits[0] == "0" and digits != "0" else int(digits)


def _typed(values: pl.Series, column: Any) -> pl.Series:
    _, type_code, _, length, *_ = column
    if type_code == _TIMESTAMP:
        return values.cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
    if values.dtype == pl.Binary and (type_code, length) == (_FIXED_LENGTH, _UUID_BYTES):
        return values.bin.encode("hex")
    return values
