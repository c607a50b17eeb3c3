"""These functions handle the names of files in a destination. One name is a secret: that of the IndexNow key file."""

import re
from hashlib import sha256
from pathlib import PureWindowsPath

from sitemap_pipeline.config.settings import INDEXNOW_KEY_PATTERN

_KEY_FILE = re.compile(rf"{INDEXNOW_KEY_PATTERN}\.txt")


def without_key(text: str) -> str:
    """Hide the IndexNow key in a file name or a message."""
    return _KEY_FILE.sub("<indexnow_key>.txt", text)


def label_of(name: str) -> str:
    """Return what the inventory calls a file. That is its name, but anyone may read it, so the key file's is a digest.

    `docs/sitemap.xml` stays as it is, and `docs/abcd-1234.txt` becomes `docs/<SHA-256 of abcd-1234.txt>.key`.
    """
    folder = folder_of(name)
    file_name = name.removeprefix(folder)
    if _KEY_FILE.fullmatch(file_name):
        return f"{folder}{sha256(file_name.encode()).hexdigest()}.key"
    return name


def folder_of(name: str) -> str:
    """Return a name up to its last slash, with that slash. For a file at the top it is empty."""
    return name[: name.rfind("/") + 1]


def stays_inside(name: str) -> bool:
    """Tell whether a name leads to a file below the destination, on any system."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name
