"""A public file is an index, a chunk, a robots.txt or an IndexNow key file, as one host serves it."""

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
"""This value of zlib's `wbits` selects the gzip format."""


class Kind(Enum):
    """What a public file is. A retired chunk has left the indexes, and is served for those who hold an older one."""

    CHUNK = "chunk"
    RETIRED_CHUNK = "retired chunk"
    INDEX = "index"
    INDEXNOW_KEY = "IndexNow key"
    ROBOTS = "robots.txt"


@dataclass(frozen=True)
class PublicFile:
    """One file, kept as gzip bytes. A chunk's are in the store, under `object_key`. Any other's are `in_memory`."""

    kind: Kind
    content_type: str
    digest: str
    """This changes whenever the content does."""
    size: int
    """The number of bytes, uncompressed."""
    gzip_size: int | None
    """The number of gzip bytes. A manifest of release 0.1 does not give it for its chunks."""
    changed_at: int
    """When the content last changed for crawlers. After a run on a clock that was ahead, this lies in the future."""
    in_memory: bytes | None = None
    object_key: str = ""
    served_until: float = inf
    """When a retired chunk stops being served."""

    @classmethod
    def of(cls, kind: Kind, content_type: str, body: bytes, *, changed_at: int) -> "PublicFile":
        """Make a file that is kept in memory, from its uncompressed bytes."""
        data = isal_zlib.compress(body, 1, GZIP_WINDOW)
        return cls(kind, content_type, sha256(body).hexdigest(), len(body), len(data), changed_at, in_memory=data)

    def gzip_bytes(self, store: Store) -> bytes:
        """Return the gzip bytes. Those from the store are checked against their digest."""
        return load(store, self.object_key) if self.in_memory is None else self.in_memory

    def body(self, store: Store) -> bytes:
        """Return the bytes that a crawler gets when it asks for no content coding."""
        data = self.gzip_bytes(store)
        if self.content_type == GZIP:
            return data
        return isal_zlib.decompress(data, GZIP_WINDOW, max(self.size, 1))
