"""Checks, for the audit, how a sitemap file is served: redirects, content type, compression and caching headers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.watching.fetching import Fetcher, Reply, Unreachable


def check_answer(fetcher: Fetcher, file: str, reply: Reply) -> Iterator[Finding]:
    """Check the headers of a sitemap file. `reply` is the answer to a request that asked for no compression."""
    headers = reply.headers
    if reply.url != file:
        yield Finding("http", file, 1, f"it redirects to {reply.url[:200]}")
    if headers.get("content-encoding", "identity") != "identity":
        yield Finding("compressed-only", file, 1, "it is sent compressed to a client that did not ask for that")
    elif not re.search("xml|gzip|text/plain|octet-stream", kind := headers.get("content-type", "nothing")):
        yield Finding("http", file, 1, f"it is served as {kind[:80]}")
    # A date that is missing or unreadable cannot be compared.
    with suppress(KeyError, ValueError, TypeError):
        if parsedate_to_datetime(headers["last-modified"]) > parsedate_to_datetime(headers["date"]):
            yield Finding("http", file, 1, "its Last-Modified is later than its Date")
    with suppress(Unreachable):
        yield from _check_caching(fetcher, file, reply)


def _check_caching(fetcher: Fetcher, file: str, reply: Reply) -> Iterator[Finding]:
    """Requests the file again with its ETag, and again with gzip allowed, and compares the headers."""
    etag = reply.headers.get("etag")
    if etag and fetcher.get(reply.url, limit=1, cut=True, headers={"If-None-Match": etag}).status != 304:
        yield Finding("http", file, 1, "its own ETag in If-None-Match does not give a 304")
    gzip_headers = fetcher.get(reply.url, limit=1, cut=True, headers={"Accept-Encoding": "gzip"}).headers
    if gzip_headers.get("content-encoding") == reply.headers.get("content-encoding"):
        return
    if "accept-encoding" not in gzip_headers.get("vary", "").lower():
        yield Finding("http", file, 1, "it is gzipped on request, without Vary: Accept-Encoding")
    if etag and gzip_headers.get("etag") == etag and not etag.startswith("W/"):
        yield Finding("http", file, 1, "its gzip and its plain form have the same strong ETag")
