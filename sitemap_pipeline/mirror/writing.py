"""This module carries a plan out, in an order that never lets an index name a file that is not there."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from sitemap_pipeline.errors import Conflict
from sitemap_pipeline.mirror.destination import Destination, Headers
from sitemap_pipeline.mirror.inventory import Inventory, inventory_name
from sitemap_pipeline.mirror.names import label_of
from sitemap_pipeline.mirror.planning import MirrorPlan, Upload
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.files import Kind

T = TypeVar("T")
R = TypeVar("R")

# The inventory is saved after this many files, so a run that is killed or overtaken loses no more work than that.
_BATCH_FILES = 200


class Writer:
    """One attempt at a plan: `claim`, then `write`, then `finish`, or `release` after a failure.

    Each step raises Conflict once another run has written the inventory, which is how that run takes over.
    `claim` is the inventory's head, with this run as its writer. `version` is that of the inventory behind the plan.
    """

    def __init__(
        self, site_store: SiteStore, destination: Destination, plan: MirrorPlan, claim: Inventory, version: str | None
    ) -> None:
        self._site_store = site_store
        self._destination = destination
        self._plan = plan
        self._claim = claim
        self._items = dict(plan.items)
        self._inventory_name = inventory_name(site_store.site)
        self._inventory_version = version

    def claim(self) -> None:
        """Enter every file to come in the inventory, so that whatever happens next, each is known to be ours."""
        self._save(self._claim.writer)

    def write(self) -> None:
        """Write new chunks, changed chunks, indexes and text files in turn. Then delete indexes, and chunks last."""
        chunks = [upload for upload in self._plan.uploads if upload.static_file.is_chunk]
        changed_chunks = [upload for upload in chunks if upload.expected is not None]
        # A chunk that is damaged in the store must show before the first file that crawlers know of is replaced.
        for _ in self._in_parallel(self._check_stored, changed_chunks):
            pass
        self._upload_all([upload for upload in chunks if upload.expected is None])
        self._upload_all(changed_chunks)
        for kind in (Kind.INDEX, Kind.INDEXNOW_KEY, Kind.ROBOTS):
            self._upload_all([upload for upload in self._plan.uploads if upload.static_file.public.kind is kind])
        old_chunks = {name for name in self._plan.deletions if self._items[label_of(name)].is_ours_by_name}
        self._delete_all([name for name in self._plan.deletions if name not in old_chunks])
        self._delete_all(sorted(old_chunks))

    def finish(self) -> None:
        """Start the hour of each name that the new indexes lack, and give the claim up."""
        unlisted = {"unlisted_at": int(self._site_store.clock())}
        for label, item in self._items.items():
            if label not in self._plan.listed_labels and item.unlisted_at is None:
                self._items[label] = item.model_copy(update=unlisted)
        self.release()

    def release(self) -> None:
        """Save what was done so far, and give the claim up."""
        self._save("")

    def _upload_all(self, uploads: Sequence[Upload]) -> None:
        """Write files side by side, and note each one's new version."""
        for start in range(0, len(uploads), _BATCH_FILES):
            if start:
                self._save(self._claim.writer)
            for upload, version in self._in_parallel(self._upload, uploads[start : start + _BATCH_FILES]):
                label = label_of(upload.name)
                written = {"version": version, "is_ours_by_name": upload.static_file.is_chunk}
                self._items[label] = self._items[label].model_copy(update=written)

    def _upload(self, upload: Upload) -> tuple[Upload, str]:
        file = upload.static_file.public
        data = file.body(self._site_store.store)
        headers = Headers(file.content_type, upload.static_file.cache_control, file.changed_at)
        with self._destination.locked():
            self._demand_claim()
            return upload, self._destination.write(upload.name, data, headers, expected=upload.expected)

    def _check_stored(self, upload: Upload) -> None:
        """Raise Damaged unless the store has the chunk intact."""
        upload.static_file.public.gzip_bytes(self._site_store.store)

    def _delete_all(self, names: Sequence[str]) -> None:
        for name in self._in_parallel(self._delete, names):
            del self._items[label_of(name)]

    def _delete(self, name: str) -> str:
        with self._destination.locked():
            self._demand_claim()
            self._destination.delete(name)
        return name

    def _in_parallel(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        return in_parallel(work, items, threads=self._site_store.store.threads)

    def _demand_claim(self) -> None:
        if self._destination.version(self._inventory_name) != self._inventory_version:
            raise Conflict(f"Another run has taken {self._destination} over.")

    def _save(self, writer: str) -> None:
        """Write the inventory. `writer` is this run's name while it goes on, and empty to give the claim up."""
        data = self._claim.model_copy(update={"writer": writer, "items": self._items}).model_dump_json().encode()
        headers = Headers("application/json", "no-store", time.time())
        with self._destination.locked():
            self._inventory_version = self._destination.write(
                self._inventory_name, data, headers, expected=self._inventory_version
            )
