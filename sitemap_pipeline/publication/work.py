"""The small records in the store that belong to work in progress, and not to a publication."""

from hashlib import sha256

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.store import Store


class Pin(Record):
    """The settings and the pointer as a run found them when it began. All of its steps plan from these."""

    settings: Settings | None = None
    saved_scope: dict[str, str] = {}
    pointer: Pointer = Pointer()
    started_at: float = 0


class Refusal(Record):
    """The gate refused a set that was built from one run's reads."""

    refused: bool = False


class Announced(Record):
    """The manifest up to which IndexNow was told, and the batches that are still to send."""

    manifest: str | None = None
    outbox: list[str] = []
    not_before: float = 0
    paused_at: float = 0
    """When `not_before` was set. A pause that began in the future is ignored."""


class Swept(Record):
    """When the store was last swept."""

    at: float = 0


class Scrubbed(Record):
    """How far housekeeping has read the stored objects, and which of them anyone has found damaged."""

    last_digest: str = ""
    damaged: list[str] = []


def pin_key(run_id: str) -> str:
    return f"pins/{run_id}.json"


class Work:
    """The cells of one site's store that hold these records. `SiteStore.work` is the instance to use."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.announced = Cell(store, "work/indexnow.json", Announced())
        self.swept = Cell(store, "work/swept.json", Swept())
        self.scrubbed = Cell(store, "work/scrubbed.json", Scrubbed())

    def pin(self, run_id: str) -> Cell[Pin]:
        return Cell(self._store, pin_key(run_id), Pin())

    def refusal(self, sequence: int, run_id: str) -> Cell[Refusal]:
        """Return the mark of a run's refused reads. It is named like an object, and goes once the pointer moves on."""
        return Cell(self._store, f"refusals/{sequence}-{sha256(run_id.encode()).hexdigest()}", Refusal())
