"""One run's access to the store's immutable objects. It neither writes nor fetches what the publication already has."""

import threading
from collections.abc import Collection, Iterable
from hashlib import sha256

from sitemap_pipeline.publication.ledger import Ledger
from sitemap_pipeline.publication.records import digest_of, folder_of, is_intact, load
from sitemap_pipeline.store import Store

# The lists of URL hashes are read by several steps of a run, so the first of them stay in memory.
KEPT_FOLDERS = ("hashes", "summaries")
KEPT_BYTES = 192 << 20


class Objects:
    """Saves and loads objects, and tells from a listing whether a published one is still whole. It is thread-safe."""

    def __init__(
        self,
        store: Store,
        *,
        sequence: int = 0,
        ledger: Ledger | None = None,
        published: Iterable[str] = (),
        suspects: Collection[str] = (),
    ) -> None:
        """`published` names objects of the publication that its ledger may lack, and `suspects` those seen damaged."""
        self.store = store
        self.ledger = ledger or Ledger()
        self._sequence = sequence
        self._published = {(folder_of(key), digest_of(key)): key for key in (*published, *self.ledger.versions)}
        # Where one object is damaged others may be too, and the run that mends it should not trip over those.
        self._suspect_folders = set(map(folder_of, suspects))
        self._lock = threading.Lock()
        self._listings: dict[str, dict[str, str]] = {}
        self._is_whole: dict[str, bool] = {}
        self._saved: set[str] = set()
        self._kept: dict[str, bytes] = {}
        self._kept_bytes = 0

    def save(self, folder: str, data: bytes) -> str:
        """Store these bytes and return their key. Published bytes keep their key, and are mended if need be."""
        digest = sha256(data).hexdigest()
        published = self._published.get((folder, digest))
        key = published or f"{folder}/{self._sequence}-{digest}"
        if key not in self._saved and not (published and self.is_whole(published)):
            self.store.put(key, data)
            self._saved.add(key)
            self._is_whole[key] = True
        self._keep(key, data)
        return key

    def was_written(self, key: str) -> bool:
        return key in self._saved

    def load(self, key: str) -> bytes:
        data = self._kept.get(key)
        if data is None:
            data = load(self.store, key)
            self._keep(key, data)
        return data

    def is_whole(self, key: str) -> bool:
        """An object whose size and version are as the ledger has them is not fetched. Any other is read and checked."""
        if key not in self._is_whole:
            version = self.versions_in(folder_of(key)).get(key)
            is_as_it_was = version == self.ledger.versions.get(key) and folder_of(key) not in self._suspect_folders
            self._is_whole[key] = version is not None and (is_as_it_was or is_intact(self.store, key))
        return self._is_whole[key]

    def versions_in(self, folder: str) -> dict[str, str]:
        """Return each object's size and version, as they were when this folder was first asked for."""
        with self._lock:
            if folder not in self._listings:
                listing = self.store.list(f"{folder}/")
                self._listings[folder] = {each.key: f"{each.size} {each.version}" for each in listing}
            return self._listings[folder]

    def look_again(self, folders: Iterable[str]) -> None:
        """Forget what is known of these folders, so that the next question lists them anew."""
        stale = set(folders)
        self._listings = {folder: listing for folder, listing in self._listings.items() if folder not in stale}
        self._is_whole = {key: is_whole for key, is_whole in self._is_whole.items() if folder_of(key) not in stale}

    def _keep(self, key: str, data: bytes) -> None:
        with self._lock:
            if folder_of(key) in KEPT_FOLDERS and key not in self._kept and self._kept_bytes + len(data) <= KEPT_BYTES:
                self._kept[key] = data
                self._kept_bytes += len(data)
