"""Names what can be wrong with a sitemap, how bad it is, and how to mend it.

A `Finding` is one fault in one file. Its `rule` is a key of RULES, which gives its severity and its fix.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from sitemap_pipeline.errors import printable

Severity = Literal["error", "warning"]

SHOWN_PER_RULE = 10


class Rule(NamedTuple):
    """A kind of fault, and how to mend it."""

    check: str
    """The gate's check that this rule belongs to."""
    severity: Severity
    fix: str


RULES = {
    "unreadable": Rule("stored_intact", "error", "Make the file available, whole."),
    "xml": Rule("valid_xml", "error", "Mend the XML at this place."),
    "ampersand": Rule("valid_xml", "error", "Write & as &amp;."),
    "encoding": Rule("valid_xml", "error", "Save the file as UTF-8."),
    "schema": Rule("valid_xml", "error", "Follow the protocol's elements, order and values."),
    "namespace": Rule("valid_xml", "error", "Use the namespace exactly as the protocol spells it."),
    "unknown-extension": Rule("valid_xml", "warning", "Remove it; search engines ignore it."),
    "styling": Rule("valid_xml", "warning", "Remove it; browsers are dropping XSL."),
    "relative-url": Rule("valid_xml", "error", "Write the scheme and the host too."),
    "url-encoding": Rule("valid_xml", "error", "Percent-encode it as UTF-8, and drop any fragment."),
    "date": Rule("valid_xml", "error", "Write YYYY-MM-DD, or a time with seconds and a zone."),
    "date-short": Rule("valid_xml", "warning", "Write YYYY-MM-DD, or a time with seconds and a zone."),
    "extension-order": Rule("valid_xml", "warning", "Swap them, so that strict validators accept the file too."),
    "video-duration": Rule("valid_xml", "warning", "Give 1 to 28,800 seconds, or leave the duration out."),
    "date-implausible": Rule("valid_xml", "warning", "Give the time that the page really changed, or none."),
    "video": Rule("valid_xml", "error", "Point to the media file or to the player."),
    "url-length": Rule("within_limits", "error", "Keep URLs between 12 and 2,047 characters."),
    "limit": Rule("within_limits", "error", "Split the file, or list fewer."),
    "news-age": Rule("within_limits", "warning", "Keep only the last two days in a news file."),
    "nested-index": Rule("within_limits", "error", "Name each index in robots.txt instead."),
    "scope": Rule("in_scope", "error", "List a URL in a file on its own origin, in its folder or above."),
    "disallowed": Rule("in_scope", "error", "Leave it out, or allow it in robots.txt."),
    "host": Rule("in_scope", "error", "Use the public host name."),
    "duplicate": Rule("no_duplicates", "error", "List each URL once."),
    "hreflang-code": Rule("hreflang_reciprocal", "error", "Use each code once: a language and an optional region."),
    "hreflang-self": Rule("hreflang_reciprocal", "error", "Add a link to the page itself."),
    "hreflang-return": Rule("hreflang_reciprocal", "error", "Give every version of a page the same links."),
    "incomplete": Rule("complete", "error", "Run generate_sitemap for all sources and cultures."),
    "empty": Rule("complete", "error", "`sitemap-pipeline check` previews each source."),
    "rejected-rows": Rule("rejected_rows", "error", "Mend the rows, or leave them out in the source."),
    "drop": Rule("drop_guard", "error", "If that is right, run once with --allow-drop (allow_drop in the Launchpad)."),
    # Only an audit, which goes over HTTP, can find these.
    "robots": Rule("audit", "error", "Serve robots.txt with status 200 as UTF-8 text, with absolute Sitemap lines."),
    "robots-advice": Rule("audit", "warning", "Keep to User-agent, Allow, Disallow and absolute Sitemap lines."),
    "compressed-only": Rule("audit", "warning", "Serve plain .xml too; some site-search crawlers read no gzip."),
    "http": Rule("audit", "warning", "Mend the server's answer."),
    "not-followed": Rule("audit", "warning", "Give that URL to the audit too."),
    "page": Rule("audit", "error", "List only canonical, indexable pages that answer 200."),
}


@dataclass(frozen=True)
class Finding:
    """One fault, at a line of a file. The line is 0 where the fault has none."""

    rule: str
    file: str
    line: int
    message: str
    count: int = 1
    """How many places this finding stands for."""

    @property
    def severity(self) -> Severity:
        return RULES[self.rule].severity

    @property
    def fix(self) -> str:
        return RULES[self.rule].fix

    def __str__(self) -> str:
        where = ""
        if self.line:
            where = f"{self.file}:{self.line}: "
        elif self.file:
            where = f"{self.file}: "
        return printable(f"{where}{self.message}. {self.fix}")


def for_rows(rule: str, file: str, rows: pl.DataFrame, message: str) -> Iterator[Finding]:
    """Yields a finding for each of the first rows, and one that counts the rest.

    `message` names columns, as in "{loc} is too long". The rows need a `line`, and a `file` column wins over `file`.
    """
    for row in rows.head(SHOWN_PER_RULE).iter_rows(named=True):
        values = {column: str(value)[:200] for column, value in row.items()}
        yield Finding(rule, row.get("file", file), row["line"], message.format(**values))
    if rows.height > SHOWN_PER_RULE:
        row = rows.row(SHOWN_PER_RULE, named=True)
        yield _and_more(rule, row.get("file", file), row["line"], rows.height - SHOWN_PER_RULE)


def capped(findings: Iterable[Finding]) -> list[Finding]:
    """Keeps the first SHOWN_PER_RULE of one file's findings for each rule, and adds one that counts the rest."""
    seen: Counter[str] = Counter()
    kept: list[Finding] = []
    first_cut: dict[str, Finding] = {}
    for finding in findings:
        seen[finding.rule] += finding.count
        if seen[finding.rule] <= SHOWN_PER_RULE:
            kept.append(finding)
        else:
            first_cut.setdefault(finding.rule, finding)
    for rule, finding in first_cut.items():
        more = seen[rule] - sum(each.count for each in kept if each.rule == rule)
        kept.append(_and_more(rule, finding.file, finding.line, more))
    return kept


def _and_more(rule: str, file: str, line: int, count: int) -> Finding:
    return Finding(rule, file, line, f"and {count:,} more of this kind from here on", count)
