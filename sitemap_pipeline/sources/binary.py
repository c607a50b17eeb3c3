"""Turns binary columns into text.

Databases keep both text and ids in binary columns. The first is decoded, and the second is written in hexadecimal. The
choice is made once for a whole column, since some ids happen to be valid UTF-8.
"""

import polars as pl

from sitemap_pipeline.errors import SourceError

_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"


class BinaryColumns:
    """This remembers, for each binary column of one read, whether it holds text."""

    def __init__(self) -> None:
        self._is_text: dict[str, bool] = {}

    def undecided(self, rows: pl.DataFrame) -> list[str]:
        """Name the binary columns that have values in these rows, and for which no choice was made yet."""
        with_values = [values.name for values in rows if values.dtype == pl.Binary and values.count()]
        return [name for name in with_values if name not in self._is_text]

    def decide(self, rows: pl.DataFrame) -> None:
        """Take each undecided column for text if its values are all UTF-8, and most have no control character."""
        for name in self.undecided(rows):
            text = _decoded(rows[name])
            self._is_text[name] = text is not None and text.str.contains(_CONTROL).sum() < text.count() / 2

    def as_text(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give the rows with text in the place of each binary column."""
        if pl.Binary not in rows.dtypes:
            return rows
        self.decide(rows)
        return rows.with_columns(self._column_as_text(values) for values in rows if values.dtype == pl.Binary)

    def _column_as_text(self, values: pl.Series) -> pl.Series:
        if not self._is_text.get(values.name):
            return values.bin.encode("hex")
        text = _decoded(values)
        if text is None:
            raise SourceError(
                f'its binary column "{values.name}" holds text in its first rows, and other bytes later. '
                f"Give it as text, such as with lower(hex({values.name})) or cast({values.name} as char)."
            )
        return text


def _decoded(values: pl.Series) -> pl.Series | None:
    """Give the values as text, or None unless all are UTF-8."""
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        return None
