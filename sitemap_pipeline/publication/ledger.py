"""A publication's ledger is what the gate knows of its stored objects, so that the next run need not fetch them."""

from sitemap_pipeline.publication.records import Record, Value


class ChunkCheck(Value):
    """The gate has read one chunk, and kept a summary of its entries in two objects."""

    rules: str
    """A digest of all that the chunk was checked against. It is empty if the chunk failed."""
    hashing: str
    """The signature of the `UrlHasher` that made the summary."""
    base_number: int
    """The number that stands for its culture's base URL. The stored hashes are relative to it."""
    url_hashes: str
    """The object key of its URLs' hashes, as a `HashList` holds them."""
    url_count: int
    entry_hashes: str
    """The object key of the hashes of the rest of each entry."""
    has_links: bool


class Ledger(Record):
    versions: dict[str, str] = {}
    """For each object that the publication needs, its size and version in a listing of the store."""
    checks: dict[str, ChunkCheck] = {}
    """By the chunk's object key."""
