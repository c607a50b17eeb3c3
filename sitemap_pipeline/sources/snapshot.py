"""A snapshot is one version of a source's table of pages: a list of Parquet parts, in the order of their row keys.

Each part covers the keys from its own first one up to the next part's. A later read shares every part whose rows have
not changed, so two snapshots of a large source usually differ in only a few.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import AliasChoices, Field

from sitemap_pipeline.publication.records import Record, Value
from sitemap_pipeline.sources.tally import EVERY_CULTURE, Tally


class Part(Value):
    object_key: str = Field(validation_alias=AliasChoices("object_key", "key"))
    """Where its Parquet bytes are. Format 1 calls this `key`."""
    first_key: str
    last_key: str
    rows: int
    checksum: int | None = None
    """The sum of the hashes of the source's rows in its range, modulo 2**64. It is None where that is not known."""
    tallies: dict[str, Tally] = {}
    holds_from: float | None = None
    holds_until: float | None = None
    """A date that lies ahead is left out, so the same rows give these pages only between these two times."""

    def holds_at(self, now: float) -> bool:
        return (self.holds_from is None or self.holds_from <= now) and (
            self.holds_until is None or now < self.holds_until
        )


def range_numbers(parts: Sequence[Part], row_keys: pl.Series) -> NDArray[np.int64]:
    """Tell which part's range holds each key. The first range also holds every key below it."""
    starts = pl.Series([part.first_key for part in parts[1:]], dtype=pl.String)
    return starts.search_sorted(row_keys, side="right").to_numpy().astype(np.int64)


def ranges_between(parts: Sequence[Part], first_key: str, last_key: str) -> range:
    """Return the numbers of the parts whose ranges hold the keys from the first to the last."""
    first, last = range_numbers(parts, pl.Series([first_key, last_key]))
    return range(first, min(last + 1, len(parts)))


class Snapshot(Record):
    recipe: str
    """A digest of all that shaped the pages. A snapshot that was made by another recipe is out of date."""
    parts: list[Part]
    tallies: dict[str, Tally]
    """What became of the rows, by the row's culture, EVERY_CULTURE or UNKNOWN_CULTURE."""
    hashing: str = ""
    """The signature of the hash function behind the parts' checksums."""
    written_by: str = ""
    """The version of Polars that wrote the parts."""
    hiding_pages: str | None = None
    """The object key of the list of pages with `hide_children`, if there are any."""
    dating: str | None = None
    """A digest of the keys that decide `lastmod_from`. Dates carry over between snapshots that have the same one."""
    cursor: str | None = None
    """How far an incremental source has been read."""
    full_read_at: float | None = None
    """When an incremental source was last read in full."""

    def tally(self, culture: str) -> Tally:
        """Count the rows of one culture, with those that are in every culture."""
        return self.tallies.get(EVERY_CULTURE, Tally()) + self.tallies.get(culture, Tally())

    def object_keys(self) -> list[str]:
        """List the objects that the snapshot needs."""
        keys = [part.object_key for part in self.parts]
        return [*keys, self.hiding_pages] if self.hiding_pages else keys
