"""Turns an old sitemap's hreflang links into the site's terms: each URL's culture, and which URLs share a row key.

A "page" is one piece of content, and its "versions" are its URLs, at most one in each culture. A "chooser" is a URL
that is only a page's x-default, such as a `/` that asks for the visitor's language.

Old links are often one-way, leave out the page itself or contradict one another, while in the new sitemap all versions
link to all. So the links that most entries agree on are followed first, and a link that does not fit gets a remark:

    /en/a  links to  /en/a, /de/a
    /de/a  links to  /en/a, /de/a     Two entries agree, so /en/a and /de/a become one page.
    /en/b  links to  /en/b, /de/a     That page has an English version, so /en/b stays alone and this link is dropped.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from sitemap_pipeline.protocol import hreflang
from sitemap_pipeline.protocol.cultures import Culture

NO_CULTURE = "a link is dropped, as the site has no culture with its code on its origin"
PAGE_UNPLACED = "a page's links are dropped, as the site has no culture with its code on its origin"
SECOND_CODE = "a link is dropped, as its URL's culture lacks its code; add it, as in hreflang: [de, de-AT]"
CONTRADICTED = "a link is dropped, as other links give its page another version in that culture"
CHOOSER_TAKEN = "an x-default link is dropped, as it does not name one page's version or its own chooser"


class Link(NamedTuple):
    """One hreflang link, with its code in lower case and its absolute URL."""

    code: str
    href: str


class CultureMatcher:
    """Says which of the site's cultures a URL of the old sitemap belongs to. Cultures are given by their names."""

    def __init__(self, cultures: Mapping[str, Culture], canonical_origin: str) -> None:
        self._cultures = cultures
        self._codes = {name: culture.codes for name, culture in cultures.items()}
        self._canonical_origin = canonical_origin
        self.with_code = cache(self._with_code)
        self.near_code = cache(self._near_code)

    def _with_code(self, code: str) -> list[str]:
        """Lists the cultures that have exactly this hreflang code."""
        return [name for name, own in self._codes.items() if hreflang.canonical(code) in own]

    def _near_code(self, code: str) -> list[str]:
        """Lists the cultures with this code, or else those that differ only by a region, as `de` and `de-DE` do."""
        code = hreflang.canonical(code) or ""
        return self.with_code(code) or [
            name
            for name, own_codes in self._codes.items()
            if any(own.startswith(f"{code}-") or code.startswith(f"{own}-") for own in own_codes)
        ]

    def by_codes(self, url: str, codes: Sequence[str]) -> str | None:
        """Finds the culture of a URL to which links give these codes. An exact code wins over a near one."""
        exact = [name for code in codes for name in self.with_code(code)]
        if culture := self._best_for(url, exact):
            return culture
        near = [name for code in codes for name in self.near_code(code)]
        return self._best_for(url, near)

    def by_address(self, url: str) -> str | None:
        """Finds the culture of a URL that has no code, from its origin and its prefix."""
        return self._best_for(url, list(self._cultures))

    def by_news_language(self, url: str, language: str) -> str | None:
        return self._best_for(url, [name for name in self._codes if self.writes_news_in(name, language)])

    def writes_news_in(self, culture: str, language: str) -> bool:
        return hreflang.news_language(self._codes[culture][0]) == hreflang.news_language(language)

    def is_default(self, culture: str) -> bool:
        return self._cultures[culture].is_default

    def can_be_chooser(self, url: str) -> bool:
        return url.startswith(f"{self._canonical_origin}/")

    def _best_for(self, url: str, names: Sequence[str]) -> str | None:
        """Of these cultures on the URL's origin, picks the one with the longest prefix of it, or else the first."""
        prefix_lengths = {}
        for name in names:
            culture = self._cultures[name]
            if url.startswith(f"{culture.origin}/"):
                has_prefix = f"{url}/".startswith(f"{culture.base}/")
                prefix_lengths[name] = len(culture.base) if has_prefix else 0
        return max(prefix_lengths, key=prefix_lengths.__getitem__, default=None)


