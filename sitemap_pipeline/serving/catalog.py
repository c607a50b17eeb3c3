"""A catalog lays one publication out as public files: the indexes and the chunks of each of its hosts."""

import time
from math import inf

from sitemap_pipeline.publication import public_names
from sitemap_pipeline.publication.indexes import announced_indexes, indexes_of
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.pointer import Publication
from sitemap_pipeline.serving.files import GZIP, XML, Kind, PublicFile
from sitemap_pipeline.store import Store


class Catalog:
    """The sitemap files of one publication.

    Without `dated`, the indexes give no lastmod. With `compress`, chunks are gzip files, and the indexes name those.
    """

    def __init__(self, store: Store, publication: Publication, *, dated: bool = True, compress: bool = False) -> None:
        self.store = store
        self.publication = publication
        self.manifest = publication.manifest
        self.made_at = int(time.time())
        self.files: dict[str, dict[str, PublicFile]] = {origin: {} for origin in self.manifest.origins()}
        """The files by origin and then by path, such as `files["https://example.com"]["/sitemap.xml"]`."""
        self.announced = announced_indexes(self.manifest)
        """The URLs of the indexes that each origin's robots.txt names."""
        self._compress = compress

        changed_at = publication.timeline.changed_at
        for retired in publication.timeline.retired:
            if retired.chunk.origin in self.files and retired.chunk.base_path == self.manifest.base_path:
                self._add_chunk(retired.chunk, Kind.RETIRED_CHUNK, retired.changed_at, retired.until)
        lastmods = {}
        for chunk in self.manifest.chunks:
            path = self._add_chunk(chunk, Kind.CHUNK, changed_at[chunk.name], inf)
            if dated:
                lastmods[chunk.origin + path] = changed_at[chunk.name]

        self.outdated_at = min((when for when in lastmods.values() if when > self.made_at), default=inf)
        """A lastmod that lies in the future is left out. This is when the first such time will have come."""
        past_lastmods = {url: when for url, when in lastmods.items() if when <= self.made_at}
        for index in indexes_of(self.manifest, compress=compress):
            body = index.render(past_lastmods)
            file = PublicFile.of(Kind.INDEX, XML, body, changed_at=publication.entry.published_at)
            self.files[index.origin][index.path] = file

    def _add_chunk(self, chunk: Chunk, kind: Kind, changed_at: int, served_until: float) -> str:
        """Add a chunk to its host's files, and return its path."""
        name = public_names.compressed(chunk.name) if self._compress else chunk.name
        path = public_names.path_of(chunk.base_path, name)
        self.files[chunk.origin][path] = PublicFile(
            kind=kind,
            content_type=GZIP if self._compress else XML,
            digest=chunk.digest,
            size=chunk.size,
            gzip_size=chunk.gzip_size,
            changed_at=changed_at,
            object_key=chunk.object_key,
            served_until=served_until,
        )
        return path
