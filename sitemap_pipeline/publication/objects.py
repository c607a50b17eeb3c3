"""One run's access to the store's immutable objects. It neither writes nor fetches what the publication already has."""

import threading
from collections.abc import Collection, Iterable

from sitemap_pipeline.bounded_cache import BoundedCache
from sitemap_pipeline.publication import records
from sitemap_pipeline.publication.ledger import Ledger
from sitemap_pipeline.publication.records import digest_of, folder_of
from sitemap_pipeline.store import Store

LARGE_FOLDERS = ("chunks", "parts", "hashes", "details", "summaries")
"""Only the objects in these folders are confirmed from a listing. The others are small records, and are read."""

# The lists of hashes are read by several steps of a run, so the first of them stay in memory.
CACHED_FOLDERS = ("hashes", "summaries")
CACHED_BYTES = 192 << 20


class Objects:
    """Saves and loads objects, and tells cheaply whether a published one is still intact. It is thread-safe."""

    def __init__(
        self,
        store: Store,
        *,
        sequence: int = 0,
        ledger: Ledger | None = None,
        published: Iterable[str] = (),
        damaged: Collection[str] = (),
    ) -> None:
        """`published` names objects of the publication that its ledger may lack, and `damaged` those seen damaged."""
        self.store = store
        self.ledger = ledger or Ledger()
        self._sequence = sequence
        self._published = {(folder_of(key), digest_of(key)): key for key in (*published, *self.ledger.versions)}
        # Where one object is damaged others may be too, and the run that mends it should not trip over those.
        self._trusted_folders = set(LARGE_FOLDERS) - set(map(folder_of, damaged))
        self._lock = threading.Lock()
        self._listings: dict[str, dict[str, str]] = {}
        self._is_intact: dict[str, bool] = {}
        self._written: set[str] = set()
        self._cache = BoundedCache[bytes](CACHED_BYTES)

    def save(self, folder: str, data: bytes) -> str:
        """Store these bytes and return their key. Published bytes keep their key, and are mended if need be."""
        key = records.object_key(folder, self._sequence, data)
        published = self._published.get((folder, digest_of(key)))
        key = published or key
        if key not in self._written and not (published and self.is_intact(published)):
            self.store.put(key, data)
            self._written.add(key)
            self._is_intact[key] = True
        self._offer_to_cache(key, data)
        return key

    def was_written(self, key: str) -> bool:
        return key in self._written

    def load(self, key: str) -> bytes:
        data = self._cache.get(key)
        if data is None:
            data = records.load(self.store, key)
            self._offer_to_cache(key, data)
        return data

    def is_intact(self, key: str) -> bool:
        """A large object whose size and version are as the ledger has them is not fetched. Any other is read."""
        if key not in self._is_intact:
            self._is_intact[key] = self._is_as_in_the_ledger(key) or records.is_intact(self.store, key)
        return self._is_intact[key]

    def version_of(self, key: str) -> str:
        """Return a large object's size and version for a ledger. It is empty for a small or a missing one."""
        return self.listing(folder_of(key)).get(key, "") if folder_of(key) in LARGE_FOLDERS else ""

    def listing(self, folder: str) -> dict[str, str]:
        """Return each object's size and version, as they were when this folder was first asked for."""
        with self._lock:
            if folder not in self._listings:
                listed = self.store.list(f"{folder}/")
                self._listings[folder] = {each.key: f"{each.size} {each.version}" for each in listed}
            return self._listings[folder]

    def look_again(self, folders: Collection[str]) -> None:
        """Forget what is known of these folders, so that the next question lists them anew."""
        self._listings = {folder: listing for folder, listing in self._listings.items() if folder not in folders}
        self._is_intact = {key: verdict for key, verdict in self._is_intact.items() if folder_of(key) not in folders}

    def _is_as_in_the_ledger(self, key: str) -> bool:
        recorded = self.ledger.versions.get(key)
        return bool(recorded) and folder_of(key) in self._trusted_folders and self.version_of(key) == recorded

    def _offer_to_cache(self, key: str, data: bytes) -> None:
        if folder_of(key) in CACHED_FOLDERS:
            self._cache.offer(key, data, len(data))
