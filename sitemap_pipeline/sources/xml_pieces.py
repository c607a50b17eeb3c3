"""Cuts a large sitemap into small ones, which are parsed side by side and each in little memory.

the file    <urlset ...> A B C D </urlset>
its pieces  <urlset ...> A B </urlset>  and  <urlset ...> C D </urlset>
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

PIECE_BYTES = 4 << 20

_ROOT_START = re.compile(rb"<((?:[\w.-]+:)?)urlset\b[^>]*>")


class XmlPiece(NamedTuple):
    """An XML document with some of a file's entries."""

    data: bytes
    skipped_lines: int = 0
    """What to add to an entry's line in the piece to get its line in the file."""


def pieces(data: bytes) -> Iterator[XmlPiece]:
    """Yields pieces of about PIECE_BYTES. Each has the file's prolog and root, and ends after a `</url>`.

    A cut in the wrong place, such as inside a comment, leaves a piece that is not well-formed. The file must then be
    parsed whole.
    """
    root = _ROOT_START.search(data, 0, PIECE_BYTES)
    if root is None:
        yield XmlPiece(data)
        return
    head = data[: root.end()]
    prefix = root[1]  # such as b"sm:", and mostly empty
    entry_end, root_end = b"</%burl>" % prefix, b"</%burlset>" % prefix
    start, skipped_lines = len(head), 0
    while (found := data.find(entry_end, start + PIECE_BYTES)) != -1:
        entries = data[start : found + len(entry_end)]
        yield XmlPiece(b"".join([head, entries, root_end]), skipped_lines)
        start += len(entries)
        skipped_lines += entries.count(b"\n")
    yield XmlPiece(head + data[start:], skipped_lines)
