"""When the next generation is due."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sitemap_pipeline.publication.site_store import SiteStore

FIRST_BACK_OFF = 5 * 60
SHORTEST_INTERVAL = 15 * 60


class Decision(NamedTuple):
    due: bool
    reason: str


def decide(home: SiteStore, *, active: str | None, failed_at: Sequence[float]) -> Decision:
    """`failed_at` holds when recent runs failed or were cancelled."""
    settings, now = home.settings.current(), home.clock()
    if not settings.schedule_enabled:
        return Decision(False, "Scheduled generation is off, because schedule_enabled is false.")
    if active:
        return Decision(False, f"Run {active} is still active.")
    entry, interval = home.publications.pointer().current, settings.interval_minutes * 60
    last = max(home.work.success.read().at, entry.published_at) if entry else 0
    due_at, reason = last + interval, f"{settings.interval_minutes:,} minutes after the last success"
    # A restore is an operator's choice, and holds for a whole interval.
    if entry and not entry.restored and (current := home.publications.readable(entry)):
        expires = current.manifest.news_expires_at
        if expires and max(expires, last + SHORTEST_INTERVAL) < due_at:
            due_at, reason = max(expires, last + SHORTEST_INTERVAL), "when an article leaves the news files"
    if failures := [at for at in failed_at if at > last]:
        retry_at = max(failures) + min(FIRST_BACK_OFF * 2 ** (len(failures) - 1), interval)
        if retry_at > due_at:
            due_at, reason = retry_at, f"backing off after {len(failures)} failed or cancelled in a row"
    if now >= due_at:
        return Decision(True, "The publication is due.")
    return Decision(False, f"The next run is due at {utc(due_at)}, {reason}.")


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
