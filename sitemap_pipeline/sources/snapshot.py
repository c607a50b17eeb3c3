"""A snapshot is one version of a source's table of pages: a list of Parquet parts, in the order of their row keys.

Each part covers the keys from its own first one up to the next part's. A later read shares every part whose rows have
not changed, so two snapshots of a large source usually differ in only a few.
"""

from sitemap_pipeline.publication.records import Record, Value
from sitemap_pipeline.publication.work import EVERY_CULTURE, Tally


class Part(Value):
    key: str
    """The object key of its Parquet bytes."""
    first_key: str
    last_key: str
    rows: int
    checksum: int | None = None
    """The sum of the hashes of the source's rows in its range, modulo 2**64. It is None where that is not known."""
    tallies: dict[str, Tally] = {}
    newest_date: str | None = None
    """The newest date that it holds."""
    first_date_ahead: str | None = None
    """The earliest date that was left out of it for lying ahead."""

    def holds_at(self, horizon: str) -> bool:
        """Tell whether its rows would give the same pages now that dates up to `horizon` are accepted."""
        return (self.newest_date or "") <= horizon and (
            self.first_date_ahead is None or horizon < self.first_date_ahead
        )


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
        keys = [part.key for part in self.parts]
        return [*keys, self.hiding_pages] if self.hiding_pages else keys
