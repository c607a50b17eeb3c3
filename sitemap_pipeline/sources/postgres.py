"""PostgreSQL's COPY, which gives the same pages as a cursor with no Python for each row."""

import io
from typing import Any

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.protocol.url_columns import where_flagged
from sitemap_pipeline.sources.feed import BATCH_BYTES, Feed
from sitemap_pipeline.sources.frames import column_names

# By type id. Every other type stays text.
_INTEGERS = {20, 21, 23}
_FLOATS = {700, 701}
_BOOLEAN = 16
_TIME_WITH_ZONE = 1184
_ESCAPES = {"\\\\": "\\", "\\b": "\b", "\\f": "\f", "\\n": "\n", "\\r": "\r", "\\t": "\t", "\\v": "\v"}


def copy_rows(feed: Feed, connection: sa.Connection, query: str) -> None:
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor:
        cursor.execute(f"{query} limit 0")
        described = cursor.description
        types = dict(zip(column_names(c.name for c in described), (c.type_code for c in described), strict=True))
        cursor.execute("select oid from pg_type where typcategory = 'A' and oid = any(%s)", [list(types.values())])
        arrays = {oid for (oid,) in cursor}
        quote = connection.dialect.identifier_preparer.quote_identifier
        selected = []
        for column in described:
            name = quote(column.name).replace("%%", "%")
            if column.type_code in arrays:
                name = f"to_json({name})"
            elif column.type_code == _TIME_WITH_ZONE:
                # Not by the session's zone, which the query's own casts must go on using.
                name = f"({name} at time zone 'UTC')::text || 'Z'"
            selected.append(name)
        feed.emit(pl.DataFrame(schema=dict.fromkeys(types, pl.String)))
        sink = _Sink(feed, types)
        buffered = io.BufferedWriter(sink, BATCH_BYTES // 2)
        try:
            cursor.copy_expert(
                f"copy (select {', '.join(selected)} from ({query}) as copied) to stdout (encoding 'UTF8')", buffered
            )
            buffered.flush()
        finally:
            sink.close()


class _Sink(io.RawIOBase):
    def __init__(self, feed: Feed, types: dict[str, int]) -> None:
        self._feed = feed
        self._types = types
        self._rest = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        lines, newline, self._rest = (self._rest + data).rpartition(b"\n")
        if newline:
            # The header keeps a first row that is empty, or starts with a byte order mark, as it is.
            text = pl.read_csv(
                b"\t".join(b"%d" % at for at in range(len(self._types))) + b"\n" + lines + newline,
                separator="\t",
                quote_char=None,
                null_values="\\N",
                infer_schema=False,
                empty_string_is_null=False,
            )
            typed = (_typed(values, oid) for values, oid in zip(text, self._types.values(), strict=True))
            self._feed.emit(pl.DataFrame(dict(zip(self._types, typed, strict=True))))
        return len(data)


def _typed(text: pl.Series, oid: int) -> pl.Series:
    if oid in _INTEGERS:
        return text.cast(pl.Int64)
    if oid in _FLOATS:
        return text.cast(pl.Float64)
    if oid == _BOOLEAN:
        return text == "t"
    return where_flagged(text, text.str.contains("\\", literal=True), lambda some: some.str.replace_many(_ESCAPES))
