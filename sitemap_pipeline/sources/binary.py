"""Binary columns as text. Databases keep both text and ids in them, and one rule must hold for a whole column."""

import polars as pl

from sitemap_pipeline.errors import SourceError

_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"


class BinaryColumns:
    """A column is text if its first values are UTF-8, most with no control character. Any other is hexadecimal."""

    def __init__(self) -> None:
        self._is_text: dict[str, bool] = {}

    def undecided(self, rows: pl.DataFrame) -> list[str]:
        """The binary columns that have values here, and no rule yet."""
        return [c.name for c in rows if c.dtype == pl.Binary and c.count() and c.name not in self._is_text]

    def decide(self, rows: pl.DataFrame) -> None:
        for name in self.undecided(rows):
            text = _decoded(rows[name])
            self._is_text[name] = text is not None and 2 * text.str.contains(_CONTROL).sum() < text.count()

    def as_text(self, rows: pl.DataFrame) -> pl.DataFrame:
        if pl.Binary not in rows.dtypes:
            return rows
        self.decide(rows)
        return rows.with_columns(self._column(values) for values in rows if values.dtype == pl.Binary)

    def _column(self, values: pl.Series) -> pl.Series:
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
    """The values as text, or None unless all are UTF-8."""
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        return None
