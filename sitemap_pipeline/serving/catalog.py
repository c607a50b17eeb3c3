"""A publication as the files that each host serves."""

from dataclasses import dataclass
from hashlib import sha256

from isal import isal_zlib

from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.pointer import Publication
from sitemap_pipeline.publication.public_names import indexes_of
from sitemap_pipeline.store import Store


@dataclass(frozen=True)
class File:
    digest: str
    size: int
    """Uncompressed bytes."""
    changed_at: int
    content: bytes | str
    """The gzip bytes, or their key in the store."""
    until: float = float("inf")


class Catalog:
    def __init__(self, store: Store, publication: Publication, *, dated: bool = True) -> None:
        self.store = store
        self.entry = publication.entry
        self.manifest = manifest = publication.manifest
        self.files: dict[str, dict[str, File]] = {origin: {} for origin in manifest.origins()}
        """By origin and path."""
        self.indexes: dict[str, list[str]] = {origin: [] for origin in manifest.origins()}
        """By origin, the URLs that its robots.txt names."""
        changed_at = publication.timeline.changed_at
        for retired in publication.timeline.retired:
            self._add(retired.chunk, retired.changed_at, retired.until)
        for chunk in manifest.chunks:
            self._add(chunk, changed_at[chunk.name], float("inf"))
        for index in indexes_of(manifest):
            text = index.render(changed_at if dated else {})
            file = File(sha256(text).hexdigest(), len(text), self.entry.published_at, isal_zlib.compress(text, 1, 31))
            self.files[index.origin][f"/{index.name}"] = file
            if index.source is None:
                self.indexes[index.origin].append(index.url)

    def _add(self, chunk: Chunk, changed_at: int, until: float) -> None:
        # The canonical host has every chunk, because a proxy may not pass the Host header on.
        for origin in (chunk.origin, self.manifest.canonical_origin):
            self.files[origin][f"/{chunk.name}"] = File(chunk.digest, chunk.size, changed_at, chunk.key, until)
