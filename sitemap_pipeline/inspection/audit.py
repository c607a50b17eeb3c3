"""`audit` checks anyone's sitemaps, from files or from a site, and reports each fault with its place and its fix."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from sitemap_pipeline.config.types import host_of
from sitemap_pipeline.errors import ConfigError, without_secrets
from sitemap_pipeline.inspection.audit_crawl import Crawl
from sitemap_pipeline.inspection.audit_file import UrlFilter
from sitemap_pipeline.inspection.audit_pages import AUDIT_AGENT
from sitemap_pipeline.inspection.audit_set import AuditedSet
from sitemap_pipeline.protocol import robots, urls
from sitemap_pipeline.validation.findings import Finding, Severity
from sitemap_pipeline.watching.fetching import Fetcher


class ReportedFinding(TypedDict):
    """A finding, as `audit --json` prints it."""

    rule: str
    file: str
    line: int
    message: str
    count: int
    severity: Severity
    fix: str


class AuditReport(TypedDict):
    """An audit's result, as `audit --json` prints it."""

    files: int
    urls: int
    pages_checked: int
    errors: int
    warnings: int
    findings: list[ReportedFinding]


def audit(
    given: Sequence[str],
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    pages: int = 0,
    connect_to: str | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> AuditReport:
    """Audits the `given` sitemap files, sitemap URLs and sites' roots. A fault is a finding, not an exception.

    `include` and `exclude` choose the URLs that count, by robots.txt-style patterns. `pages` is how many of the listed
    pages to fetch. Only the hosts of the given URLs and their subdomains are requested, at the
    address `connect_to` if there is one.
    """
    targets = [_target(text) for text in given]
    hosts = {host_of(urls.split(target)[0] or "") for target in targets if isinstance(target, str)}
    fetcher = Fetcher(hosts, agent=AUDIT_AGENT, subdomains=True, connect_to=connect_to)
    with fetcher, TemporaryDirectory(prefix="sitemap-") as folder:
        crawl = Crawl(fetcher, AuditedSet(Path(folder)), _url_filter(include, exclude), progress)
        crawl.run(targets)
        pages_checked = crawl.check_pages(pages)
        url_count = crawl.audited_set.count_urls()
    findings = sorted(dict.fromkeys(crawl.findings), key=lambda finding: (finding.file, finding.line))
    return AuditReport(
        files=crawl.files_read,
        urls=url_count,
        pages_checked=pages_checked,
        errors=sum(finding.count for finding in findings if finding.severity == "error"),
        warnings=sum(finding.count for finding in findings if finding.severity == "warning"),
        findings=list(map(_reported, findings)),
    )


def _reported(finding: Finding) -> ReportedFinding:
    return ReportedFinding(
        rule=finding.rule,
        file=without_secrets(finding.file),
        line=finding.line or 1,
        message=without_secrets(finding.message),
        count=finding.count,
        severity=finding.severity,
        fix=finding.fix,
    )


def _target(text: str) -> str | Path:
    """Turns an argument into the Path of a file that exists, or into a URL in its normal spelling."""
    if not re.match("(?i)https?://", text):
        if not Path(text).is_file():
            raise ConfigError(f"{text} is neither a file nor a URL that starts with https:// or http://.")
        return Path(text)
    origin, path = urls.split(text)
    if origin is None:
        raise ConfigError(f"{text} is not a URL with a valid host and no password.")
    return origin + path


def _url_filter(include: Sequence[str], exclude: Sequence[str]) -> UrlFilter | None:
    if not include and not exclude:
        return None
    return partial(_is_wanted, _any_of(include or ["*"]), _any_of(exclude))


def _is_wanted(wanted: re.Pattern[str], unwanted: re.Pattern[str], url: str) -> bool:
    path = urls.split(url)[1]
    return bool(wanted.match(path)) and not unwanted.match(path)


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    """A regex for robots.txt-style patterns. A whole URL stands for its path, and a bare word matches anywhere."""
    regexes = []
    for pattern in patterns:
        if "://" in pattern:
            regexes += robots.regexes(urls.split(pattern)[1])
        else:
            regexes += robots.regexes(pattern if pattern.startswith(("/", "*")) else f"*{pattern}")
    # Without patterns, "(?!)" matches nothing.
    return re.compile("|".join(regexes) or "(?!)")
