import os
from pathlib import Path

from sitemap_pipeline.store.folder import FolderStore


def test_a_write_is_synced_then_renamed_then_its_folder_is_synced(tmp_path, monkeypatch):
    store, synced, sync = FolderStore(tmp_path), [], os.fsync
    store.put("chunks/a", b"old")

    def watched(descriptor):
        is_folder = os.path.samestat(os.fstat(descriptor), Path(tmp_path, "chunks").stat())
        synced.append(("folder" if is_folder else os.fstat(descriptor).st_size, store.get("chunks/a").data))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", watched)
    store.put("chunks/a", b"newer")
    assert synced == [(5, b"old"), ("folder", b"newer")]
