"""This module sends one batch of URLs to IndexNow, and retries as its protocol says."""

import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum

import httpx

ATTEMPTS = 3
# A longer wait is not slept through. The batch is left for a later run.
LONGEST_WAIT_SECONDS = 30
_FINAL_ANSWERS = {400: "a bad request", 422: "the URLs do not match the host or the key"}


class Fate(Enum):
    """What became of a batch."""

    SENT = "sent"
    REFUSED = "refused for good"
    UNVERIFIED = "held until IndexNow has verified the key on this host"
    FAILED = "held until IndexNow works again"


@dataclass(frozen=True)
class Answer:
    """A batch's fate, with the problem in whole sentences, and the pause in seconds that IndexNow asked for."""

    fate: Fate
    problem: str | None = None
    pause: float = 0


@dataclass(frozen=True)
class Submission:
    """The URLs of one host, and the key that vouches for them."""

    host: str
    indexnow_key: str
    key_location: str | None
    """The key file's URL, where that is not at the host's root."""
    urls: list[str]


def submit(endpoint: str, submission: Submission) -> Answer:
    """Post the URLs. A passing failure is tried again, unless the wait would be long."""
    body = {"host": submission.host, "key": submission.indexnow_key, "urlList": submission.urls}
    if submission.key_location:
        body["keyLocation"] = submission.key_location
    attempt = 1
    while True:
        backoff = float(2**attempt)
        try:
            response = httpx.post(endpoint, json=body, timeout=20)
        # httpx raises the last three for proxy or certificate settings that it cannot use. Its text may hold a secret.
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError, ImportError) as error:
            wait, answer = backoff, _failed(f"could not be reached ({type(error).__name__})")
        else:
            wait = _retry_after(response) or backoff
            answer = _answer_to(response.status_code, submission.host, wait)
        if answer.fate is not Fate.FAILED or wait > LONGEST_WAIT_SECONDS or attempt == ATTEMPTS:
            return answer
        time.sleep(wait)
        attempt += 1


def _answer_to(status: int, host: str, wait: float) -> Answer:
    if status in (200, 202):
        return Answer(Fate.SENT)
    if status in _FINAL_ANSWERS:
        return Answer(Fate.REFUSED, f"IndexNow answered {status}: {_FINAL_ANSWERS[status]}.")
    if status == 403:
        problem = (
            f"IndexNow answered 403: it has not verified the key on {host}. Those URLs will be sent later. "
            "If this lasts, check that the host serves the key file."
        )
        return Answer(Fate.UNVERIFIED, problem)
    return _failed(f"answered {status}", pause=wait if status == 429 else 0)


def _failed(what: str, pause: float = 0) -> Answer:
    return Answer(Fate.FAILED, f"IndexNow {what}. The rest will be sent later.", pause)


def _retry_after(response: httpx.Response) -> float | None:
    """Return the seconds that a Retry-After header asks for, as a number or as a date."""
    value = response.headers.get("Retry-After", "").strip()
    try:
        seconds = float(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None
    return max(seconds, 0)
