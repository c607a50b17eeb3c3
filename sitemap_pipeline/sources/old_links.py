"""Turns an old sitemap's hreflang links into the site's terms: each URL's culture, and which URLs share a key.

Old links are often one-way, leave out the page itself or contradict one another, while a page here has one version in
each culture and all of them link to all. So the links that most entries agree on are followed first, and a link that
does not fit with those gets a remark.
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
    code: str
    href: str


class CultureMatcher:
    """Says which of the site's cultures a URL of the old sitemap belongs to."""

    def __init__(self, cultures: Mapping[str, Culture], canonical_origin: str) -> None:
        self._cultures = cultures
        self._codes = {name: culture.codes for name, culture in cultures.items()}
        self._canonical_origin = canonical_origin
        self.with_code = cache(self._with_code)
        self.near_code = cache(self._near_code)

    def _with_code(self, code: str) -> list[str]:
        return [name for name, own in self._codes.items() if hreflang.canonical(code) in own]

    def _near_code(self, code: str) -> list[str]:
        """The cultures with this code, else those with its language where one of the two has no region."""
        code = hreflang.canonical(code) or ""
        return self.with_code(code) or [
            name
            for name, own_codes in self._codes.items()
            if any(own.startswith(f"{code}-") or code.startswith(f"{own}-") for own in own_codes)
        ]

    def by_codes(self, url: str, codes: Sequence[str]) -> str | None:
        exact = [name for code in codes for name in self.with_code(code)]
        return self._likeliest(url, exact) or self._likeliest(url, [n for code in codes for n in self.near_code(code)])

    def by_address(self, url: str) -> str | None:
        return self._likeliest(url, list(self._cultures))

    def by_news_language(self, url: str, language: str) -> str | None:
        return self._likeliest(url, [name for name in self._codes if self.writes_news_in(name, language)])

    def writes_news_in(self, culture: str, language: str) -> bool:
        return hreflang.news_language(self._codes[culture][0]) == hreflang.news_language(language)

    def is_default(self, culture: str) -> bool:
        return self._cultures[culture].is_default

    def can_be_chooser(self, url: str) -> bool:
        return url.startswith(f"{self._canonical_origin}/")

    def _likeliest(self, url: str, names: Sequence[str]) -> str | None:
        """Of the cultures that could list the URL, the one with the longest prefix of it, else the first."""
        fits = {}
        for name in names:
            culture = self._cultures[name]
            if url.startswith(f"{culture.origin}/"):
                fits[name] = len(culture.base) if f"{url}/".startswith(f"{culture.base}/") else 1
        return max(fits, key=fits.__getitem__, default=None)


class Translations:
    """The pages that the links make. A page is a mapping of cultures, and perhaps x-default, to URLs."""

    def __init__(self, links: Mapping[str, tuple[Link, ...]], matcher: CultureMatcher) -> None:
        """`links` has the links of each listed URL that has any."""
        self._links = links
        self._matcher = matcher
        self._codes = _codes_by_url(links)
        self._defaults = {link.href for said in links.values() for link in said if link.code == hreflang.DEFAULT}
        self._pages: dict[str, dict[str, str]] = {}
        self._cultures: dict[str, str] = {}
        self._named_versions: dict[tuple[Link, ...], tuple[str, ...]] = {}
        for url in self.urls():
            if culture := self._find_culture(url):
                self._cultures[url] = culture
                self._pages[url] = {culture: url}
        claims = self._claims()
        for versions in dict.fromkeys(map(self._versions, claims)):
            self._join_versions(versions)
        # A chooser's own links come first, as many sitemaps give every page the home page as its x-default.
        for url in sorted(claims, key=lambda url: url in self._cultures):
            self._join_default(url)

    def urls(self) -> list[str]:
        """Every URL that has a link or that a link names."""
        return list(dict.fromkeys([*self._links, *self._codes, *sorted(self._defaults)]))

    def culture(self, url: str) -> str | None:
        return self._cultures.get(url)

    def row_key(self, url: str) -> str:
        return min(self._pages[url].values()) if url in self._pages else url

    def is_translated(self, url: str) -> bool:
        return len(set(self._pages.get(url, {}).values())) > 1

    def is_unusual_default(self, url: str) -> bool:
        """Whether this version is its page's x-default although its culture is not the site's default."""
        if not self.is_translated(url) or self._pages[url].get(hreflang.DEFAULT) != url:
            return False
        return self._cultures[url] != hreflang.DEFAULT and not self._matcher.is_default(self._cultures[url])

    def dropped_links(self, url: str) -> Iterator[tuple[str, Link]]:
        """The links of a URL that the new sitemap will not have, each after the reason."""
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
        return None if url in self._defaults else self._matcher.by_address(url)

    def _claims(self) -> list[str]:
        """The URLs that have links, those first whose set of versions the most entries give."""
        versions = {url: frozenset(self._versions(url)) for url in self._links}
        votes = Counter(versions.values())
        return sorted(versions, key=lambda url: (-votes[versions[url]], url))

    def _versions(self, url: str) -> tuple[str, ...]:
        """The versions that an entry names, those first whose code is exactly a culture's, and then itself."""
        links = self._links[url]
        named = self._named_versions.get(links)
        if named is None:
            usable = [link for link in links if link.code != hreflang.DEFAULT and link.href in self._pages]
            usable.sort(key=lambda link: not self._matcher.with_code(link.code))
            named = self._named_versions[links] = tuple(link.href for link in usable)
        return (*named, url) if url in self._pages and url not in named else named

    def _join_versions(self, versions: Sequence[str]) -> None:
        pages = [self._pages[version] for version in versions]
        for other in pages[1:]:
            if pages[0].keys().isdisjoint(other):
                pages[0].update(other)
                self._pages.update(dict.fromkeys(other.values(), pages[0]))

    def _join_default(self, url: str) -> None:
        """A URL that no language claims is the chooser of one page. It never joins two pages into one."""
        default = next((link.href for link in self._links[url] if link.code == hreflang.DEFAULT), None)
        # A chooser, too, may leave itself out of its links.
        if default is None and url in self._defaults and url not in self._pages:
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
        url: [code for code, href in said if href == url and code != hreflang.DEFAULT] for url, said in links.items()
    }
    by_others: dict[str, Counter[str]] = defaultdict(Counter)
    for said, entries in Counter(links.values()).items():
        for code, href in said:
            if code != hreflang.DEFAULT and not own.get(href):
                by_others[href][code] += entries
    likeliest_first = {href: [code for code, _ in codes.most_common()] for href, codes in by_others.items()}
    return likeliest_first | {url: codes for url, codes in own.items() if codes}
