"""HTTP answers: content coding, validators and conditional requests."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from email.utils import formatdate, mktime_tz, parsedate_tz
from functools import lru_cache
from typing import Any, NamedTuple

from isal import isal_zlib

from sitemap_pipeline.serving.files import GZIP_WINDOW, TEXT, XML
from sitemap_pipeline.serving.gzip_bytes import BytesLost, GzipBytes

Headers = list[tuple[bytes, bytes]]
RequestHeaders = dict[bytes, bytes]
Send = Callable[[dict[str, Any]], Awaitable[None]]

# A body is sent in pieces of this size, so that a slow client holds only a few of them.
PIECE_BYTES = 256 << 10


def request_headers(lines: Sequence[tuple[bytes, bytes]]) -> RequestHeaders:
    """A request's headers by name. One that comes on several lines is joined into one list, as HTTP defines it."""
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
    body: bytes | Iterator[bytes] = b""

    async def send(self, send: Send, *, with_body: bool) -> None:
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        if not with_body:
            await send({"type": "http.response.body", "body": b""})
        elif isinstance(self.body, bytes):
            await send({"type": "http.response.body", "body": self.body})
        else:
            # An answer that ends short of its Content-Length is a failed download to every client.
            with suppress(BytesLost):
                for piece in self.body:
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                await send({"type": "http.response.body", "body": b""})


def text(status: int, body: bytes, *extra: tuple[bytes, bytes], cache_control: str = "no-store") -> Response:
    """A plain text. By default it is never cached: a 410 otherwise would be, and a switch must take effect at once."""
    headers = [(b"content-type", TEXT.encode()), (b"content-length", b"%d" % len(body))]
    return Response(status, [*headers, (b"cache-control", cache_control.encode()), *extra], body)


OK = text(200, b"OK\n")
NOT_FOUND = text(404, b"Not found\n")
NOT_ALLOWED = text(405, b"Only GET and HEAD are allowed\n", (b"allow", b"GET, HEAD"))
GONE = text(410, b"Sitemaps are switched off\n")
UNAVAILABLE = text(503, b"Not available at the moment\n", (b"retry-after", b"60"))


class Variant(NamedTuple):
    """The headers of one file in one coding, at one second."""

    gzip: bool
    etag: bytes
    not_modified: Response
    headers: Headers

    def is_held_by(self, request: RequestHeaders, changed_at: int, now: int) -> bool:
        """Whether the request says that its sender has these bytes already."""
        if (tags := request.get(b"if-none-match")) is not None:
            # With its quotes, the tag is found in a list and behind W/ alike.
            return self.etag in tags or tags.strip() == b"*"
        since = request.get(b"if-modified-since")
        # We never send a date that lies in the future, so such a date says nothing about what its sender has.
        return since is not None and changed_at <= _seconds(since[:64]) <= now

    def with_content(self, content: GzipBytes, size: int) -> Response:
        headers = [*self.headers, (b"content-length", b"%d" % (content.length if self.gzip else size))]
        if not self.gzip:
            return Response(200, headers, _inflated(content))
        if content.length <= PIECE_BYTES and (whole := content.in_memory) is not None:
            return Response(200, headers, whole)
        return Response(200, headers, content.pieces(PIECE_BYTES))

    def without_content(self, size: int) -> Response:
        """The answer to HEAD for a file that has not been read, whose gzip length is therefore not known."""
        if self.gzip:
            return Response(200, self.headers)
        return Response(200, [*self.headers, (b"content-length", b"%d" % size)])


@lru_cache(maxsize=1024)
def variant_of(digest: str, last_modified: int, cache_control: str, accept_encoding: bytes, now: int) -> Variant:
    gzip = _accepts_gzip(accept_encoding)
    etag = f'"{digest[:32]}-gzip"' if gzip else f'"{digest[:32]}"'
    validators = [
        (b"etag", etag.encode()),
        (b"last-modified", formatdate(min(last_modified, now), usegmt=True).encode()),
        # The server's own Date is cached, and could be earlier than Last-Modified.
        (b"date", formatdate(now, usegmt=True).encode()),
        (b"vary", b"Accept-Encoding"),
        (b"cache-control", cache_control.encode()),
    ]
    headers = [*validators, (b"content-type", XML.encode())]
    if gzip:
        headers.append((b"content-encoding", b"gzip"))
    return Variant(gzip, etag.encode(), Response(304, validators), headers)


def _inflated(content: GzipBytes) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(wbits=GZIP_WINDOW)
    for piece in content.pieces(PIECE_BYTES // 4):
        while not inflater.eof and (plain := inflater.decompress(piece, PIECE_BYTES)):
            yield plain
            piece = inflater.unconsumed_tail


def _accepts_gzip(header: bytes) -> bool:
    is_wanted = {}
    for coding in header.lower().replace(b" ", b"").split(b","):
        name, _, weight = coding.partition(b";")
        is_wanted[name] = not re.fullmatch(rb"q=0(\.0*)?", weight)
    return next((is_wanted[name] for name in (b"gzip", b"x-gzip", b"*") if name in is_wanted), False)


@lru_cache(maxsize=256)
def _seconds(date: bytes) -> int:
    """An HTTP date as a Unix time, or -1 for anything else. A date has at most one comma, and a list of them more."""
    try:
        parts = parsedate_tz(date.decode("latin-1"))
        return mktime_tz(parts) if parts and date.count(b",") <= 1 else -1
    except (ValueError, OverflowError, IndexError):
        return -1
