"""Reads a site's sitemaps as a crawler does: from robots.txt to the indexes, and from those to their files."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import polars as pl

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.inspection.answer_checks import check_answer
from sitemap_pipeline.inspection.audit_file import UrlFilter, audit_file
from sitemap_pipeline.inspection.audit_pages import check_listed_pages
from sitemap_pipeline.inspection.audit_set import AuditedSet
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import limits, parsing, urls
from sitemap_pipeline.protocol.local_copies import local_copies, where_to_save
from sitemap_pipeline.validation.document import Document
from sitemap_pipeline.validation.file_checks import Place
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.watching.fetching import Fetcher, OffLimits, Unreachable
from sitemap_pipeline.watching.robots_file import RobotsFile, read_robots

# Above the protocol's limit, so that a file just over it still gets its other findings.
MAX_BYTES = 2 * limits.BYTES_PER_FILE
MAX_FILES = 100_000
# A file's tree takes several times its size in memory.
_FILES_AT_ONCE = 2


@dataclass(frozen=True)
class Target:
    """A sitemap or an index to read, with the file and line that named it."""

    where: str | Path
    named_in: tuple[str, int] | None = None
    in_index: bool = False

    @property
    def identity(self) -> str | Path:
        return self.where.resolve() if isinstance(self.where, Path) else self.where

    def finding(self, rule: str, message: str) -> Finding:
        """A finding at the place that named this file, or else in the file itself."""
        file, line = self.named_in or (str(self.where), 1)
        return Finding(rule, file, line, message)


@dataclass(frozen=True)
class _Download:
    target: Target
    data: bytes
    place: Place


class Crawl:
    """One audit's reading. It makes one request at a time, and checks files while it reads the next."""

    def __init__(
        self, fetcher: Fetcher, pages: AuditedSet, keep: UrlFilter | None, progress: Callable[[str], None]
    ) -> None:
        self.findings: list[Finding] = []
        self.files = 0
        self.pages = pages
        self._fetcher = fetcher
        self._keep = keep
        self._progress = progress
        self._robots = cache(self._read_robots)
        self._seen: set[str | Path] = set()
        self._indexes: set[str | Path] = set()
        self._is_whole = keep is None

    def run(self, given: Sequence[str | Path]) -> None:
        targets = [target for each in given for target in self._first_targets(each)]
        while targets:
            checked = in_parallel(self._check, self._downloads(targets), threads=_FILES_AT_ONCE)
            targets = [listed for target, document in checked for listed in self._record(target, document)]
        self.findings += self.pages.check(whole=self._is_whole)

    def _first_targets(self, given: str | Path) -> list[Target]:
        """The file that was given, or for a site's root the sitemaps that its robots.txt names."""
        origin, path = urls.split(given) if isinstance(given, str) else (None, "")
        if not origin or path not in ("/", "/robots.txt"):
            return [Target(given)]
        found = self._robots(origin)
        if found.sitemaps:
            return [Target(url, (found.url, line)) for line, url in found.sitemaps]
        self.findings.append(Finding("robots-advice", found.url, 1, "it names no sitemap; trying /sitemap.xml"))
        return [Target(f"{origin}/sitemap.xml")]

    def _downloads(self, targets: Sequence[Target]) -> Iterator[_Download]:
        for target in targets:
            if target.in_index and target.identity in self._indexes:
                self.findings.append(target.finding("nested-index", f"{target.where} is an index too"))
            if target.identity in self._seen:
                continue
            self._seen.add(target.identity)
            if len(self._seen) > MAX_FILES:
                raise ConfigError(f"The audit stops at {MAX_FILES:,} files. Give it one index at a time.")
            try:
                raw, place = self._read(target.where)
                data = parsing.unpacked(raw, MAX_BYTES)
            except (Unreachable, ValueError, OSError) as error:
                self._is_whole = False
                self.findings.append(_why_unread(target, error))
                continue
            if data is not raw and not self._has_plain_twin(target.where):
                self.findings.append(Finding("compressed-only", place.file, 1, "it exists only compressed"))
            yield _Download(target, data, place)

    def _check(self, download: _Download) -> tuple[Target, Document]:
        return download.target, audit_file(download.data, download.place, self._keep)

    def _record(self, target: Target, document: Document) -> list[Target]:
        """Keeps what was found in a file, and gives the files that it lists."""
        self.files += 1
        self._progress(f"{self.files:,} files read")
        self.findings += document.findings
        if document.kind == "sitemapindex":
            self._indexes.add(target.identity)
            if target.in_index:
                self.findings.append(target.finding("nested-index", f"{target.where} is an index too"))
            return list(self._listed_in(target.where, document.entries))
        # A lone file's alternates may well be in files that were not given.
        if not document.kind or target.named_in is None:
            self._is_whole = False
        if document.kind:
            self.pages.add(document.entries)
        return []

    def _listed_in(self, index: str | Path, entries: pl.DataFrame) -> Iterator[Target]:
        file = str(index)
        copies = local_copies(index, entries["loc"]) if isinstance(index, Path) else {}
        for line, loc, is_first in entries.select("line", "loc", first=pl.col("loc").is_first_distinct()).iter_rows():
            if not is_first:
                self.findings.append(Finding("duplicate", file, line, f"{loc[:200]} is listed twice"))
            elif isinstance(index, Path) and loc not in copies and not self._fetcher.may_ask(loc):
                self._is_whole = False
                message = f"it names {loc[:200]}, but no file here is its copy. {where_to_save(loc)}"
                self.findings.append(Finding("unreadable", file, line, message))
            else:
                yield Target(copies.get(loc, loc), (file, line), in_index=True)

    def _read(self, where: str | Path) -> tuple[bytes, Place]:
        if isinstance(where, Path):
            return parsing.read_file(where, MAX_BYTES), Place(str(where), time.time())
        reply = self._fetcher.get(where, limit=MAX_BYTES)
        if reply.status != 200:
            raise Unreachable(f"it answers {reply.status}")
        origin, path = urls.split(reply.url)
        rules = self._robots(origin or "")
        if not rules.allows(reply.url):
            self.findings.append(
                Finding("disallowed", where, 1, "robots.txt disallows this sitemap, so no crawler reads it")
            )
        self.findings += check_answer(self._fetcher, where, reply)
        scope = f"{origin}{path.partition('?')[0].rpartition('/')[0]}/"
        disallowed = partial(_disallowed, rules, f"{origin}/") if rules.rules else None
        body = parsing.gunzip(reply.body, MAX_BYTES) if reply.headers.get("content-encoding") == "gzip" else reply.body
        return body, Place(where, time.time(), scope, disallowed)

    def _has_plain_twin(self, where: str | Path) -> bool:
        plain = str(where).removesuffix(".gz")
        if plain == str(where):
            return False
        if isinstance(where, Path):
            return Path(plain).exists()
        try:
            return self._fetcher.get(plain, limit=1, cut=True, follow=False).status == 200
        except Unreachable:
            return False

    def _read_robots(self, origin: str) -> RobotsFile:
        found = read_robots(self._fetcher, origin)
        self.findings += found.findings
        return found

    def check_pages(self, count: int) -> int:
        """Requests a sample of the listed pages, and gives how many it requested."""
        found = check_listed_pages(self._fetcher, self.pages.tables, count, self._robots, self._progress)
        self.findings += found.findings
        return found.checked


def _disallowed(rules: RobotsFile, root: str, locs: pl.Series) -> pl.Series:
    return pl.Series([loc.startswith(root) and not rules.allows(loc) for loc in locs], dtype=pl.Boolean)


def _why_unread(target: Target, error: Exception) -> Finding:
    cause = str(getattr(error, "strerror", None) or error)
    if isinstance(error, OffLimits):
        return target.finding("not-followed", cause)
    rule = "limit" if isinstance(error, parsing.TooLarge) else "unreadable"
    return target.finding(rule, f"it names {target.where}, but {cause}" if target.named_in else cause)
