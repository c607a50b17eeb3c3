import errno
import fcntl
import os
import stat
import sys
from pathlib import Path

import pytest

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


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_no_file_that_holds_the_indexnow_key_is_open_to_everyone(shop, usual_umask):
    shop.save(indexnow_key="private-key-123").ids([1]).generate()
    root = shop.folder / ".sitemap" / "store"
    holders = [file for file in root.rglob("*") if file.is_file() and b"private-key-123" in file.read_bytes()]
    assert root / "settings.json" in holders
    assert {stat.S_IMODE(file.stat().st_mode) for file in holders} == {0o640}
    assert stat.S_IMODE((root / "pointer.json").stat().st_mode) == 0o644


def test_on_windows_no_folder_is_opened_and_a_file_in_use_is_waited_for(tmp_path, monkeypatch):
    real_open, real_replace, refusals = os.open, Path.replace, [PermissionError(errno.EACCES, "In use")] * 2

    def open_files_only(path, *arguments):
        if Path(path).is_dir():
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *arguments)

    def replace_when_free(source, target):
        if refusals:
            raise refusals.pop()
        return real_replace(source, target)

    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(os, "open", open_files_only)
        windows.setattr(Path, "replace", replace_when_free)
        FolderStore(tmp_path).put("chunks/a", b"one\ntwo")
    assert (tmp_path / "chunks" / "a").read_bytes() == b"one\ntwo"


@pytest.mark.parametrize("is_supported", [True, False])
def test_on_macos_the_drive_is_flushed_where_it_can_be(tmp_path, monkeypatch, is_supported):
    store, calls = FolderStore(tmp_path), []
    store.put("chunks/a", b"old")

    def control(descriptor, command):
        calls.append(command)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Not supported")

    with monkeypatch.context() as macos:
        macos.setattr(sys, "platform", "darwin")
        macos.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
        macos.setattr(fcntl, "fcntl", control)
        macos.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
        store.put("chunks/a", b"new")
    assert calls == (["full", "full"] if is_supported else ["full", "plain", "full", "plain"])


def test_a_network_share_that_cannot_sync_a_folder_can_be_written(tmp_path, monkeypatch):
    def sync_files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync_files_only)
    FolderStore(tmp_path).put("chunks/a", b"new")
    assert (tmp_path / "chunks" / "a").read_bytes() == b"new"
