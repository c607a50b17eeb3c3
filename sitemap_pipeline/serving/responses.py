"""HTTP answers: content coding, validators and conditional requests."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from email.utils import formatdate, mktime_tz, parsedate_tz
from functools import lru_cache
from typing import Any, NamedTuple

from isal import isal_zlib

Headers = list[tuple[bytes, bytes]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

# A slow client holds this much of a body, and no more.
PIECE_BYTES = 256 << 10


class Response(NamedTuple):
    status: int
    headers: Headers
    body: bytes | Iterable[bytes] = b""

    async def send(self, send: Send, *, with_body: bool) -> None:
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        if with_body and not isinstance(self.body, bytes):
            for piece in self.body:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        whole = self.body if with_body and isinstance(self.body, bytes) else b""
        await send({"type": "http.response.body", "body": whole})


def text(status: int, body: bytes, *extra: tuple[bytes, bytes]) -> Response:
    """Never cached: a 410 otherwise would be, and a switch must take effect at once."""
    headers = [(b"content-type", b"text/plain; charset=utf-8"), (b"content-length", b"%d" % len(body))]
    return Response(status, [*headers, (b"cache-control", b"no-store"), *extra], body)


OK = text(200, b"OK\n")
NOT_FOUND = text(404, b"Not found\n")
NOT_ALLOWED = text(405, b"Only GET and HEAD are allowed\n", (b"allow", b"GET, HEAD"))
GONE = text(410, b"Sitemaps are switched off\n")
UNAVAILABLE = text(503, b"Not available at the moment\n", (b"retry-after", b"60"))


class Variant(NamedTuple):
    """One file in one coding, at one second."""

    gzip: bool
    etag: bytes
    changed_at: int
    not_modified: Response
    found: Headers

    def is_held_by(self, request: dict[bytes, bytes]) -> bool:
        if (tags := request.get(b"if-none-match")) is not None:
            # With its quotes, the tag is found in a list and behind W/ alike.
            return self.etag in tags or tags.strip() == b"*"
        since = request.get(b"if-modified-since")
        return since is not None and _seconds(since[:64]) >= self.changed_at

    def with_content(self, data: bytes, size: int) -> Response:
        headers = [*self.found, (b"content-length", b"%d" % (len(data) if self.gzip else size))]
        if not self.gzip:
            return Response(200, headers, _inflated(data))
        return Response(200, headers, data if len(data) <= PIECE_BYTES else _pieces(data, PIECE_BYTES))


@lru_cache(maxsize=1024)
def variant_of(digest: str, changed_at: int, accept_encoding: bytes, now: int) -> Variant:
    gzip = _accepts_gzip(accept_encoding)
    etag = f'"{digest[:32]}{"-gzip" * gzip}"'.encode()
    validators = [
        (b"etag", etag),
        (b"last-modified", formatdate(min(changed_at, now), usegmt=True).encode()),
        # The server's own Date is cached, and could be earlier than Last-Modified.
        (b"date", formatdate(now, usegmt=True).encode()),
        (b"vary", b"Accept-Encoding"),
        (b"cache-control", b"no-cache"),
    ]
    found = [
        *validators,
        (b"content-type", b"application/xml; charset=utf-8"),
        *[(b"content-encoding", b"gzip")] * gzip,
    ]
    return Variant(gzip, etag, changed_at, Response(304, validators), found)


def _pieces(data: bytes, size: int) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))


def _inflated(data: bytes) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(wbits=31)
    for piece in _pieces(data, PIECE_BYTES // 4):
        while not inflater.eof and (plain := inflater.decompress(piece, PIECE_BYTES)):
            yield plain
            piece = inflater.unconsumed_tail


def _accepts_gzip(header: bytes) -> bool:
    codings = (each.partition(b";") for each in header.lower().replace(b" ", b"").split(b","))
    wanted = {name: not re.fullmatch(rb"q=0(\.0*)?", weight) for name, _, weight in codings}
    return wanted.get(b"gzip", wanted.get(b"x-gzip", wanted.get(b"*", False)))


@lru_cache(maxsize=256)
def _seconds(date: bytes) -> int:
    try:
        parts = parsedate_tz(date.decode("latin-1"))
        return mktime_tz(parts) if parts else -1
    except (ValueError, OverflowError, IndexError):
        return -1
