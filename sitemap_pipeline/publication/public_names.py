"""The indexes of a set, and the paths at which crawlers find its files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sitemap_pipeline.protocol import limits, xml
from sitemap_pipeline.publication.manifest import Chunk, Manifest


class Index(NamedTuple):
    origin: str
    name: str
    source: str | None
    chunks: list[Chunk]

    @property
    def url(self) -> str:
        return f"{self.origin}/{self.name}"

    def render(self, changed_at: Mapping[str, int]) -> bytes:
        return xml.index((chunk.url, changed_at.get(chunk.name)) for chunk in self.chunks)


def paths_of(manifest: Manifest) -> list[str]:
    return [f"/{index.name}" for index in indexes_of(manifest)] + [f"/{chunk.name}" for chunk in manifest.chunks]


def indexes_of(manifest: Manifest) -> Iterator[Index]:
    """The canonical host lists every chunk, and another host only its own. A full index goes on in `.2.xml`."""
    groups: dict[tuple[str, str | None], list[Chunk]] = defaultdict(list)
    for chunk in manifest.chunks:
        for origin in dict.fromkeys((manifest.canonical_origin, chunk.origin)):
            groups[origin, None].append(chunk)
            groups[origin, chunk.source].append(chunk)
    for (origin, source), chunks in groups.items():
        stem = f"sitemap-{source}" if source else "sitemap"
        for number, start in enumerate(range(0, len(chunks), limits.ENTRIES_PER_FILE), 1):
            name = f"{stem}.{number}.xml" if number > 1 else f"{stem}.xml"
            yield Index(origin, name, source, chunks[start : start + limits.ENTRIES_PER_FILE])
