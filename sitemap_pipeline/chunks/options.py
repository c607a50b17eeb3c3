"""`Options` holds the settings that shape a set's files. Planning and rendering must use the same ones."""

from dataclasses import asdict, dataclass

from sitemap_pipeline.chunks.entries import RENDERER_VERSION, EntryMaker
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.windows import Window
from sitemap_pipeline.protocol import limits, xml
from sitemap_pipeline.publication.records import digest_of_json


@dataclass(frozen=True)
class Options:
    """These are a run's two settings for files, and its time in Unix seconds, which decides what is still news."""

    urls_per_file: int
    with_alternates: bool
    now: float

    @property
    def fresh_after(self) -> str:
        """Return the timestamp after which an article must be dated to be in the news."""
        return xml.timestamp(self.now - limits.NEWS_AGE.total_seconds())

    def maker(self, window: Window) -> EntryMaker:
        return EntryMaker(window, with_alternates=self.with_alternates, fresh_after=self.fresh_after)

    def most_urls(self, *, news: bool) -> int:
        """Return how many URLs an ordinary file, or a news file, may hold."""
        return min(self.urls_per_file, limits.NEWS_PER_FILE if news else limits.ENTRIES_PER_FILE)

    def shape_of(self, source: SourcePages) -> str:
        """Digest all that shapes a source's files, beside its pages and the time."""
        return digest_of_json(
            {
                "version": RENDERER_VERSION,
                "settings": [self.urls_per_file, self.with_alternates],
                "cultures": [asdict(culture) for culture in source.cultures.values()],
                "robots": [source.robots.allow, source.robots.disallow],
            }
        )
