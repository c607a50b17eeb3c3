"""Tell IndexNow which URLs changed. It never fails a publication, and what could not be sent waits in the store."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from uuid import uuid4

import httpx

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.errors import Damaged, SitemapError
from sitemap_pipeline.generation.differences import KINDS, compare
from sitemap_pipeline.protocol import limits
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.records import Record, save
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Announced

ATTEMPTS = 3
LONGEST_WAIT = 30
_FINAL = {400: "a bad request", 403: "the key was not accepted", 422: "the URLs do not match the host or the key"}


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
        with httpx.Client(timeout=20) as client:
            sender = _Sender(home, settings, client, outcome, sleep)
            # New differences are worked out only once the old are sent, so an outage piles nothing up.
            if sender.drain():
                _enqueue(home)
                sender.drain()
    except SitemapError as error:
        outcome.problem = str(error)
    return outcome


def _is_on(home: SiteStore, settings: Settings) -> bool:
    return bool(settings.indexnow_key and settings.canonical_origin) and not home.site.is_staging(
        settings.canonical_origin or ""
    )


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


@dataclass
class _Sender:
    home: SiteStore
    settings: Settings
    client: httpx.Client
    outcome: Outcome
    sleep: Callable[[float], None]

    def drain(self) -> bool:
        cell = self.home.work.announced
        while (announced := cell.read()).outbox:
            key = announced.outbox[0]
            if announced.not_before > self.home.clock():
                self.outcome.problem = "IndexNow asked for a pause. The rest will be sent later."
                return False
            with suppress(Damaged):
                if not self._send(Batch.load(self.home.store, key)):
                    return False
            cell.update(lambda old: old.model_copy(update={"outbox": [k for k in old.outbox if k != key]}))  # noqa: B023
        return True

    def _send(self, batch: Batch) -> bool:
        """Whether the batch is done with."""
        body = {"host": batch.origin.partition("//")[2], "key": self.settings.indexnow_key, "urlList": batch.urls}
        for attempt in range(1, ATTEMPTS + 1):
            wait = float(2**attempt)
            try:
                response = self.client.post(self.settings.indexnow_endpoint, json=body)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                problem = f"could not be reached ({type(error).__name__})"
            else:
                if response.status_code in (200, 202):
                    self.outcome.sent += len(batch.urls)
                    return True
                if response.status_code in _FINAL:
                    self.outcome.refused += len(batch.urls)
                    self.outcome.problem = f"IndexNow answered {response.status_code}: {_FINAL[response.status_code]}."
                    return True
                problem = f"answered {response.status_code}"
                wait = _retry_after(response, self.home.clock()) or wait
            if wait > LONGEST_WAIT or attempt == ATTEMPTS:
                break
            self.sleep(wait)
        pause = {"not_before": self.home.clock() + wait if "429" in problem else 0}
        self.home.work.announced.update(lambda old: old.model_copy(update=pause))
        self.outcome.problem = f"IndexNow {problem}. The rest will be sent later."
        return False


def _retry_after(response: httpx.Response, now: float) -> float | None:
    value = response.headers.get("Retry-After", "").strip()
    try:
        seconds = int(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - now
    except ValueError:
        return None
    return float(min(max(seconds, 0), 86_400))
