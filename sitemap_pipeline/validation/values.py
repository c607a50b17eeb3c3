"""Checks the URLs and dates in one file, more strictly than a schema can."""

import re
from collections.abc import Callable
from itertools import compress

import polars as pl
from lxml import etree

from sitemap_pipeline.protocol import dates, urls
from sitemap_pipeline.validation.findings import Finding

HOST = r"[Hh][Tt][Tt][Pp][Ss]?://(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?"

_PLAIN = f"[{urls.characters(urls.IN_REFERENCE)}]*"
_ENCODED_URL = re.compile(f"{HOST}(?:[/?]{_PLAIN}(?:{urls.ESCAPE}{_PLAIN})*)?")
_W3C_DATE = re.compile(dates.W3C)


class ValueChecker:
    """Collects the findings of one file.

    Each check gives the trimmed value back, right or wrong, and adds what is wrong with it to `findings`.
    """

    def __init__(self, file: str) -> None:
        self.file = file
        self.findings: list[Finding] = []

    def note(self, rule: str, element: etree._Element, message: str) -> None:
        self.findings.append(Finding(rule, self.file, element.sourceline or 1, message))

    def url(self, element: etree._Element, attribute: str | None = None) -> str:
        url = ((element.get(attribute) if attribute else element.text) or "").strip()
        if not _ENCODED_URL.fullmatch(url):
            if re.match("(?i)https?://[^/]", url):
                self.note("url-encoding", element, f'"{url[:200]}" has a character that URLs may not have')
            else:
                self.note("relative-url", element, f'"{url[:200]}" is not an absolute URL')
        return url

    def date(self, element: etree._Element) -> str:
        date = (element.text or "").strip()
        if not _W3C_DATE.fullmatch(date):
            self.note("date", element, f'"{date[:200]}" is not a W3C date')
        return date

    def urls(self, root: etree._Element, tag: str) -> pl.Series:
        """Checks the URL in every element of this name below the root, and gives them in order."""
        return _in_bulk(root, tag, _ENCODED_URL, self.url)

    def dates(self, root: etree._Element, tag: str) -> pl.Series:
        """Checks the date in every element of this name below the root, and gives them in order."""
        return _in_bulk(root, tag, _W3C_DATE, self.date)


def _in_bulk(
    root: etree._Element, tag: str, right: re.Pattern[str], check: Callable[[etree._Element], str]
) -> pl.Series:
    """Gives the elements' values. Polars passes those that match `right`, and the slower `check` gets the others."""
    values = pl.Series([element.text or "" for element in root.iter(tag)], dtype=pl.String)
    is_right = values.str.contains(f"^(?:{right.pattern})$")
    if is_right.all():
        return values
    others = compress(root.iter(tag), ~is_right)
    return values.scatter((~is_right).arg_true(), [check(element) for element in others])
