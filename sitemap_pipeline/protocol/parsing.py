"""Holds what every reader of sitemaps shares: safe options for lxml, our schemas, and reading within a size limit.

Damaged data raises ValueError, with a message such as "its gzip data is truncated" to put after the file's name.
"""

import re
import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, cast

from isal import igzip_lib, isal_zlib
from lxml import etree

# Nothing outside a document is ever loaded. `resolve_entities=False` would accept a truncated file.
SAFE: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "load_dtd": False, "huge_tree": False}
GZIP_MAGIC = b"\x1f\x8b"

_GzipError = cast(type[Exception], isal_zlib.IsalError)
_FOLDER = Path(__file__).with_name("schemas")
_schemas = threading.local()
_loading = threading.Lock()


class TooLarge(ValueError):
    """Data is over the limit that it was read with."""


def schema() -> etree.XMLSchema:
    """Our schema of sitemaps and indexes. Each thread has its own, because a schema keeps its errors in itself."""
    if not hasattr(_schemas, "sitemap"):
        with _loading:
            _schemas.sitemap = etree.XMLSchema(file=str(_FOLDER / "sitemap.xsd"))
    found: etree.XMLSchema = _schemas.sitemap
    return found


@cache
def element_orders() -> dict[str, dict[str, int]]:
    """Gives the order that our schemas want for the children of each element, as `{url: {loc: 0, lastmod: 1, ...}}`.

    Names are in lxml's form, `{namespace}name`.
    """
    orders = {}
    for file in _FOLDER.glob("*.xsd"):
        definition = etree.parse(file).getroot()
        namespace = f"{{{definition.get('targetNamespace')}}}"
        types = {each.get("name"): each for each in definition.iterfind("{*}complexType")}
        for element in definition.iter("{*}element"):
            content = types.get(element.get("type", "").partition(":")[2], element.find("{*}complexType"))
            children = [] if content is None else content.findall("{*}sequence/{*}element")
            if len(children) > 1:
                places = {f"{namespace}{child.get('name')}": place for place, child in enumerate(children)}
                orders[f"{namespace}{element.get('name')}"] = places
    return orders


def read_limited(blocks: Iterable[bytes], limit: int) -> bytes:
    """Joins the blocks, and raises TooLarge as soon as they pass `limit` bytes."""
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


def declaration_first(data: bytes) -> bytes:
    """Moves white space from before the XML declaration, where XML allows none, to behind it.

    The lines below keep their numbers. Data that needs no change is given back as it is.
    """
    early = re.match(rb"(?:\xef\xbb\xbf)?(\s+)(<\?xml[^>]*>)", data)
    return early[2] + early[1] + data[early.end() :] if early else data


def unpacked(data: bytes, limit: int) -> bytes:
    """Unpacks the data if it is gzip, and otherwise gives it back as it is."""
    return gunzip(data, limit) if data.startswith(GZIP_MAGIC) else data


def gunzip_own(data: bytes, size: int) -> bytes:
    """Unpacks what we compressed ourselves. Knowing the size makes it twice as fast."""
    try:
        text = isal_zlib.decompress(data, wbits=31, bufsize=size + 1)
    except _GzipError as error:
        raise ValueError(f"its gzip data is damaged or truncated ({error})") from None
    # gzip data ends with the length of its content.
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
        # The trailer may still be unread. Asking for one more byte reads it, and must give nothing.
        if not inflater.eof and inflater.decompress(b"", 1):
            return False
        return inflater.eof and not inflater.unused_data
    except (_GzipError, EOFError):
        return False


def gunzip(data: bytes, limit: int) -> bytes:
    """Unpacks anyone's gzip data. Raises ValueError if it is broken, and TooLarge as soon as it passes the limit."""
    members: list[bytes] = []
    left = limit
    # A gzip file may be several members in a row, and may be padded with zeros.
    while not members or data.strip(b"\0"):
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
