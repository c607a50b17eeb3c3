"""A file that a host serves."""

from dataclasses import dataclass
from enum import Enum
from hashlib import sha256
from math import inf

from isal import isal_zlib

from sitemap_pipeline.publication.records import load
from sitemap_pipeline.store import Store

XML = "application/xml; charset=utf-8"
GZIP = "application/gzip"
TEXT = "text/plain; charset=utf-8"

GZIP_WINDOW = 31
"""zlib's `wbits` for the gzip format."""


class Kind(Enum):
    """What a public file is. A copy of the files is written in this order, so that each names only what is there."""

    CHUNK = "chunk"
    RETIRED_CHUNK = "retired chunk"
    INDEX = "index"
    INDEXNOW_KEY = "IndexNow key"
    ROBOTS = "robots.txt"


@dataclass(frozen=True)
class PublicFile:
    """One file, whose bytes are either in the store or at hand, and are gzip-compressed in both cases."""

    kind: Kind
    content_type: str
    digest: str
    """Changes whenever the content does."""
    size: int
    """The uncompressed bytes."""
    changed_at: int
    """When the content last changed for crawlers. After a run on a clock that was ahead, this lies in the future."""
    content: bytes | str
    """The gzip bytes, or their key in the store."""
    until: float = inf
    """When a retired chunk stops being served."""

    @classmethod
    def of(cls, kind: Kind, content_type: str, body: bytes, *, changed_at: int) -> "PublicFile":
        content = isal_zlib.compress(body, 1, GZIP_WINDOW)
        return cls(kind, content_type, sha256(body).hexdigest(), len(body), changed_at, content)

    def gzip_bytes(self, store: Store) -> bytes:
        """Stored bytes are checked against their digest."""
        return self.content if isinstance(self.content, bytes) else load(store, self.content)

    def body(self, store: Store) -> bytes:
        """The bytes that a crawler gets when it asks for no content coding."""
        data = self.gzip_bytes(store)
        if self.content_type == GZIP:
            return data
        return isal_zlib.decompress(data, GZIP_WINDOW, max(self.size, 1))
