"""Reads any sitemap or index with lxml, and checks each entry against our schemas and our own rules.

`parse` does it all: it takes a file's bytes and gives a `SitemapDocument`. A fault in the file is a finding in that
document, never an exception. The audit calls the two halves, `read_tree` and `check_tree`, and mends the tree between
them. The rules for a file as a whole are in `file_checks`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl
from lxml import etree

from sitemap_pipeline.protocol import parsing, xml
from sitemap_pipeline.validation.extensions import Extensions, check_extensions
from sitemap_pipeline.validation.findings import Finding, capped
from sitemap_pipeline.validation.schema_errors import schema_findings
from sitemap_pipeline.validation.values import ValueChecker

_EXTENSION_COLUMNS = {
    "links": pl.String,
    "own": pl.UInt32,
    "all_links": pl.UInt32,
    "news_date": pl.String,
    "media": pl.String,
}
ENTRIES = {"line": pl.UInt32, "loc": pl.String, **_EXTENSION_COLUMNS}
"""The columns of a file's entries. `Extensions` describes those after `loc`."""

LOC, LASTMOD = f"{{{xml.SITEMAP}}}loc", f"{{{xml.SITEMAP}}}lastmod"
BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;)")


@dataclass
class SitemapDocument:
    """One sitemap file as it was read, with what is wrong in it."""

    kind: str = ""
    """urlset or sitemapindex; empty if the file is neither."""
    entries: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=ENTRIES))
    findings: list[Finding] = field(default_factory=list)
    lastmods: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    """The text of each `lastmod`, in the file's order."""


def parse(data: bytes, file: str) -> SitemapDocument:
    """Reads and checks uncompressed XML. `file` is the name that the findings will carry."""
    root = read_tree(data, file)
    if isinstance(root, Finding):
        return SitemapDocument(findings=[root])
    return check_tree(root, file, schema_findings(root, file) or [])


def read_tree(data: bytes, file: str) -> etree._Element | Finding:
    """Gives the root of a sitemap or an index, or the finding that says why the file is neither."""
    try:
        root: etree._Element = etree.fromstring(data, etree.XMLParser(remove_comments=True, **parsing.SAFE))
    except etree.XMLSyntaxError as error:
        return _syntax_finding(data, file, error)
    kind, line = str(root.tag).rpartition("}")[2], root.sourceline or 1
    if kind not in ("urlset", "sitemapindex"):
        return Finding("schema", file, line, f"the root is <{kind}>, not <urlset> or <sitemapindex>")
    if root.tag != f"{{{xml.SITEMAP}}}{kind}":
        return Finding("namespace", file, line, f"<{kind}> is not in the namespace {xml.SITEMAP}")
    return root


def check_tree(root: etree._Element, file: str, found_so_far: Iterable[Finding]) -> SitemapDocument:
    """Applies our own rules to a tree. `found_so_far`, such as what the schemas found, joins the findings."""
    checker = ValueChecker(file)
    lines = pl.Series([loc.sourceline for loc in root.iter(LOC)], dtype=pl.UInt32)
    entries = pl.DataFrame({"line": lines, "loc": checker.urls(root, LOC)})
    lastmods = checker.dates(root, LASTMOD)
    # Most files have no extensions, and then Python need not visit their entries one by one.
    if root.xpath("count(descendant::*) > count(descendant::own:*)", namespaces={"own": xml.SITEMAP}):
        entries = _with_extensions(entries, root, checker)
    else:
        defaults = Extensions()._asdict()
        columns = [pl.lit(defaults[name], dtype).alias(name) for name, dtype in _EXTENSION_COLUMNS.items()]
        entries = entries.with_columns(columns)
    findings = capped([*_prolog_findings(root, file), *found_so_far, *checker.findings])
    return SitemapDocument(etree.QName(root).localname, entries, findings, lastmods)


def _with_extensions(entries: pl.DataFrame, root: etree._Element, checker: ValueChecker) -> pl.DataFrame:
    """Adds each entry's extensions, and drops a `loc` that is not an entry's, such as one inside an image."""
    is_entry, found = [], []
    for loc, url in zip(root.iter(LOC), entries["loc"], strict=True):
        entry = next(loc.iterancestors())
        is_entry.append(entry.getparent() is root)
        if is_entry[-1]:
            found.append(check_extensions(entry, url, checker))
    entries = entries.filter(pl.Series(is_entry, dtype=pl.Boolean))
    return entries.hstack(pl.DataFrame(found, schema=_EXTENSION_COLUMNS, orient="row"))


def _prolog_findings(root: etree._Element, file: str) -> Iterator[Finding]:
    encoding = root.getroottree().docinfo.encoding or "UTF-8"
    if encoding.upper() not in ("UTF-8", "UTF8", "US-ASCII"):
        yield Finding("encoding", file, 1, f"the file is in {encoding}")
    if any(str(getattr(before, "target", "")) == "xml-stylesheet" for before in root.itersiblings(preceding=True)):
        yield Finding("styling", file, 1, "the file names a style sheet")


def _syntax_finding(data: bytes, file: str, error: etree.XMLSyntaxError) -> Finding:
    line = error.lineno or 1
    message = re.sub(r", line \d+, column \d+", "", error.msg or "no XML").strip().rstrip(".")
    is_reference = re.search("EntityRef|xmlParseEntityRef", message)
    if is_reference and BARE_AMPERSAND.search(data):
        return Finding("ampersand", file, line, "a bare & makes the whole file unreadable")
    if "declaration allowed only at the start" in message:
        message = "something stands before the XML declaration, if only a blank line"
    return Finding("encoding" if "encoding" in message.lower() else "xml", file, line, message)
