"""A manifest lists a whole set of sitemap files, and the reads of the sources that they were built from."""

from pydantic import AliasChoices, Field

from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication import public_names
from sitemap_pipeline.publication.records import Record, Value, digest_of

Counts = dict[str, dict[str, int]]
"""Numbers of URLs, by source and then by culture."""


class Chunk(Value):
    """One sitemap file. It holds a source's pages in one culture, from `first_key` to `last_key` in row key order."""

    source: str
    culture: str
    news: bool = False
    number: int = 0
    origin: str
    base_path: str = ""
    urls: int = 0
    size: int = 0
    """The file's size in bytes, uncompressed."""
    gzip_size: int | None = None
    """The number of its gzip bytes. It is None for a chunk that release 0.1 stored."""
    first_key: str = ""
    last_key: str = ""
    crc32: int | None = None
    """The checksum of its XML."""
    object_key: str = Field(default="", validation_alias=AliasChoices("object_key", "key"))
    """Where its gzip bytes are. It is empty while the chunk is only planned. Format 1 calls it `key`."""

    @property
    def name(self) -> str:
        return public_names.chunk_name(self.source, self.culture, self.number, news=self.news)

    @property
    def url(self) -> str:
        return self.origin + public_names.path_of(self.base_path, self.name)

    @property
    def digest(self) -> str:
        return digest_of(self.object_key)


class Manifest(Record):
    canonical_origin: str
    base_path: str = ""
    """The folder below which the sitemaps are served, such as /docs."""
    index_name: str = "sitemap.xml"
    extra_sitemaps: list[str] = []
    """The absolute URLs of other programs' sitemaps, which the index on their host lists too."""
    cultures: dict[str, Culture]
    urls_per_file: int
    saved_scope: dict[str, str] = {}
    """Those of the settings that choose a set's URLs which an operator had saved. The drop guard compares them."""
    snapshots: dict[str, dict[str, str]]
    """For each enabled source, the object key of the snapshot behind each of its cultures."""
    plan: str = ""
    """The object key of the plan that says what became of the snapshots' pages."""
    chunks: list[Chunk]
    news_expires_at: int | None = None
    """When the oldest article in a news file becomes too old for it."""

    @property
    def urls(self) -> int:
        return sum(chunk.urls for chunk in self.chunks if not chunk.news)

    def counts(self) -> Counts:
        """Count the URLs of each enabled source and culture. News files only repeat URLs."""
        counts = {source: dict.fromkeys(cultures, 0) for source, cultures in self.snapshots.items()}
        for chunk in self.chunks:
            if not chunk.news:
                counts[chunk.source][chunk.culture] = counts[chunk.source].get(chunk.culture, 0) + chunk.urls
        return counts

    def serves_the_same_as(self, other: "Manifest") -> bool:
        return self._served() == other._served()

    def origins(self) -> list[str]:
        return list(dict.fromkeys([self.canonical_origin, *(culture.origin for culture in self.cultures.values())]))

    def _served(self) -> object:
        files = [(chunk.url, chunk.digest) for chunk in self.chunks]
        return self.canonical_origin, self.base_path, self.index_name, self.extra_sitemaps, files
