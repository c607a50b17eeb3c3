"""`audit`: read anyone's sitemaps as a crawler does, from robots.txt to the indexes to the chunks."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from sitemap_pipeline.config.types import host_of
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.inspection.audit_file import audit_file
from sitemap_pipeline.inspection.fetching import AGENT, Fetcher, OffLimits, Unreachable
from sitemap_pipeline.inspection.web_checks import RobotsFile, check_answer, check_page, read_robots
from sitemap_pipeline.protocol import limits, parsing, robots, urls
from sitemap_pipeline.validation.file_checks import Place
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.set_checks import check_set

# Above the protocol's limit, so that a file just over it still gets its other findings.
MAX_BYTES = 2 * limits.BYTES_PER_FILE
MAX_FILES = 100_000
PAUSE_SECONDS = 0.5
LONGEST_PAUSE = 10

_HASHES = "^(url|alternates|own|all_links)$"


@dataclass(frozen=True)
class Target:
    where: str | Path
    named_in: tuple[str, int] | None = None
    in_index: bool = False


def audit(
    given: Sequence[str],
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    pages: int = 0,
    connect_to: str | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> dict[str, Any]:
    targets = [_target(text) for text in given]
    hosts = {host_of(urls.split(target)[0] or "").strip("[]") for target in targets if isinstance(target, str)}
    fetcher = Fetcher(hosts, connect_to=connect_to)
    with fetcher.client, TemporaryDirectory(prefix="sitemap-") as folder:
        crawl = _Crawl(fetcher, Path(folder), _filter(include, exclude), progress)
        crawl.run(targets)
        checked = crawl.check_pages(pages)
    order = {file: at for at, file in enumerate(dict.fromkeys(finding.file for finding in crawl.findings))}
    findings = sorted(dict.fromkeys(crawl.findings), key=lambda finding: (order[finding.file], finding.line))
    return {
        "files": crawl.files,
        "urls": crawl.urls,
        "pages_checked": checked,
        "errors": sum(finding.count for finding in findings if finding.severity == "error"),
        "warnings": sum(finding.count for finding in findings if finding.severity == "warning"),
        "findings": [
            asdict(each) | {"line": each.line or 1, "severity": each.severity, "fix": each.fix} for each in findings
        ],
    }


class _Crawl:
    def __init__(
        self, fetcher: Fetcher, folder: Path, keep: Callable[[str], bool] | None, progress: Callable[[str], None]
    ) -> None:
        self.findings: list[Finding] = []
        self.files = self.urls = 0
        self._fetcher, self._folder, self._keep, self._progress = fetcher, folder, keep, progress
        self._robots = cache(self._read_robots)
        self._queue: deque[Target] = deque()
        self._stored: list[Path] = []
        self._is_whole = keep is None

    def run(self, targets: Sequence[str | Path]) -> None:
        for given in targets:
            origin, path = urls.split(given) if isinstance(given, str) else (None, "")
            if origin and path in ("/", "/robots.txt"):
                found = self._robots(origin)
                self._queue += [Target(url, (found.url, line)) for line, url in found.sitemaps]
                if not found.sitemaps:
                    self.findings.append(
                        Finding("robots-advice", found.url, 1, "it names no sitemap; trying /sitemap.xml")
                    )
                    self._queue.append(Target(f"{origin}/sitemap.xml"))
            else:
                self._queue.append(Target(given))
        seen: set[str | Path] = set()
        while self._queue:
            target = self._queue.popleft()
            if (where := target.where if isinstance(target.where, str) else target.where.resolve()) not in seen:
                seen.add(where)
                if len(seen) > MAX_FILES:
                    raise ConfigError(f"The audit stops at {MAX_FILES:,} files. Give it one index at a time.")
                self._visit(target)
        summaries = lambda: ((path, pl.scan_parquet(path).select(_HASHES).collect()) for path in self._stored)  # noqa: E731
        self.findings += check_set(summaries, pl.read_parquet, expected=self.urls, whole=self._is_whole)

    def _visit(self, target: Target) -> None:
        file = str(target.where)
        self._progress(f"{self.files:,} files read")
        try:
            raw, place = self._read(target)
            data = parsing.unpacked(raw, MAX_BYTES)
        except (Unreachable, ValueError, OSError) as error:
            rule = {OffLimits: "not-followed", parsing.TooLarge: "limit"}.get(type(error), "unreadable")
            self._is_whole = False
            cause = str(getattr(error, "strerror", None) or error)
            message = cause if rule == "not-followed" or not target.named_in else f"it names {file}, but {cause}"
            return self.findings.append(Finding(rule, *(target.named_in or (file, 1)), message))
        if data is not raw and not self._has_plain_twin(target.where):
            self.findings.append(Finding("compressed-only", file, 1, "it exists only compressed"))
        document = audit_file(data, place, self._keep)
        self.files += 1
        self.findings += document.findings
        if document.kind == "urlset":
            # A lone chunk's alternates may well be in files that were not given.
            self._is_whole &= target.named_in is not None
            pages = document.entries.filter(pl.col("news_date").is_null() | (pl.col("links") != ""))
            self.urls += pages.height or document.entries.height * (target.named_in is None)
            self._stored.append(self._folder / f"{self.files}.parquet")
            pages.write_parquet(self._stored[-1], compression="lz4")
        elif document.kind and target.in_index:
            self.findings.append(Finding("nested-index", *(target.named_in or (file, 1)), f"{file} is an index too"))
        elif not document.kind:
            self._is_whole = False
        if document.kind == "sitemapindex":
            self._follow(target, document.entries)
        return None

    def _follow(self, index: Target, entries: pl.DataFrame) -> None:
        file = str(index.where)
        for line, loc, first in entries.select("line", "loc", first=pl.col("loc").is_first_distinct()).iter_rows():
            where = parsing.file_beside(index.where, loc) or loc if isinstance(index.where, Path) else loc
            if first:
                self._queue.append(Target(where, (file, line), in_index=True))
            else:
                self.findings.append(Finding("duplicate", file, line, f"{loc[:200]} is listed twice"))

    def _read(self, target: Target) -> tuple[bytes, Place]:
        file = str(target.where)
        if isinstance(target.where, Path):
            return parsing.read_file(target.where, MAX_BYTES), Place(file, time.time())
        reply = self._fetcher.get(file, limit=MAX_BYTES)
        if reply.status != 200:
            raise Unreachable(f"it answers {reply.status}")
        origin, path = urls.split(reply.url)
        rules = self._robots(origin or "")
        if not rules.allows(reply.url):
            self.findings.append(
                Finding("disallowed", file, 1, "robots.txt disallows this sitemap, so no crawler reads it")
            )
        self.findings += check_answer(self._fetcher, file, reply)

        def disallowed(locs: pl.Series) -> pl.Series:
            return pl.Series([loc.startswith(f"{origin}/") and not rules.allows(loc) for loc in locs], dtype=pl.Boolean)

        scope = f"{origin}{path.partition('?')[0].rpartition('/')[0]}/"
        body = parsing.gunzip(reply.body, MAX_BYTES) if reply.headers.get("content-encoding") == "gzip" else reply.body
        return body, Place(file, time.time(), scope, disallowed if rules.rules else None)

    def _has_plain_twin(self, where: str | Path) -> bool:
        plain = str(where).removesuffix(".gz")
        try:
            if plain == str(where) or isinstance(where, Path):
                return plain != str(where) and Path(plain).exists()
            return self._fetcher.get(plain, limit=1, cut=True, follow=False).status == 200
        except Unreachable:
            return False

    def _read_robots(self, origin: str) -> RobotsFile:
        found = read_robots(self._fetcher, origin)
        self.findings += found.findings
        return found

    def check_pages(self, count: int) -> int:
        """One request at a time, with a pause, and none that robots.txt forbids."""
        checked, pause = 0, 0.0
        for file, line, loc in self._sample(count):
            if not self._fetcher.may_ask(loc):
                self.findings.append(
                    Finding("not-followed", file, line, f"{loc[:200]} is not on a host that was given")
                )
            elif (rules := self._robots(urls.split(loc)[0] or "")).allows(loc, AGENT):
                time.sleep(pause)
                self._progress(f"{checked:,} pages fetched")
                self.findings += [Finding("page", file, line, problem) for problem in check_page(self._fetcher, loc)]
                pause = min(max((rules.rules and rules.rules.crawl_delay(AGENT)) or 0, PAUSE_SECONDS), LONGEST_PAUSE)
                checked += 1
        return checked

    def _sample(self, count: int) -> Iterator[tuple[str, int, str]]:
        """The URLs with the lowest hashes: spread evenly, and the same ones next time."""
        best: list[pl.DataFrame] = []
        for path in self._stored if count else []:
            rows = pl.concat([*best, pl.read_parquet(path, columns=["file", "line", "loc", "url"])])
            best = [rows.unique("loc", keep="first").bottom_k(count, by="url")]
        return best[0].sort("url").drop("url").iter_rows() if best else iter([])


def _target(text: str) -> str | Path:
    if not re.match("(?i)https?://", text):
        if not Path(text).is_file():
            raise ConfigError(f"{text} is neither a file nor a URL that starts with https:// or http://.")
        return Path(text)
    origin, path = urls.split(text)
    if origin is None:
        raise ConfigError(f"{text} is not a URL with a valid host and no password.")
    return origin + path


def _filter(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], bool] | None:
    if not include and not exclude:
        return None

    def any_of(patterns: Sequence[str]) -> re.Pattern[str]:
        paths = (
            urls.split(each)[1] if "://" in each else each if each[:1] in "/*" else f"*{each}" for each in patterns
        )
        return re.compile("|".join(regex for path in paths for regex in robots.regexes(path)) if patterns else "(?!)")

    wanted, unwanted = any_of(include or ["*"]), any_of(exclude)
    return lambda loc: bool(wanted.match(path := urls.split(loc)[1])) and not unwanted.match(path)
