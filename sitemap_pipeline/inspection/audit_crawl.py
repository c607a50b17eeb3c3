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
from sitemap_pipeline.validation.document import SitemapDocument
from sitemap_pipeline.validation.file_checks import FileContext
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
    """A sitemap or an index that is still to be read."""

    location: str | Path
    """Its URL, or its path on this machine."""
    named_in: tuple[str, int] | None = None
    """The file and the line that named it. None if the user did."""
    in_index: bool = False

    @property
    def identity(self) -> str | Path:
        """What is equal for two targets that are the same file."""
        return self.location.resolve() if isinstance(self.location, Path) else self.location

    def finding(self, rule: str, message: str) -> Finding:
        """A finding at the place that named this file, or else in the file itself."""
        file, line = self.named_in or (str(self.location), 1)
        return Finding(rule, file, line, message)


@dataclass(frozen=True)
class _Download:
    target: Target
    data: bytes
    context: FileContext


class Crawl:
    """Reads and checks the files of one audit. Call `run`, then `check_pages`, and then read `findings`.

    It works a level at a time: first the files that were given, then those that they list, and so on. It makes one
    request at a time, and other threads check a file while it reads the next. Entries go to `audited_set`.
    """

    def __init__(
        self, fetcher: Fetcher, audited_set: AuditedSet, url_filter: UrlFilter | None, progress: Callable[[str], None]
    ) -> None:
        self.findings: list[Finding] = []
        self.files_read = 0
        self.audited_set = audited_set
        self._fetcher = fetcher
        self._url_filter = url_filter
        self._progress = progress
        self._robots_of = cache(self._read_robots)
        self._seen: set[str | Path] = set()
        self._indexes: set[str | Path] = set()
        # Only if nothing is filtered out or unread is it a fault that an alternate is listed nowhere.
        self._has_every_file = url_filter is None

    def run(self, given: Sequence[str | Path]) -> None:
        """Checks the given files and all that they lead to, and then applies the rules across files."""
        targets = [target for each in given for target in self._first_targets(each)]
        while targets:
            checked = in_parallel(self._check, self._downloads(targets), threads=_FILES_AT_ONCE)
            listed = []
            for target, document in checked:
                listed += self._record(target, document)
            targets = listed
        self.findings += self.audited_set.check(whole=self._has_every_file)

    def _first_targets(self, given: str | Path) -> list[Target]:
        """The file that was given, or for a site's root the sitemaps that its robots.txt names."""
        origin, path = urls.split(given) if isinstance(given, str) else (None, "")
        if not origin or path not in ("/", "/robots.txt"):
            return [Target(given)]
        found = self._robots_of(origin)
        if found.sitemaps:
            return [Target(url, (found.url, line)) for line, url in found.sitemaps]
        self.findings.append(Finding("robots-advice", found.url, 1, "it names no sitemap; trying /sitemap.xml"))
        return [Target(f"{origin}/sitemap.xml")]

    def _downloads(self, targets: Sequence[Target]) -> Iterator[_Download]:
        """Reads and unpacks each target that was not read before. One that cannot be read becomes a finding."""
        for target in targets:
            if target.in_index and target.identity in self._indexes:
                self.findings.append(target.finding("nested-index", f"{target.location} is an index too"))
            if target.identity in self._seen:
                continue
            self._seen.add(target.identity)
            if len(self._seen) > MAX_FILES:
                raise ConfigError(f"The audit stops at {MAX_FILES:,} files. Give it one index at a time.")
            try:
                raw, context = self._read(target.location)
                data = parsing.unpacked(raw, MAX_BYTES)
            except (Unreachable, ValueError, OSError) as error:
                self._has_every_file = False
                self.findings.append(_why_unread(target, error))
                continue
            if raw.startswith(parsing.GZIP_MAGIC) and not self._exists_uncompressed(target.location):
                self.findings.append(Finding("compressed-only", context.file, 1, "it exists only compressed"))
            yield _Download(target, data, context)

    def _check(self, download: _Download) -> tuple[Target, SitemapDocument]:
        return download.target, audit_file(download.data, download.context, self._url_filter)

    def _record(self, target: Target, document: SitemapDocument) -> list[Target]:
        """Keeps what was found in a file, and gives the files that it lists."""
        self.files_read += 1
        self._progress(f"{self.files_read:,} files read")
        self.findings += document.findings
        if document.kind == "sitemapindex":
            self._indexes.add(target.identity)
            if target.in_index:
                self.findings.append(target.finding("nested-index", f"{target.location} is an index too"))
            return list(self._listed_in(target.location, document.entries))
        # A lone file's alternates may well be in files that were not given.
        if not document.kind or target.named_in is None:
            self._has_every_file = False
        if document.kind:
            self.audited_set.add(document.entries)
        return []

    def _listed_in(self, index: str | Path, entries: pl.DataFrame) -> Iterator[Target]:
        """Yields the files that an index lists. For a local index, a downloaded copy wins over the URL."""
        file = str(index)
        copies = local_copies(index, entries["loc"]) if isinstance(index, Path) else {}
        for line, loc, is_first in entries.select("line", "loc", first=pl.col("loc").is_first_distinct()).iter_rows():
            if not is_first:
                self.findings.append(Finding("duplicate", file, line, f"{loc[:200]} is listed twice"))
            elif isinstance(index, Path) and loc not in copies and not self._fetcher.may_ask(loc):
                self._has_every_file = False
                message = f"it names {loc[:200]}, but no file here is its copy. {where_to_save(loc)}"
                self.findings.append(Finding("unreadable", file, line, message))
            else:
                yield Target(copies.get(loc, loc), (file, line), in_index=True)

    def _read(self, location: str | Path) -> tuple[bytes, FileContext]:
        """Gives a file's bytes, which may be gzip, and where it is served. Faults in the answer become findings."""
        if isinstance(location, Path):
            return parsing.read_file(location, MAX_BYTES), FileContext(str(location), time.time())
        reply = self._fetcher.get(location, limit=MAX_BYTES)
        if reply.status != 200:
            raise Unreachable(f"it answers {reply.status}")
        origin, path = urls.split(reply.url)
        rules = self._robots_of(origin or "")
        if not rules.allows(reply.url):
            self.findings.append(
                Finding("disallowed", location, 1, "robots.txt disallows this sitemap, so no crawler reads it")
            )
        self.findings += check_answer(self._fetcher, location, reply)
        folder = path.partition("?")[0].rpartition("/")[0]
        scope = f"{origin}{folder}/"
        disallowed = partial(_disallowed, rules, f"{origin}/") if rules.rules else None
        body = parsing.gunzip(reply.body, MAX_BYTES) if reply.headers.get("content-encoding") == "gzip" else reply.body
        return body, FileContext(location, time.time(), scope, disallowed)

    def _exists_uncompressed(self, location: str | Path) -> bool:
        """Whether `sitemap.xml` exists beside `sitemap.xml.gz`."""
        plain = str(location).removesuffix(".gz")
        if plain == str(location):
            return False
        if isinstance(location, Path):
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
        found = check_listed_pages(self._fetcher, self.audited_set.tables, count, self._robots_of, self._progress)
        self.findings += found.findings
        return found.checked


def _disallowed(rules: RobotsFile, root: str, locs: pl.Series) -> pl.Series:
    return pl.Series([loc.startswith(root) and not rules.allows(loc) for loc in locs], dtype=pl.Boolean)


def _why_unread(target: Target, error: Exception) -> Finding:
    cause = str(getattr(error, "strerror", None) or error)
    if isinstance(error, OffLimits):
        return target.finding("not-followed", cause)
    rule = "limit" if isinstance(error, parsing.TooLarge) else "unreadable"
    return target.finding(rule, f"it names {target.location}, but {cause}" if target.named_in else cause)
