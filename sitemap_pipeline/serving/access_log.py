"""The access log writes one line of JSON for each request to standard output. It never shows an IndexNow key."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sitemap_pipeline.config.settings import INDEXNOW_KEY_PATTERN
from sitemap_pipeline.serving.crawlers import crawler_of
from sitemap_pipeline.serving.responses import RequestHeaders
from sitemap_pipeline.serving.watcher import Watcher

MASK = "***"
# This finds the name in /NAME.txt if it could be an IndexNow key. A key that was just replaced, or that this worker has
# not read yet, is known only by its shape.
_KEY_FILE = re.compile(rf"(?<![A-Za-z0-9-]){INDEXNOW_KEY_PATTERN}(?=\.txt)")
# The most characters of JSON for each field that a client decides. They keep a line under 4,096 bytes, because workers
# share the output and a pipe keeps no longer write whole.
_FIELD_LIMITS = {"client": 100, "forwarded_for": 200, "method": 40, "host": 300, "path": 2000, "user_agent": 800}


class AccessLog:
    """This writes one worker's lines. What a client sent appears only inside a JSON string, escaped to ASCII.

    The watchers hold each site's current settings, and so tell which IndexNow keys to mask.
    """

    def __init__(self, watchers: Sequence[Watcher]) -> None:
        self._watchers = watchers

    def write(self, scope: dict[str, Any], headers: RequestHeaders, status: int, seconds: float) -> None:
        """Log the request that an ASGI scope describes. `seconds` is the time until its answer began."""
        user_agent = headers.get(b"user-agent", b"")
        client_address, _ = scope.get("client") or ("", 0)
        from_client = {
            "client": client_address,
            "forwarded_for": headers.get(b"x-forwarded-for", b"").decode(errors="replace"),
            "method": scope["method"],
            "host": headers.get(b"host", b"").decode(errors="replace"),
            "path": _KEY_FILE.sub(MASK, scope["path"]),
            "user_agent": user_agent.decode(errors="replace"),
        }
        line = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "status": status,
            "crawler": crawler_of(user_agent),
            "milliseconds": round(seconds * 1000, 2),
        }
        for name, text in from_client.items():
            line[name] = _shortened(self._masked(text), _FIELD_LIMITS[name])
        # A full disk or a closed pipe must not cost crawlers their answers.
        with suppress(OSError):
            sys.stdout.write(json.dumps(line) + "\n")
            sys.stdout.flush()

    def _masked(self, text: str) -> str:
        for watcher in self._watchers:
            if indexnow_key := watcher.policy.settings.indexnow_key:
                text = text.replace(indexnow_key, MASK)
        return text


def _shortened(text: str, limit: int) -> str:
    """Cut a text until it takes at most `limit` characters in JSON, where an escape makes one into as many as 12."""
    text = text[:limit]
    while len(json.dumps(text)) > limit + len('""'):
        text = text[: len(text) // 2]
    return text