class Translations:
    """Groups URLs into pages when it is made, and then answers questions about each URL.

    A page is a dict such as `{"en-US": "/en/a", "de-DE": "/de/a", "x-default": "/"}`. Every URL with a culture starts
    as a page of its own. Joining two pages makes all their URLs share one dict in `_pages`.
    """

    def __init__(self, links: Mapping[str, tuple[Link, ...]], matcher: CultureMatcher) -> None:
        """`links` has the links of each listed URL that has any."""
        self._links = links
        self._matcher = matcher
        self._codes = _codes_by_url(links)
        self._x_defaults = {
            link.href for entry_links in links.values() for link in entry_links if link.code == hreflang.DEFAULT
        }
        self._pages: dict[str, dict[str, str]] = {}
        self._cultures: dict[str, str] = {}
        self._named_versions: dict[tuple[Link, ...], tuple[str, ...]] = {}
        for url in self.urls():
            if culture := self._find_culture(url):
                self._cultures[url] = culture
                self._pages[url] = {culture: url}
        linking_urls = self._by_agreement()
        for versions in dict.fromkeys(map(self._versions, linking_urls)):
            self._join_versions(versions)
        # A chooser's own links come first, as many sitemaps give every page the home page as its x-default.
        for url in sorted(linking_urls, key=lambda url: url in self._cultures):
            self._join_x_default(url)

    def urls(self) -> list[str]:
        """Every URL that has a link or that a link names."""
        return list(dict.fromkeys([*self._links, *self._codes, *sorted(self._x_defaults)]))

    def culture(self, url: str) -> str | None:
        return self._cultures.get(url)

    def row_key(self, url: str) -> str:
        """Gives the key that all versions of this URL's page share, which is the first of their URLs."""
        return min(self._pages[url].values()) if url in self._pages else url

    def is_translated(self, url: str) -> bool:
        return len(set(self._pages.get(url, {}).values())) > 1

    def is_unusual_x_default(self, url: str) -> bool:
        """Whether this version is its page's x-default although its culture is not the site's default."""
        if not self.is_translated(url) or self._pages[url].get(hreflang.DEFAULT) != url:
            return False
        return self._cultures[url] != hreflang.DEFAULT and not self._matcher.is_default(self._cultures[url])

    def dropped_links(self, url: str) -> Iterator[tuple[str, Link]]:
        """Yields the reason and the link, for each link of this URL that the new sitemap will not have."""
        page = self._pages.get(url, {})
        for link in self._links.get(url, ()):
            culture = self._cultures.get(link.href)
            if not page and link != (hreflang.DEFAULT, url):
                yield PAGE_UNPLACED, link
            elif link.code == hreflang.DEFAULT:
                if page.get(hreflang.DEFAULT, url) != link.href:
                    yield CHOOSER_TAKEN, link
            elif culture is None or culture == hreflang.DEFAULT:
                yield NO_CULTURE, link
            elif culture not in self._matcher.near_code(link.code):
                yield SECOND_CODE, link
            elif page.get(culture) != link.href:
                yield CONTRADICTED, link

    def _find_culture(self, url: str) -> str | None:
        if url in self._codes:
            return self._matcher.by_codes(url, self._codes[url])
        return None if url in self._x_defaults else self._matcher.by_address(url)

    def _by_agreement(self) -> list[str]:
        """Lists the URLs that have links. The more entries name the same set of versions, the earlier they come."""
        versions = {url: frozenset(self._versions(url)) for url in self._links}
        votes = Counter(versions.values())
        return sorted(versions, key=lambda url: (-votes[versions[url]], url))

    def _versions(self, url: str) -> tuple[str, ...]:
        """Gives the versions that an entry names, those first whose code is exactly a culture's, and then itself."""
        links = self._links[url]
        named = self._named_versions.get(links)
        if named is None:
            usable = [link for link in links if link.code != hreflang.DEFAULT and link.href in self._pages]
            usable.sort(key=lambda link: not self._matcher.with_code(link.code))
            named = self._named_versions[links] = tuple(link.href for link in usable)
        return (*named, url) if url in self._pages and url not in named else named

    def _join_versions(self, versions: Sequence[str]) -> None:
        """Joins each version's page to the first one's, unless the two have a culture in common."""
        pages = [self._pages[version] for version in versions]
        for other in pages[1:]:
            if pages[0].keys().isdisjoint(other):
                pages[0].update(other)
                self._pages.update(dict.fromkeys(other.values(), pages[0]))

    def _join_x_default(self, url: str) -> None:
        """Gives this entry's page the x-default that the entry names, unless the page has one already.

        That must be a version of the page, or a URL of no page, which becomes its chooser. It never joins two pages.
        """
        default = next((link.href for link in self._links[url] if link.code == hreflang.DEFAULT), None)
        # A chooser, too, may leave itself out of its links.
        if default is None and url in self._x_defaults and url not in self._pages:
            default = url
        versions = (url,) if url in self._pages else self._versions(url)
        if default is None or not versions:
            return
        page = self._pages[versions[0]]
        if hreflang.DEFAULT in page:
            return
        if default in page.values():
            page[hreflang.DEFAULT] = default
        elif default not in self._pages and self._matcher.can_be_chooser(default):
            page[hreflang.DEFAULT] = default
            self._pages[default] = page
            self._cultures[default] = hreflang.DEFAULT


def _codes_by_url(links: Mapping[str, tuple[Link, ...]]) -> dict[str, list[str]]:
    """The language codes of each URL that has any: those that it gives itself, else those that others give it."""
    own = {
        url: [code for code, href in entry_links if href == url and code != hreflang.DEFAULT]
        for url, entry_links in links.items()
    }
    by_others: dict[str, Counter[str]] = defaultdict(Counter)
    for entry_links, entries in Counter(links.values()).items():
        for code, href in entry_links:
            if code != hreflang.DEFAULT and not own.get(href):
                by_others[href][code] += entries
    likeliest_first = {href: [code for code, _ in codes.most_common()] for href, codes in by_others.items()}
    return likeliest_first | {url: codes for url, codes in own.items() if codes}
