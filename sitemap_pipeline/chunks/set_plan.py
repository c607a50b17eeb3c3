"""What the planner found in each window of a set. It is stored beside the manifest, for the next run to reuse.

A window holds the pages of about one part. Each of its row keys has a slot, which is one page in every culture:

    slot  key   en      de
    0     7     /pump   /pumpe
    1     8     /valve
    2     9             /hahn
"""

from sitemap_pipeline.publication.records import Record, Value, digest_of
from sitemap_pipeline.sources.tally import Tally


class UrlGroup(Value):
    """A slice of a window's URL hashes. Cultures that list the same paths share one."""

    count: int
    cultures: list[str]
    base_numbers: list[int]
    """The number of each culture's base."""


class WindowPlan(Value):
    """One window, which holds a source's row keys from `first_key` to `last_key`."""

    fingerprint: str
    """A digest of the parts behind the window, and of all in the site file and the settings that shapes an entry."""
    first_key: str
    last_key: str
    slots: int
    url_hashes: str
    """The object key of the hashes of the URLs that it would list, were there no duplicates, group after group."""
    url_details: str
    """The object key of a second hash of each of those URLs, and of its slot."""
    groups: list[UrlGroup]
    oldest_article: str | None = None
    """The date of the oldest article that is still in the news."""
    newest_aged_article: str | None = None
    """The date of the newest article that no longer is."""
    duplicates: str | None = None
    """The object key of its slots whose URL another page has, if there are any."""
    left_out: Tally = Tally()
    left_out_by_culture: dict[str, Tally] = {}

    @property
    def content(self) -> tuple[str, str, str | None]:
        """Two windows with the same content give the same entries."""
        return self.fingerprint, digest_of(self.duplicates or ""), self.oldest_article

    def has_the_same_news(self, fresh_after: str) -> bool:
        """Tell whether the same articles are in the news, now that those after this time are."""
        stay_aged = self.newest_aged_article is None or self.newest_aged_article <= fresh_after
        return stay_aged and (self.oldest_article is None or self.oldest_article > fresh_after)

    def may_list(self, culture: str, *, news: bool) -> bool:
        has_pages = any(culture in group.cultures for group in self.groups)
        return has_pages and (not news or self.oldest_article is not None)

    def object_keys(self) -> list[str]:
        keys = [self.url_hashes, self.url_details]
        return [*keys, self.duplicates] if self.duplicates else keys


class SetPlan(Record):
    hashing: str = ""
    """The signature of the `UrlHasher` behind the hashes."""
    cultures: dict[str, list[str]] = {}
    """By source, in the order in which they win a duplicate."""
    windows: dict[str, list[WindowPlan]] = {}
    """By source, in key order."""
    repeated_urls: str | None = None
    """The object key of the hashes of the URLs that several pages have, if there are any."""

    def object_keys(self) -> list[str]:
        keys = [key for windows in self.windows.values() for window in windows for key in window.object_keys()]
        return [*keys, self.repeated_urls] if self.repeated_urls else keys
