"""Checks one file of an audit: the gate's rules, and what can only be wrong with someone else's file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl
from lxml import etree

from sitemap_pipeline.inspection.audit_mending import mend
from sitemap_pipeline.protocol import dates, parsing, urls, xml
from sitemap_pipeline.protocol.hosts import unfit_for_crawlers
from sitemap_pipeline.validation.document import BARE_AMPERSAND, LASTMOD, LOC, SitemapDocument, check_tree, read_tree
from sitemap_pipeline.validation.file_checks import FileContext, check_file, with_hashes
from sitemap_pipeline.validation.findings import Finding, capped, for_rows
from sitemap_pipeline.validation.schema_errors import schema_findings

UrlFilter = Callable[[str], bool]

_DAY_SECONDS = 86_400


def audit_file(data: bytes, context: FileContext, url_filter: UrlFilter | None) -> SitemapDocument:
    """Checks a file's uncompressed bytes, which hold XML or a list of URLs.

    The document that it gives has all the file's findings, and entries with their hashes and a `file` column, ready for
    `AuditedSet`. With a `url_filter`, only the pages that it accepts count.
    """
    document = _parse_past_small_faults(_url_list_as_xml(data), context, url_filter)
    entries = with_hashes(document.entries).with_columns(file=pl.lit(context.file))
    origins = _origins(entries)
    if document.kind == "sitemapindex":
        context = replace(context, scope=None, disallowed=None)
    elif context.scope is None and origins.height:
        # A local file could stand anywhere, but only on one origin.
        commonest = origins.sort("len", "origin", descending=[True, False])["origin"][0]
        context = replace(context, scope=f"{commonest}/")
    findings = list(check_file(document, len(data), context))
    for origin, count, line in origins.iter_rows():
        if kind := unfit_for_crawlers(origin):
            findings.append(Finding("host", context.file, line, f"{origin[:200]} is {kind}; URLs on it: {count:,}"))
    return SitemapDocument(document.kind, entries, findings)


def _origins(entries: pl.DataFrame) -> pl.DataFrame:
    """Each `origin` in the file, with its number of URLs as `len` and the `line` of the first."""
    first = re.match(urls.ABSOLUTE, entries["loc"][0]) if entries.height else None
    # Nearly every file has one origin, which is far faster to confirm than to extract.
    if first and entries["loc"].str.starts_with(f"{first[0]}/").all():
        return pl.DataFrame({"origin": first[0], "len": entries.height, "line": entries["line"][0]})
    origins = entries.select("line", origin=pl.col("loc").str.extract(urls.ABSOLUTE, 0)).drop_nulls()
    return origins.group_by("origin", maintain_order=True).agg(pl.len(), pl.col("line").first())


def _parse_past_small_faults(data: bytes, context: FileContext, url_filter: UrlFilter | None) -> SitemapDocument:
    """Parses a file, and mends in memory the faults that would hide others, such as a bare `&`.

    Each of them is still a finding. A crawler would give up there, but reading on shows the rest in one go.
    """
    file, findings = context.file, []
    mended = parsing.declaration_first(data)
    if mended != data:
        findings.append(Finding("xml", file, 1, "white space stands before the XML declaration"))
    root = read_tree(mended, file)
    if isinstance(root, Finding) and root.rule == "ampersand":
        lines = [number for number, line in enumerate(mended.split(b"\n"), 1) if BARE_AMPERSAND.search(line)]
        findings += [replace(root, line=line) for line in lines]
        root = read_tree(BARE_AMPERSAND.sub(b"&amp;", mended), file)
    if isinstance(root, Finding):
        return SitemapDocument(findings=capped([*findings, root]))
    if url_filter and len(root):
        _remove_unwanted(root, url_filter)
        if not len(root):
            # The schemas refuse a file without entries, but here only the filter has emptied it.
            return check_tree(root, file, findings)
    is_refused = schema_findings(root, file) is not None
    if is_refused:
        findings += mend(root, file)
        findings += schema_findings(root, file) or []
    document = check_tree(root, file, findings)
    document.findings += _implausible_dates(root, document.lastmods, context)
    return document


def _remove_unwanted(root: etree._Element, url_filter: UrlFilter) -> None:
    for page in root.findall(f"{{{xml.SITEMAP}}}url"):
        if not url_filter(page.findtext(LOC, "").strip()):
            root.remove(page)


def _implausible_dates(root: etree._Element, lastmods: pl.Series, context: FileContext) -> Iterator[Finding]:
    tomorrow = xml.timestamp(context.now + _DAY_SECONDS)[:10]
    is_far = (lastmods < dates.EARLIEST) | (lastmods.str.head(10) > tomorrow)
    if is_far.any():
        lines = [lastmod.sourceline for lastmod in root.iter(LASTMOD)]
        rows = pl.DataFrame({"line": lines, "lastmod": lastmods}).filter(is_far & lastmods.str.contains(r"^\d{4}-"))
        yield from for_rows("date-implausible", context.file, rows, "lastmod is {lastmod}")


def _url_list_as_xml(data: bytes) -> bytes:
    """Rewrites a text sitemap as XML, with each URL on the line that it had. Other data is given back as it is."""
    if not re.match(rb"(?i)(\xef\xbb\xbf)?\s*https?://", data):
        return data
    lines = (xml.clean(line) for line in re.split("\r\n?|\n", data.decode("utf-8-sig", errors="replace")))
    entries = "\n".join(f"<url>{xml.element('loc', line)}</url>" if line else "" for line in lines)
    return f'<urlset xmlns="{xml.SITEMAP}">{entries}</urlset>'.encode()
