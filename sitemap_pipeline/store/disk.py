"""Writes a local file so that a reader, and a machine that loses power, find its old bytes or its new ones."""

import errno
import os
import sys
import time
from pathlib import Path

# What a file system, such as a network share, answers to a kind of sync that it does not have.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY)
_REPLACE_ATTEMPTS = 40


def write_file(path: Path, data: bytes, *, temporary: Path, mode: int = 0o666, modified: float | None = None) -> None:
    """Write to `temporary`, which must be on the same file system, and rename it. The umask narrows `mode`."""
    make_folder(temporary.parent)
    make_folder(path.parent)
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            _sync(file.fileno())
        if modified is not None:
            os.utime(temporary, (modified, modified))
        _replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    _sync_folder(path.parent)


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, so that each outlasts a loss of power."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _replace(temporary: Path, path: Path) -> None:
    """Rename over a file. Windows refuses that while a reader has it open, so there it is tried for two seconds."""
    for attempt in range(1, _REPLACE_ATTEMPTS + 1):
        try:
            temporary.replace(path)
        except PermissionError:
            if sys.platform != "win32" or attempt == _REPLACE_ATTEMPTS:
                raise
            time.sleep(0.05)
        else:
            return


def _sync(descriptor: int) -> None:
    """Wait until a file is on the drive. On macOS, fsync alone leaves it in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
        else:
            return
    os.fsync(descriptor)


def _sync_folder(folder: Path) -> None:
    """Wait until a folder's names are on the drive. Windows cannot open a folder for that."""
    if sys.platform == "win32":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _sync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)
