"""Mends, in a tree that the schemas refuse, the order of elements and dates that are only too short.

The schemas would call each an error in their own terms, and skip the rest of its entry. Mending says what it is in
plain words, and lets them find what else is wrong.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from lxml import etree

from sitemap_pipeline.protocol import dates, parsing, xml
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.schema_errors import written_name

_DATES = "{*}lastmod", "{*}publication_date", "{*}expiration_date"
# The W3C's forms that the schemas lack: the regex, what the schemas want, and the replacement that completes it.
_SHORT_DATES = (
    (re.compile(r"(.{10}T\d\d:\d\d)(Z|[+-]\d\d:\d\d)"), "seconds", r"\1:00\2"),
    (re.compile(r"(\d{4}-\d\d)"), "a day", r"\1-01"),
    (re.compile(r"(\d{4})"), "a month and a day", r"\1-01-01"),
)


def mend(root: etree._Element, file: str) -> list[Finding]:
    """Changes the tree in place, and gives a finding for each change. The audited file itself is not touched."""
    return [*_put_in_order(root, file), *_complete_dates(root, file)]


def _put_in_order(root: etree._Element, file: str) -> Iterator[Finding]:
    """Sorts the children of each element that has them out of order, and reports its first such pair."""
    orders = parsing.element_orders()
    for parent in list(root.iter(*orders)):
        order = orders[str(parent.tag)]
        # An entry's extensions follow its own elements.
        ranked = [(order.get(str(child.tag), len(order)), child) for child in parent]
        for (rank, child), (next_rank, next_child) in pairwise(ranked):
            # An unknown element of the sitemap's namespace is wrong in any place, which the schemas will say.
            has_a_place = str(child.tag) in order or not _is_in_sitemap_namespace(child)
            if next_rank < rank and has_a_place:
                early, late = written_name(str(next_child.tag)), written_name(str(child.tag))
                rule = "schema" if _is_in_sitemap_namespace(parent) else "extension-order"
                yield Finding(rule, file, next_child.sourceline or 1, f"the schema wants <{early}> before <{late}>")
                parent[:] = [child for _, child in sorted(ranked, key=lambda pair: pair[0])]
                break


def _is_in_sitemap_namespace(element: etree._Element) -> bool:
    return str(element.tag).startswith(f"{{{xml.SITEMAP}}}")


def _complete_dates(root: etree._Element, file: str) -> Iterator[Finding]:
    for element in root.iter(*_DATES):
        text = (element.text or "").strip()
        for form, wanted, whole in _SHORT_DATES:
            found = form.fullmatch(text)
            if found and re.fullmatch(dates.W3C, found.expand(whole)):
                message = f'"{text}" is a W3C date, but the schema wants {wanted}'
                yield Finding("date-short", file, element.sourceline or 1, message)
                element.text = found.expand(whole)
