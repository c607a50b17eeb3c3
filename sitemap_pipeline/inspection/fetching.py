"""HTTP for the audit. It asks only the hosts that it was given and their subdomains, redirects included."""

import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import httpx

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import parsing

AGENT = "sitemap-pipeline-audit"
MOST_REDIRECTS = 5
SECONDS_PER_FILE = 120


class Unreachable(Exception):
    pass


class OffLimits(Unreachable):
    pass


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: httpx.Headers
    body: bytes
    """As sent, so still compressed."""


class Fetcher:
    def __init__(self, hosts: Collection[str], *, connect_to: str | None = None) -> None:
        self._hosts = hosts
        self._via = _address(connect_to) if connect_to else None
        self.client = httpx.Client(timeout=30, headers={"User-Agent": AGENT}, trust_env=self._via is None)

    def may_ask(self, url: str) -> bool:
        try:
            target = httpx.URL(url)
            host = target.raw_host.decode()
        except (httpx.InvalidURL, ValueError):
            return False
        return target.scheme in ("http", "https") and any(f".{host}".endswith(f".{own}") for own in self._hosts)

    def get(
        self, url: str, *, limit: int, cut: bool = False, follow: bool = True, headers: dict[str, str] | None = None
    ) -> Reply:
        """A body past the limit is an error, or with `cut` it ends there."""
        for _ in range(MOST_REDIRECTS + 1):
            if not self.may_ask(url):
                raise OffLimits(f"{url[:200]} is not on a host that was given, so it was not requested")
            try:
                reply = self._once(url, limit, cut, {"Accept-Encoding": "identity", **(headers or {})})
                if not follow or reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return reply
                url = str(httpx.URL(url).join(reply.headers["location"]))
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                raise Unreachable(f"it could not be fetched: {error or type(error).__name__}") from None
        raise Unreachable(f"it redirects more than {MOST_REDIRECTS} times")

    def _once(self, url: str, limit: int, cut: bool, headers: dict[str, str]) -> Reply:
        target, extensions = httpx.URL(url), {}
        if self._via:
            headers["Host"], extensions["sni_hostname"] = target.netloc.decode(), target.raw_host.decode()
            headers["X-Forwarded-Proto"] = target.scheme
            target = self._via.copy_with(raw_path=target.raw_path)
        deadline = time.monotonic() + SECONDS_PER_FILE
        with self.client.stream("GET", target, headers=headers, extensions=extensions) as response:

            def blocks() -> Iterator[bytes]:
                left = limit
                for block in response.iter_raw():
                    if time.monotonic() > deadline:
                        raise Unreachable(f"it took over {SECONDS_PER_FILE} seconds")
                    yield block[:left] if cut else block
                    if (left := left - len(block)) <= 0 and cut:
                        return

            return Reply(url, response.status_code, response.headers, parsing.read_limited(blocks(), limit))


def _address(text: str) -> httpx.URL:
    found = re.fullmatch(r"(?:(https?)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})/?", text)
    if not found or int(found[3]) > 65_535:
        raise ConfigError(f'--connect-to takes HOST:PORT, such as 127.0.0.1:8000, not "{text}".')
    return httpx.URL(f"{found[1] or ('https' if found[3].endswith('443') else 'http')}://{found[2]}:{found[3]}")
