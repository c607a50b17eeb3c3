"""Tell IndexNow which URLs changed. It never fails a publication, and what could not be sent waits in the store."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.errors import Damaged, SitemapError
from sitemap_pipeline.protocol import limits
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.records import Record, save
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Announced
from sitemap_pipeline.validation.differences import KINDS, compare


class Batch(Record):
    origin: str
    urls: list[str]


@dataclass
class Outcome:
    sent: int = 0
    refused: int = 0
    problem: str | None = None


def before_flip(home: SiteStore) -> None:
    """Note where the differences start, so that a crash after the flip cannot lose them."""
    with suppress(SitemapError):
        is_on, current = _is_on(home, home.settings.current()), home.publications.pointer().current

        def start(old: Announced) -> Announced:
            if not is_on:
                return Announced() if old.manifest else old
            return Announced(manifest=current.manifest) if current and not old.manifest else old

        home.work.announced.update(start)


def announce(home: SiteStore, *, sleep: Callable[[float], None] = time.sleep) -> Outcome | None:
    """Send all that changed since the last time. None if IndexNow is off."""
    outcome = Outcome()
    try:
        settings = home.settings.current()
        if not _is_on(home, settings):
            return None
        from sitemap_pipeline.generation.indexnow_client import Sender  # httpx is slow to import

        sender = Sender(home, settings, outcome, sleep)
        # New differences are worked out only once the old are sent, so an outage piles nothing up.
        if sender.drain():
            _enqueue(home)
            sender.drain()
    except SitemapError as error:
        outcome.problem = str(error)
    return outcome


def _is_on(home: SiteStore, settings: Settings) -> bool:
    return bool(settings.indexnow_key) and not home.site.is_staging(settings.canonical_origin or "")


def _enqueue(home: SiteStore) -> None:
    pointer, (announced, version) = home.publications.pointer(), home.work.announced.read_versioned()
    if pointer.current is None or announced.manifest == pointer.current.manifest:
        return
    outbox: list[str] = []
    new = Manifest.load(home.store, pointer.current.manifest)
    # If the starting point is lost there is nothing to compare with, and waiting would not bring it back.
    with suppress(Damaged):
        if announced.manifest:
            for batch in _batches(home, Manifest.load(home.store, announced.manifest), new):
                outbox.append(save(home.store, "outbox", uuid4().hex, batch.encode()))
    home.work.announced.swap(Announced(manifest=pointer.current.manifest, outbox=outbox), expected=version)


def _batches(home: SiteStore, old: Manifest, new: Manifest) -> Iterator[Batch]:
    difference = compare(home.store, old, new)
    # The key is served only on today's hosts, so it could not vouch for URLs on a former one.
    waiting: dict[str, list[str]] = {origin: [] for origin in new.origins()}
    for found in (some for kind in KINDS for some in difference.urls(kind)):
        for origin, held in waiting.items():
            held += found.filter(found.str.starts_with(f"{origin}/")).to_list()
            while len(held) >= limits.INDEXNOW_URLS:
                yield Batch(origin=origin, urls=held[: limits.INDEXNOW_URLS])
                del held[: limits.INDEXNOW_URLS]
    yield from (Batch(origin=origin, urls=held) for origin, held in waiting.items() if held)
