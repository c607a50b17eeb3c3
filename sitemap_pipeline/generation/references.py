"""What one step of a generation hands to the next. Each reference is small, and names an object in the store.

read_source -> ReadRef -> build_set -> CandidateRef -> check_set -> ReceiptRef -> publish_set
"""

from sitemap_pipeline.publication.pointer import Changes
from sitemap_pipeline.publication.records import Record, digest_of


class ReadRef(Record):
    """One read of a source, for some of its cultures."""

    source: str
    cultures: list[str]
    snapshot: str
    run_id: str
    read_at: float
    sequence: int
    """The pointer's sequence when the run that made the read began."""

    @property
    def digest(self) -> str:
        return digest_of(self.snapshot)


class CandidateRef(Record):
    """A set that was built, and has not been checked yet."""

    manifest: str
    reads: list[ReadRef]
    """All that the set has beside the pages of the publication that it was planned from."""
    sequence: int
    recipe: str
    run_id: str
    built_at: float
    files_written: int

    @property
    def digest(self) -> str:
        return digest_of(self.manifest)


class ReceiptRef(Record):
    """A set that passed the gate."""

    receipt: str
    candidate: CandidateRef
    changes: Changes | None

    @property
    def digest(self) -> str:
        return self.candidate.digest
