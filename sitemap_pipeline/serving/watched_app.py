"""This module wraps the public app, so that its requests are counted, logged, or both."""

import time
from typing import Any

from sitemap_pipeline.serving import responses
from sitemap_pipeline.serving.access_log import AccessLog
from sitemap_pipeline.serving.app import App, create_app
from sitemap_pipeline.serving.request_counter import RequestCounter
from sitemap_pipeline.serving.responses import Send


def create_watched_app(*, metrics: bool, access_log: bool) -> "WatchedApp":
    """Make the app of one worker, for `serve` with --metrics-port or --access-log."""
    app = create_app()
    return WatchedApp(app, RequestCounter() if metrics else None, AccessLog(app.watchers) if access_log else None)


class WatchedApp:
    """This ASGI app gives the public app's answers.

    It counts and logs each answer before it sends it, so one is not lost when the client hangs up halfway.
    """

    def __init__(self, app: App, counter: RequestCounter | None, log: AccessLog | None) -> None:
        self._app = app
        self._counter = counter
        self._log = log

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Send) -> None:
        if scope["type"] != "http":
            return
        headers = responses.request_headers(scope["headers"])
        began = time.monotonic() if self._log else 0.0
        status = 500  # which is what the server answers if the app raises
        try:
            response = await self._app.answer(scope["method"], scope["path"], headers)
            status = response.status
        finally:
            if self._counter:
                self._counter.count(headers.get(b"user-agent", b""), status)
            if self._log:
                self._log.write(scope, headers, status, time.monotonic() - began)
        await response.send(send, with_body=scope["method"] != "HEAD")
