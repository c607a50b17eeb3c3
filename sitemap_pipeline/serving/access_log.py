"""The access log has one JSON line a request, on standard output."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sitemap_pipeline.serving.crawlers import crawler_of
from sitemap_pipeline.serving.responses import RequestHeaders
from sitemap_pipeline.serving.watcher import Watcher

MASK = "***"
# A key that was just replaced, or that this worker has not read yet, is known only by its shape.
_KEY_FILE = re.compile(r"(?<![A-Za-z0-9-])[A-Za-z0-9-]{8,128}(?=\.txt)")
# Workers share the output, and a pipe keeps a write whole only up to 4,096 bytes. These are limits on the JSON text.
_LONGEST = {"client": 100, "forwarded_for": 200, "method": 40, "host": 300, "path": 2000, "user_agent": 800}


class AccessLog:
    """Writes the lines. What a client sent is only ever the inside of a JSON string, in ASCII."""

    def __init__(self, watchers: Sequence[Watcher]) -> None:
        self._watchers = watchers

    def write(self, scope: dict[str, Any], headers: RequestHeaders, status: int, seconds: float) -> None:
        user_agent = headers.get(b"user-agent", b"")
        sent = {
            "client": (scope.get("client") or [""])[0],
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
            **{name: _shortened(self._masked(text), _LONGEST[name]) for name, text in sent.items()},
        }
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
    text = text[:limit]
    while len(json.dumps(text)) > limit + len('""'):
        text = text[: len(text) // 2]
    return text
