"""A manifest lists a whole set of sitemap files."""

from collections import Counter

from sitemap_pipeline.config.types import fold
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.records import Record, Value, digest_of


class Chunk(Value):
    source: str
    culture: str
    news: bool = False
    number: int
    origin: str
    base_path: str = ""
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
        return f"{self.origin}{self.base_path}/{self.name}"

    @property
    def digest(self) -> str:
        return digest_of(self.key)

    @property
    def summary_key(self) -> str:
        return self.key.replace("chunks/", "summaries/")


class Manifest(Record):
    canonical_origin: str
    base_path: str = ""
    """The folder below which the sitemaps are served, such as /docs."""
    index_name: str = "sitemap.xml"
    extra_sitemaps: list[str] = []
    """The absolute URLs of other programs' sitemaps, which the index on their host lists too."""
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
