"""This module tells IndexNow which URLs changed. It never fails a publication: what is not sent waits in the store.

Call `before_flip` before a publication or a restore moves the pointer, and `announce` after that and after the mirror.
"""

from contextlib import suppress
from dataclasses import dataclass

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.errors import Damaged, SitemapError
from sitemap_pipeline.generation import indexnow_outbox
from sitemap_pipeline.generation.indexnow_outbox import Batch
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.mirror_state import Revision, mirror_state
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.public_names import indexnow_key_path
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Announced

# A pause that IndexNow asks for is cut to this.
LONGEST_PAUSE_SECONDS = 86_400


@dataclass
class IndexNowResult:
    """How many URLs were sent, how many IndexNow refused for good, and the last problem that came up."""

    sent: int = 0
    refused: int = 0
    problem: str | None = None


def before_flip(site_store: SiteStore) -> None:
    """Note which manifest the changes count from, so that a crash after the pointer has moved cannot lose them."""
    with suppress(SitemapError):
        is_on = _key_in_use(site_store, site_store.settings.current()) is not None
        current = site_store.publications.claim().current
        announced = site_store.work.announced
        if not is_on:
            # Forget what waits, so that switching IndexNow on later does not send all that changed meanwhile.
            announced.update(lambda old: Announced() if old.manifest else old)
        elif current:
            announced.update(lambda old: old if old.manifest else Announced(manifest=current.manifest))


def announce(site_store: SiteStore) -> IndexNowResult | None:
    """Send all that changed since the last time. The result is None if IndexNow is off."""
    outcome = IndexNowResult()
    try:
        settings = site_store.settings.current()
        indexnow_key = _key_in_use(site_store, settings)
        if indexnow_key is None:
            return None
        pointer = site_store.publications.claim()
        if pointer.current is None:
            return outcome
        if _is_mirror_behind(site_store, pointer):
            return IndexNowResult(problem="The mirror is not up to date yet. IndexNow will be told once it is.")
        manifest = Manifest.load(site_store.store, pointer.current.manifest)
        sender = _Sender(site_store, settings.indexnow_endpoint, indexnow_key, manifest.base_path, outcome)
        # New differences are worked out only once the old are sent, so an outage piles nothing up.
        if sender.drain():
            indexnow_outbox.enqueue(site_store, pointer.current.manifest, manifest)
            sender.drain()
    except SitemapError as error:
        outcome.problem = str(error)
    return outcome


def _key_in_use(site_store: SiteStore, settings: Settings) -> str | None:
    """Return the site's IndexNow key, or None if it has none or is staging."""
    return None if site_store.site.is_staging(settings.canonical_origin or "") else settings.indexnow_key


def _is_mirror_behind(site_store: SiteStore, pointer: Pointer) -> bool:
    """Tell whether crawlers could not yet find this publication, or the key file, in the site's `publish_to`."""
    if site_store.site.publish_to is None:
        return False
    return not mirror_state(site_store).read().is_up_to_date(site_store.site, Revision.of(site_store, pointer))


class _Sender:
    """Sends the batches of the outbox, and counts what became of them in `outcome`."""

    def __init__(
        self, site_store: SiteStore, endpoint: str, indexnow_key: str, base_path: str, outcome: IndexNowResult
    ) -> None:
        self._site_store = site_store
        self._endpoint = endpoint
        self._indexnow_key = indexnow_key
        self._base_path = base_path
        self._outcome = outcome
        self._unverified_origins: set[str] = set()

    def drain(self) -> bool:
        """Send what waits, and return False if IndexNow takes no more now. An unverified host holds up no other."""
        announced = self._site_store.work.announced.read()
        if announced.outbox and _is_paused(announced, self._site_store.clock()):
            self._outcome.problem = "IndexNow asked for a pause. The rest will be sent later."
            return False
        for batch_key in announced.outbox:
            try:
                batch = Batch.load(self._site_store.store, batch_key)
            except Damaged:
                indexnow_outbox.remove(self._site_store, batch_key)
                continue
            if batch.origin not in self._unverified_origins and not self._send(batch_key, batch):
                return False
        return True

    def _send(self, batch_key: str, batch: Batch) -> bool:
        """Send one batch, and return whether the next may follow."""
        from sitemap_pipeline.generation.indexnow_client import Fate, Submission, submit  # httpx is slow to import

        key_location = (
            batch.origin + indexnow_key_path(self._base_path, self._indexnow_key) if self._base_path else None
        )
        host = batch.origin.partition("//")[2]
        answer = submit(self._endpoint, Submission(host, self._indexnow_key, key_location, batch.urls))
        self._outcome.problem = answer.problem or self._outcome.problem
        match answer.fate:
            case Fate.SENT:
                self._outcome.sent += len(batch.urls)
                indexnow_outbox.remove(self._site_store, batch_key)
            case Fate.REFUSED:
                self._outcome.refused += len(batch.urls)
                indexnow_outbox.remove(self._site_store, batch_key)
            case Fate.UNVERIFIED:
                self._unverified_origins.add(batch.origin)
            case Fate.FAILED:
                self._pause(answer.pause)
        return answer.fate is not Fate.FAILED

    def _pause(self, seconds: float) -> None:
        now = self._site_store.clock()
        pause = {"paused_at": now, "not_before": now + min(seconds, LONGEST_PAUSE_SECONDS)}
        self._site_store.work.announced.update(lambda old: old.model_copy(update=pause))


def _is_paused(announced: Announced, now: float) -> bool:
    """Tell whether a pause still runs. One that began in the future, or at no known time, is not waited for."""
    return 0 < announced.paused_at <= now < announced.not_before
