"""A whole set of sitemap files, and the public names in it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sitemap_pipeline.config.types import fold
from sitemap_pipeline.protocol import limits, xml
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.records import Record, Value, digest_of


class Chunk(Value):
    source: str
    culture: str
    news: bool = False
    number: int
    origin: str
    urls: int
    size: int
    """Uncompressed bytes."""
    first_key: str
    last_key: str
    fingerprint: str
    """Covers all that shapes the bytes."""
    key: str = ""
    """Where the gzip bytes are stored. Empty while the chunk is only planned."""

    @property
    def name(self) -> str:
        return f"sitemap-{self.source}-{fold(self.culture)}{'-news' * self.news}-{self.number}.xml"

    @property
    def url(self) -> str:
        return f"{self.origin}/{self.name}"

    @property
    def digest(self) -> str:
        return digest_of(self.key)

    @property
    def summary_key(self) -> str:
        return self.key.replace("chunks/", "summaries/")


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


class Manifest(Record):
    canonical_origin: str
    cultures: dict[str, Culture]
    urls_per_file: int
    snapshots: dict[str, dict[str, str]]
    """For each enabled source, the key of the snapshot behind each of its cultures."""
    chunks: list[Chunk]
    news_expires_at: int | None = None
    """When the oldest article in a news file becomes too old for it."""

    @property
    def urls(self) -> int:
        return sum(self.counts().values())

    def counts(self) -> Counter[tuple[str, str]]:
        """URLs by source and culture. News files only repeat URLs."""
        counts: Counter[tuple[str, str]] = Counter()
        for chunk in self.chunks:
            counts[chunk.source, chunk.culture] += 0 if chunk.news else chunk.urls
        return counts

    def serves_the_same_as(self, other: "Manifest") -> bool:
        ours, theirs = ([(chunk.url, chunk.digest) for chunk in each.chunks] for each in (self, other))
        return ours == theirs and self.canonical_origin == other.canonical_origin

    def origins(self) -> list[str]:
        return list(dict.fromkeys([self.canonical_origin, *(culture.origin for culture in self.cultures.values())]))

    def paths(self) -> list[str]:
        return [f"/{index.name}" for index in self.indexes()] + [f"/{chunk.name}" for chunk in self.chunks]

    def indexes(self) -> Iterator[Index]:
        """The canonical host lists every chunk, and another host only its own. A full index goes on in `.2.xml`."""
        groups: dict[tuple[str, str | None], list[Chunk]] = defaultdict(list)
        for chunk in self.chunks:
            for origin in dict.fromkeys((self.canonical_origin, chunk.origin)):
                groups[origin, None].append(chunk)
                groups[origin, chunk.source].append(chunk)
        for (origin, source), chunks in groups.items():
            stem = f"sitemap-{source}" if source else "sitemap"
            for number, start in enumerate(range(0, len(chunks), limits.ENTRIES_PER_FILE), 1):
                name = f"{stem}.{number}.xml" if number > 1 else f"{stem}.xml"
                yield Index(origin, name, source, chunks[start : start + limits.ENTRIES_PER_FILE])
