"""When the next automatic generation is due, and for which sources."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.timeline import is_in_future

FIRST_BACK_OFF = 5 * 60
SHORTEST_INTERVAL = 15 * 60
RESTORE_HOLD = 24 * 3600
# The schedule looks once a minute, and a read begins some seconds after that. Without this slack a source that is
# refreshed every two minutes would just miss each second tick.
TICK_SLACK = 45


class Decision(NamedTuple):
    due: bool
    reason: str
    sources: tuple[str, ...] = ()
    """The sources that are due by their own `refresh_minutes`. It is empty when the run is for all."""
    due_at: float | None = None
    """When the next run is due. It is None while the schedule is off, or a run is active."""


class _Due(NamedTuple):
    at: float
    reason: str


def decide(site_store: SiteStore, *, active: str | None, failed_at: Sequence[float]) -> Decision:
    """`active` names a run that is going on, and `failed_at` holds when recent runs failed or were cancelled."""
    settings, now = site_store.settings.current(), site_store.clock()
    if not settings.schedule_enabled:
        return Decision(False, "Scheduled generation is off, because schedule_enabled is false.")
    if active:
        return Decision(False, f"Run {active} is still active.")
    pointer = site_store.publications.pointer()
    last_success = _past(pointer.checked_at, now)
    read_at = {
        source: _past(pointer.read_at.get(source, last_success), now)
        for source, cultures in site_store.site.enabled_pairs(settings).items()
        if cultures
    }
    whole = _whole_run(site_store, pointer, settings, min(read_at.values(), default=last_success))
    refreshes = {}
    for source, time in read_at.items():
        if minutes := site_store.site.sources[source].refresh_minutes:
            refreshes[source] = _Due(time + minutes * 60 - TICK_SLACK, f'to refresh the source "{source}"')
    waits = [_restore_hold(pointer, settings, now), _back_off(failed_at, last_success, settings, now)]
    first_wanted = min(whole, *refreshes.values(), key=_time) if refreshes else whole
    due = max([first_wanted, *filter(None, waits)], key=_time)
    if now < due.at:
        return Decision(False, f"The next run is due at {utc(due.at)}, {due.reason}.", due_at=due.at)
    if now >= whole.at:
        return Decision(True, "The publication is due.", due_at=now)
    sources = tuple(source for source, refresh in refreshes.items() if now >= refresh.at)
    return Decision(True, f"A refresh is due for {', '.join(sources)}.", sources, now)


def held_by_restore(site_store: SiteStore) -> str | None:
    """Say why no automatic run may publish now, if a restore still holds."""
    now = site_store.clock()
    hold = _restore_hold(site_store.publications.pointer(), site_store.settings.current(), now)
    return f"Automatic runs wait until {utc(hold.at)}, {hold.reason}." if hold and now < hold.at else None


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _time(due: _Due) -> float:
    return due.at


def _past(time: float, now: float) -> float:
    """A time from a clock that was ahead is never waited for: it counts as long ago."""
    return 0 if is_in_future(time, now) else time


def _whole_run(site_store: SiteStore, pointer: Pointer, settings: Settings, oldest_read: float) -> _Due:
    if pointer.current is None:
        return _Due(0, "since nothing is published")
    minutes = settings.interval_minutes
    due = _Due(oldest_read + minutes * 60, f"{minutes:,} minutes after the last success")
    current = site_store.publications.readable(pointer.current)
    if current and current.manifest.news_expires_at:
        at = max(current.manifest.news_expires_at, oldest_read + SHORTEST_INTERVAL)
        due = min(due, _Due(at, "when an article leaves the news files"))
    return due


def _restore_hold(pointer: Pointer, settings: Settings, now: float) -> _Due | None:
    if not pointer.follows_restore:
        return None
    hold = max(RESTORE_HOLD, settings.interval_minutes * 60)
    # Losing the hold would publish the bad set again, so here a clock may be ahead by as much as the hold itself.
    if pointer.checked_at > now + hold:
        return None
    at = pointer.checked_at + hold
    return _Due(at, "because a restore holds until then or until an operator generates")


def _back_off(failed_at: Sequence[float], last_success: float, settings: Settings, now: float) -> _Due | None:
    failures = [at for at in failed_at if _past(at, now) > last_success]
    if not failures:
        return None
    wait = min(FIRST_BACK_OFF * 2 ** (len(failures) - 1), settings.interval_minutes * 60)
    return _Due(max(failures) + wait, f"backing off after {len(failures)} failed or cancelled in a row")
