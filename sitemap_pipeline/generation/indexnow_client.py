"""Send the waiting batches to IndexNow, and retry as its protocol says."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial

import httpx

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.generation.indexnow import Batch, Outcome
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Announced

ATTEMPTS = 3
LONGEST_WAIT = 30
_FINAL = {400: "a bad request", 403: "the key was not accepted", 422: "the URLs do not match the host or the key"}


@dataclass
class Sender:
    home: SiteStore
    settings: Settings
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
            cell.update(partial(_without, key))
        return True

    def _send(self, batch: Batch) -> bool:
        """Whether the batch is done with."""
        body = {"host": batch.origin.partition("//")[2], "key": self.settings.indexnow_key, "urlList": batch.urls}
        for attempt in range(1, ATTEMPTS + 1):
            wait = float(2**attempt)
            try:
                response = httpx.post(self.settings.indexnow_endpoint, json=body, timeout=20)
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


def _without(key: str, announced: Announced) -> Announced:
    return announced.model_copy(update={"outbox": [each for each in announced.outbox if each != key]})
