"""The names of files in a destination, and how to speak of the one whose name is the secret IndexNow key."""

import re
from hashlib import sha256
from pathlib import PureWindowsPath

_KEY_FILE = re.compile(r"[A-Za-z0-9-]{8,128}\.txt")


def without_key(text: str) -> str:
    """A file name or a message, safe to show."""
    return _KEY_FILE.sub("<indexnow_key>.txt", text)


def label_of(name: str) -> str:
    """What the inventory calls a file: its name, or a digest in place of the key file's, since anyone may read it."""
    folder = folder_of(name)
    file_name = name.removeprefix(folder)
    if _KEY_FILE.fullmatch(file_name):
        return f"{folder}{sha256(file_name.encode()).hexdigest()}.key"
    return name


def folder_of(name: str) -> str:
    """The part of a name up to its last slash, with that slash. For a file at the top it is empty."""
    return name[: name.rfind("/") + 1]


def stays_inside(name: str) -> bool:
    """Whether a name leads to a file below the destination, on any system."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name
