"""Reads the lines of a text file, which may be compressed with gzip.

No encoding is guessed. A file that is not in the source's encoding is an error that says which setting to change.
"""

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

from sitemap_pipeline.errors import SourceError

MAX_LINE = 1 << 20
NAME_THE_ENCODING = (
    "Save it as UTF-8, or give the source its encoding, such as encoding: cp1252 (Excel on Windows) "
    "or encoding: utf-16 (Unicode text)."
)
REMOVE_THE_ENCODING = "is UTF-8, but the source names another encoding. Remove the source's encoding."


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yields each line with its line break. Without an encoding, the file is UTF-8."""
    wrong_encoding = f"this is not {encoding or 'UTF-8'} text. {NAME_THE_ENCODING}"
    number = 0
    # A file is really UTF-8 if it has lines beyond ASCII, and every one of them looks like misread UTF-8.
    has_non_ascii, all_look_misread = False, True
    try:
        with _open(path, encoding, errors="strict") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
                if "\0" in line:
                    raise SourceError(f"{path.name}:{number}: {wrong_encoding}")
                if len(line) == MAX_LINE:
                    raise SourceError(f"{path.name}:{number}: this line is over 1 MiB. Put each row on its own line.")
                if encoding and not line.isascii():
                    has_non_ascii = True
                    all_look_misread = all_look_misread and is_misread_utf8(line, encoding)
                # A byte order mark may start a file, and Windows' `copy` ends one with Ctrl-Z.
                yield line.removeprefix("\ufeff").removesuffix("\x1a")
    except UnicodeError:
        raise SourceError(f"{path.name}:{_undecodable_line(path, encoding) or number + 1}: {wrong_encoding}") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise SourceError(f"{path.name} is not whole gzip data ({error}). Save it again.") from None
    if has_non_ascii and all_look_misread:
        raise SourceError(f"{path.name} {REMOVE_THE_ENCODING}")


def is_misread_utf8(text: str, encoding: str) -> bool:
    """Whether text that was read in this encoding is really UTF-8, as `grÃ¶ÃŸe` is. Such a read raises no error."""
    data = text.encode(encoding, errors="replace")
    try:
        return not data.isascii() and data.decode("utf-8-sig") != text.removeprefix("\ufeff")
    except UnicodeDecodeError:
        return False


def _open(path: Path, encoding: str | None, *, errors: str) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding or "utf-8", errors=errors)
    return path.open(encoding=encoding or "utf-8", errors=errors)


def _undecodable_line(path: Path, encoding: str | None) -> int | None:
    """The number of the first line that does not decode. Python decodes ahead, so its error does not tell."""
    try:
        with _open(path, encoding, errors="replace") as file:
            return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), None)
    except (UnicodeError, OSError, zlib.error, EOFError):
        return None
