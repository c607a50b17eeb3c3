"""A receipt is the gate's word that it read exactly one manifest's files and found nothing wrong."""

from sitemap_pipeline.publication.pointer import Changes, High
from sitemap_pipeline.publication.records import Record


class Receipt(Record):
    manifest: str
    sequence: int
    """The pointer's sequence when the set was planned. The set can be published only while the pointer is there."""
    run_id: str
    ledger: str = ""
    changes: Changes | None = None
    """None if the current publication was too damaged to compare with."""
    highs: list[High] = []
    drop_accepted: bool = False
    read_at: dict[str, float] = {}
    """When each source was read, if it was read for all of its cultures."""
