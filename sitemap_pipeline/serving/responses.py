"""This module makes and sends the app's HTTP answers. It knows content coding, validators and conditional requests."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from email.utils import formatdate, mktime_tz, parsedate_tz
from functools import lru_cache
from typing import Any, NamedTuple

from isal import isal_zlib

from sitemap_pipeline.serving.downloads import Download, Downloads
from sitemap_pipeline.serving.files import GZIP_WINDOW, TEXT, XML
from sitemap_pipeline.serving.gzip_bytes import BytesLost, GzipBytes

Headers = list[tuple[bytes, bytes]]
RequestHeaders = dict[bytes, bytes]
Send = Callable[[dict[str, Any]], Awaitable[None]]

NO_STORE = "no-store"

# A larger body is sent in pieces of this size, so that a slow client holds only a few of them.
PIECE_BYTES = 256 << 10


def request_headers(lines: Sequence[tuple[bytes, bytes]]) -> RequestHeaders:
    """Return a request's headers by name. One that comes on several lines is joined into one list, as HTTP says."""
    headers = dict(lines)
    if len(headers) == len(lines):
        return headers
    values: dict[bytes, list[bytes]] = {}
    for name, value in lines:
        values.setdefault(name, []).append(value)
    return {name: b", ".join(each) for name, each in values.items()}


class Response(NamedTuple):
    """An answer whose body is either whole or comes in pieces."""

    status: int
    headers: Headers
    body: bytes | Download = b""

    async def send(self, send: Send, *, with_body: bool) -> None:
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        if not with_body:
            await send({"type": "http.response.body", "body": b""})
        elif isinstance(self.body, bytes):
            await send({"type": "http.response.body", "body": self.body})
        else:
            await _send_in_pieces(self.body, send)


async def _send_in_pieces(download: Download, send: Send) -> None:
    try:
        for piece in download.pieces:
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body", "body": b""})
    except BytesLost:
        # The answer ends short of its Content-Length, which every client takes for a failed download.
        pass
    finally:
        download.close()


def text(status: int, body: bytes, *extra: tuple[bytes, bytes], cache_control: str = NO_STORE) -> Response:
    """Answer with plain text. By default no one may cache it, so that a switch takes effect at once, even for a 410."""
    headers = [(b"content-type", TEXT.encode()), (b"content-length", b"%d" % len(body))]
    return Response(status, [*headers, (b"cache-control", cache_control.encode()), *extra], body)


def moved(url: str) -> Response:
    return text(301, b"Moved\n", (b"location", url.encode()))


OK = text(200, b"OK\n")
NOT_FOUND = text(404, b"Not found\n")
NOT_ALLOWED = text(405, b"Only GET and HEAD are allowed\n", (b"allow", b"GET, HEAD"))
GONE = text(410, b"Sitemaps are switched off\n")
UNAVAILABLE = text(503, b"Not available at the moment\n", (b"retry-after", b"60"))


class Variant(NamedTuple):
    """One sitemap file as it is answered in one content coding, at one second. `variant_of` makes it."""

    is_gzip: bool
    etag: bytes
    not_modified: Response
    """The 304 answer."""
    headers: Headers
    """The headers of the 200 answer, but for Content-Length."""

    def is_not_modified(self, request: RequestHeaders, changed_at: int, now: int) -> bool:
        """Tell whether the request says that its sender has these bytes already."""
        if (tags := request.get(b"if-none-match")) is not None:
            # With its quotes, the tag is found in a list and behind W/ alike.
            return self.etag in tags or tags.strip() == b"*"
        since = request.get(b"if-modified-since")
        # We never send a date that lies in the future, so such a date says nothing about what its sender has.
        return since is not None and changed_at <= _unix_time(since[:64]) <= now

    def with_body(self, content: GzipBytes, size: int, downloads: Downloads) -> Response:
        """Answer a GET for a file of `size` uncompressed bytes. A large one gets 503 while `downloads` is full."""
        length = content.length if self.is_gzip else size
        headers = [*self.headers, (b"content-length", b"%d" % length)]
        if length <= PIECE_BYTES and (whole := content.in_memory) is not None:
            return Response(200, headers, whole if self.is_gzip else isal_zlib.decompress(whole, GZIP_WINDOW))
        download = downloads.open(content.pieces(PIECE_BYTES) if self.is_gzip else _inflated(content))
        return UNAVAILABLE if download is None else Response(200, headers, download)

    def without_body(self, length: int) -> Response:
        """Answer a HEAD for a file that a GET would send as `length` bytes."""
        return Response(200, [*self.headers, (b"content-length", b"%d" % length)])


@lru_cache(maxsize=1024)
def variant_of(digest: str, last_modified: int, cache_control: str, accept_encoding: bytes, now: int) -> Variant:
    """Choose the coding for a request, and write the headers. Requests within one second share the result."""
    is_gzip = _accepts_gzip(accept_encoding)
    etag = f'"{digest[:32]}-gzip"' if is_gzip else f'"{digest[:32]}"'
    validators = [
        (b"etag", etag.encode()),
        (b"last-modified", formatdate(min(last_modified, now), usegmt=True).encode()),
        # The server's own Date is cached, and could be earlier than Last-Modified.
        (b"date", formatdate(now, usegmt=True).encode()),
        (b"vary", b"Accept-Encoding"),
        (b"cache-control", cache_control.encode()),
    ]
    headers = [*validators, (b"content-type", XML.encode())]
    if is_gzip:
        headers.append((b"content-encoding", b"gzip"))
    return Variant(is_gzip, etag.encode(), Response(304, validators), headers)


def _inflated(content: GzipBytes) -> Iterator[bytes]:
    """Decompress as the pieces are asked for, so that the whole XML is never in memory."""
    inflater = isal_zlib.decompressobj(wbits=GZIP_WINDOW)
    for piece in content.pieces(PIECE_BYTES // 4):
        while not inflater.eof and (plain := inflater.decompress(piece, PIECE_BYTES)):
            yield plain
            piece = inflater.unconsumed_tail


def _accepts_gzip(header: bytes) -> bool:
    """Read an Accept-Encoding header. `gzip` and `*` accept gzip; `gzip;q=0` and `*, gzip;q=0` do not."""
    is_wanted = {}
    for coding in header.lower().replace(b" ", b"").split(b","):
        name, _, weight = coding.partition(b";")
        is_wanted[name] = not re.fullmatch(rb"q=0(\.0*)?", weight)
    return next((is_wanted[name] for name in (b"gzip", b"x-gzip", b"*") if name in is_wanted), False)


@lru_cache(maxsize=256)
def _unix_time(date: bytes) -> int:
    """Read an HTTP date, or return -1 for anything else. A date has at most one comma, and a list of them has more."""
    try:
        parts = parsedate_tz(date.decode("latin-1"))
        return mktime_tz(parts) if parts and date.count(b",") <= 1 else -1
    except (ValueError, OverflowError, IndexError):
        return -1
