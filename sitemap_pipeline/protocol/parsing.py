"""Reading XML safely, and our schemas."""

import re
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

from isal import igzip_lib, isal_zlib
from lxml import etree

# Nothing outside a document is ever loaded. `resolve_entities=False` would accept a truncated file.
SAFE: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "load_dtd": False, "huge_tree": False}
GZIP_MAGIC = b"\x1f\x8b"

_GzipError = cast(type[Exception], isal_zlib.IsalError)
_schemas = threading.local()
_loading = threading.Lock()


class TooLarge(ValueError):
    pass


def schema() -> etree.XMLSchema:
    """One for each thread, because a schema keeps its errors in itself."""
    if not hasattr(_schemas, "sitemap"):
        with _loading:
            _schemas.sitemap = etree.XMLSchema(file=str(Path(__file__).with_name("schemas") / "sitemap.xsd"))
    found: etree.XMLSchema = _schemas.sitemap
    return found


def read_limited(blocks: Iterable[bytes], limit: int) -> bytes:
    data = bytearray()
    for block in blocks:
        data += block
        if len(data) > limit:
            raise TooLarge(f"it is larger than {limit:,} bytes")
    return bytes(data)


def read_file(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise TooLarge(f"it is larger than {limit:,} bytes")
    return path.read_bytes()


def file_beside(index: Path, loc: str) -> Path | None:
    """The local copy of a file that a local index lists."""
    name = unquote(re.split("[?#]", loc)[0]).rpartition("/")[2]
    names = {file.name for file in index.parent.iterdir() if file.is_file()}
    return next((index.with_name(n) for n in (name, f"{name}.gz", name.removesuffix(".gz")) if n in names), None)


def declaration_first(data: bytes) -> bytes:
    """XML allows nothing before its declaration. Moving blank lines behind it keeps the line numbers."""
    early = re.match(rb"(?:\xef\xbb\xbf)?(\s+)(<\?xml[^>]*>)", data)
    return early[2] + early[1] + data[early.end() :] if early else data


def unpacked(data: bytes, limit: int) -> bytes:
    return gunzip(data, limit) if data.startswith(GZIP_MAGIC) else data


def gunzip_own(data: bytes, size: int) -> bytes:
    """For what we compressed ourselves. Knowing the size makes it twice as fast."""
    try:
        text = isal_zlib.decompress(data, wbits=31, bufsize=size + 1)
    except _GzipError as error:
        raise ValueError(f"its gzip data is damaged or truncated ({error})") from None
    if int.from_bytes(data[-4:], "little") != len(text):
        raise ValueError("something follows its gzip data")
    return text


def inflates_to(data: bytes, pieces: Iterable[bytes]) -> bool:
    """Whether whole gzip data holds exactly these pieces. It never holds more than one of them in memory."""
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    try:
        for piece in pieces:
            if inflater.decompress(data, len(piece)) != piece:
                return False
            data = b""
        return (inflater.eof or not inflater.decompress(b"", 1)) and inflater.eof and not inflater.unused_data
    except (_GzipError, EOFError):
        return False


def gunzip(data: bytes, limit: int) -> bytes:
    """Raises ValueError for broken data, and TooLarge as soon as the output passes the limit."""
    members: list[bytes] = []
    left = limit
    while data.strip(b"\0") if members else True:
        inflater = isal_zlib.decompressobj(wbits=31)
        try:
            members.append(inflater.decompress(data, left + 1))
        except _GzipError as error:
            raise ValueError(f"its gzip data is damaged ({error})") from None
        left -= len(members[-1])
        if left < 0:
            raise TooLarge(f"it expands to more than {limit:,} bytes")
        if not inflater.eof:
            raise ValueError("its gzip data is truncated")
        data = inflater.unused_data
    return b"".join(members)
