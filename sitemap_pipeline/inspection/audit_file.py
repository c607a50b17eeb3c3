"""Checks one file of an audit: the gate's rules, and what can only be wrong with someone else's file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl
from lxml import etree

from sitemap_pipeline.inspection.audit_mending import mend
from sitemap_pipeline.protocol import dates, parsing, urls, xml
from sitemap_pipeline.protocol.hosts import unfit_for_crawlers
from sitemap_pipeline.validation.document import BARE_AMPERSAND, LASTMOD, LOC, Document, check_tree, read_tree
from sitemap_pipeline.validation.file_checks import Place, check_file, with_hashes
from sitemap_pipeline.validation.findings import SHOWN_PER_RULE, Finding, for_rows
from sitemap_pipeline.validation.schema_errors import schema_findings

UrlFilter = Callable[[str], bool]

_DAY_SECONDS = 86_400


def audit_file(data: bytes, place: Place, keep: UrlFilter | None) -> Document:
    """The entries come back with their hashes and their file. With `keep`, only the pages that it accepts count."""
    document = _parse_past_small_faults(_list_as_xml(data), place, keep)
    entries = with_hashes(document.entries).with_columns(file=pl.lit(place.file))
    origins = _origins(entries)
    if document.kind == "sitemapindex":
        place = replace(place, scope=None, disallowed=None)
    elif place.scope is None and origins.height:
        # A local file could stand anywhere, but only on one origin.
        commonest = origins.sort("len", "origin", descending=[True, False])["origin"][0]
        place = replace(place, scope=f"{commonest}/")
    findings = list(check_file(document, len(data), place))
    for origin, count, line in origins.iter_rows():
        if kind := unfit_for_crawlers(origin):
            findings.append(Finding("host", place.file, line, f"{origin[:200]} is {kind}; URLs on it: {count:,}"))
    return Document(document.kind, entries, findings)


def _origins(entries: pl.DataFrame) -> pl.DataFrame:
    """Each `origin` in the file, with its number of URLs as `len` and the `line` of the first."""
    first = re.match(urls.ABSOLUTE, entries["loc"][0]) if entries.height else None
    if first and entries["loc"].str.starts_with(f"{first[0]}/").all():
        return pl.DataFrame({"origin": first[0], "len": entries.height, "line": entries["line"][0]})
    origins = entries.select("line", origin=pl.col("loc").str.extract(urls.ABSOLUTE, 0)).drop_nulls()
    return origins.group_by("origin", maintain_order=True).agg(pl.len(), pl.col("line").first())


def _parse_past_small_faults(data: bytes, place: Place, keep: UrlFilter | None) -> Document:
    """A crawler gives up at the first of these. Reading on shows the rest in one go."""
    file, findings = place.file, []
    if (mended := parsing.declaration_first(data)) is not data:
        findings.append(Finding("xml", file, 1, "white space stands before the XML declaration"))
    root = read_tree(mended, file)
    if isinstance(root, Finding) and root.rule == "ampersand":
        lines = [number for number, line in enumerate(mended.split(b"\n"), 1) if BARE_AMPERSAND.search(line)]
        findings += [replace(root, line=line) for line in lines[:SHOWN_PER_RULE]]
        root = read_tree(BARE_AMPERSAND.sub(b"&amp;", mended), file)
    if isinstance(root, Finding):
        return Document(findings=[*findings, root])
    if keep and len(root):
        _remove_unwanted(root, keep)
        if not len(root):
            return check_tree(root, file, findings)
    if schema_findings(root, file) is not None:
        findings += mend(root, file)
        findings += schema_findings(root, file) or []
    document = check_tree(root, file, findings)
    document.findings += _implausible_dates(root, document.lastmods, place)
    return document


def _remove_unwanted(root: etree._Element, keep: UrlFilter) -> None:
    for page in root.findall(f"{{{xml.SITEMAP}}}url"):
        if not keep(page.findtext(LOC, "").strip()):
            root.remove(page)


def _implausible_dates(root: etree._Element, lastmods: pl.Series, place: Place) -> Iterator[Finding]:
    tomorrow = xml.timestamp(place.now + _DAY_SECONDS)[:10]
    is_far = (lastmods < dates.EARLIEST) | (lastmods.str.head(10) > tomorrow)
    if is_far.any():
        lines = [lastmod.sourceline for lastmod in root.iter(LASTMOD)]
        rows = pl.DataFrame({"line": lines, "lastmod": lastmods}).filter(is_far & lastmods.str.contains(r"^\d{4}-"))
        yield from for_rows("date-implausible", place.file, rows, "lastmod is {lastmod}")


def _list_as_xml(data: bytes) -> bytes:
    """The protocol also allows one URL a line. Each becomes an entry on the same line."""
    if not re.match(rb"(?i)(\xef\xbb\xbf)?\s*https?://", data):
        return data
    lines = (xml.clean(line) for line in re.split("\r\n?|\n", data.decode("utf-8-sig", errors="replace")))
    entries = "\n".join(line and f"<url>{xml.element('loc', line)}</url>" for line in lines)
    return f'<urlset xmlns="{xml.SITEMAP}">{entries}</urlset>'.encode()
