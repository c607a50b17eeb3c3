"""Reads XML and gzip data within limits, and loads our schemas."""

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
    """For each element whose children have an order in our schemas, the place of each child. Names are as in lxml."""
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
    """XML allows nothing before its declaration. Moving blank lines behind it keeps the line numbers."""
    early = re.match(rb"(?:\xef\xbb\xbf)?(\s+)(<\?xml[^>]*>)", data)
    return early[2] + early[1] + data[early.end() :] if early else data


def unpacked(data: bytes, limit: int) -> bytes:
    return gunzip(data, limit) if data.startswith(GZIP_MAGIC) else data


def gunzip_own(data: bytes, size: int) -> bytes:
    """Unpacks what we compressed ourselves. Knowing the size makes it twice as fast."""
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
    """Unpacks anyone's gzip data. Raises ValueError if it is broken, and TooLarge as soon as it passes the limit."""
    members: list[bytes] = []
    left = limit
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
