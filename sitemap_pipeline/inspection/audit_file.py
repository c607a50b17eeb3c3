"""One file of an audit: the gate's checks, and what can only be wrong with someone else's file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from sitemap_pipeline.protocol import dates, parsing, urls, xml
from sitemap_pipeline.protocol.hosts import unfit_for_crawlers
from sitemap_pipeline.validation.document import BARE_AMPERSAND, Document, parse
from sitemap_pipeline.validation.file_checks import Place, check_file, with_hashes
from sitemap_pipeline.validation.findings import SHOWN_PER_RULE, Finding, for_rows


def audit_file(data: bytes, place: Place, keep: Callable[[str], bool] | None) -> Document:
    """The entries come back with their hashes and their file."""
    file, size = place.file, len(data)
    document = _parse_past_small_faults(_list_as_xml(data), file, keep)
    entries = document.entries
    origins = entries["loc"].str.extract(urls.ABSOLUTE, 0)
    if document.kind == "sitemapindex":
        place = replace(place, scope=None, disallowed=None)
    elif place.scope is None and origins.count():
        # A local file could stand anywhere, but only on one origin.
        place = replace(place, scope=f"{origins.drop_nulls().mode().sort()[0]}/")
    findings = list(check_file(document, size, place))
    entries = with_hashes(entries).with_columns(file=pl.lit(file))
    findings += _unfit_hosts(entries.with_columns(origin=origins), file)
    day = pl.col("lastmod").str.head(10)
    implausible = day.str.contains(r"^\d{4}-") & ((day < dates.EARLIEST) | (day > xml.timestamp(place.now + 86_400)))
    findings += for_rows("date-implausible", file, entries.filter(implausible), "lastmod is {lastmod}")
    return Document(document.kind, entries, findings)


def _parse_past_small_faults(data: bytes, file: str, keep: Callable[[str], bool] | None) -> Document:
    """A crawler gives up at the first of these. Reading on shows the rest in one go."""
    findings = []
    if (mended := parsing.declaration_first(data)) is not data:
        findings.append(Finding("xml", file, 1, "white space stands before the XML declaration"))
    document = parse(mended, file, keep=keep)
    if document.findings and document.findings[0].rule == "ampersand":
        lines = [at for at, line in enumerate(mended.split(b"\n"), 1) if BARE_AMPERSAND.search(line)]
        findings += [replace(document.findings[0], line=line) for line in lines[:SHOWN_PER_RULE]]
        document = parse(BARE_AMPERSAND.sub(b"&amp;", mended), file, keep=keep)
    return replace(document, findings=findings + document.findings)


def _list_as_xml(data: bytes) -> bytes:
    """The protocol also allows one URL a line. Each becomes an entry on the same line."""
    if not re.match(rb"(?i)(\xef\xbb\xbf)?\s*https?://", data):
        return data
    lines = (xml.clean(line) for line in data.decode("utf-8-sig", errors="replace").split("\n"))
    entries = "\n".join(line and f"<url>{xml.element('loc', line)}</url>" for line in lines)
    return f'<urlset xmlns="{xml.SITEMAP}">{entries}</urlset>'.encode()


def _unfit_hosts(entries: pl.DataFrame, file: str) -> Iterator[Finding]:
    hosts = entries.drop_nulls("origin").group_by("origin", maintain_order=True).agg(pl.len(), pl.col("line").first())
    for origin, count, line in hosts.iter_rows():
        if kind := unfit_for_crawlers(origin):
            yield Finding("host", file, line, f"{origin[:200]} is {kind}; URLs on it: {count:,}")
