"""HTTP requests with limits on their hosts, their time and their bytes."""

import re
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from types import TracebackType
from typing import Self

import anyio
import httpx
from anyio.from_thread import start_blocking_portal

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol.parsing import TooLarge

MOST_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
SECONDS_PER_FILE = 120
SECONDS_OF_SILENCE = 30


class Unreachable(Exception):
    """A request got no whole answer."""


class OffLimits(Unreachable):
    """A URL is on a host that the fetcher may not ask."""


@dataclass(frozen=True)
class Reply:
    """An answer, and the URL that gave it."""

    url: str
    status: int
    headers: httpx.Headers
    body: bytes
    """The bytes as they were sent, so they may be compressed."""
    charset: str | None
    """The character set that Content-Type names."""
    canonical: str | None
    """The canonical URL that a Link header names."""


@dataclass(frozen=True)
class _Options:
    """The options of one call of `Fetcher.get`."""

    limit: int
    cut: bool
    follow: bool
    headers: Mapping[str, str]
    seconds: float
    text_only: bool


class Fetcher:
    """An HTTP client that asks only the hosts that it was given, redirects included, and sends no cookies.

    Use it in a `with` block. Threads may share it. Its requests run on an event loop of its own, because only there
    can one be stopped at a deadline while a server still trickles its headers.
    """

    def __init__(
        self, hosts: Collection[str], *, agent: str, subdomains: bool = False, connect_to: str | None = None
    ) -> None:
        self.agent = agent
        self._hosts = {host.strip("[]") for host in hosts}
        self._suffixes = tuple(f".{host}" for host in self._hosts) if subdomains else ()
        self._via = _address(connect_to) if connect_to else None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        client = httpx.AsyncClient(timeout=SECONDS_OF_SILENCE, trust_env=self._via is None)
        self._loop = self._resources.enter_context(start_blocking_portal())
        self._client = self._resources.enter_context(self._loop.wrap_async_context_manager(client))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # Told of an error, such as Ctrl-C, the loop cancels its requests and does not wait for them.
        self._resources.__exit__(kind, error, traceback)

    def may_ask(self, url: str) -> bool:
        try:
            target = httpx.URL(url)
            host = target.raw_host.decode()
        except (httpx.InvalidURL, ValueError):
            return False
        is_own = host in self._hosts or host.endswith(self._suffixes)
        return is_own and target.scheme in ("http", "https") and not target.userinfo

    def get(
        self,
        url: str,
        *,
        limit: int,
        cut: bool = False,
        follow: bool = True,
        headers: Mapping[str, str] | None = None,
        seconds: float = SECONDS_PER_FILE,
        text_only: bool = False,
    ) -> Reply:
        """Request a URL, and take no longer than `seconds` over it, redirects included.

        A body past `limit` raises TooLarge, or with `cut` it ends there. With `text_only`, a body is read only if it
        is a text or a web page with the status 200.
        """
        return self._loop.call(self._get, url, _Options(limit, cut, follow, headers or {}, seconds, text_only))

    async def _get(self, url: str, options: _Options) -> Reply:
        try:
            with anyio.fail_after(options.seconds):
                return await self._follow(url, options)
        except TimeoutError:
            raise Unreachable(f"it took over {options.seconds:g} seconds") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unreachable(f"it could not be fetched: {str(error)[:200] or type(error).__name__}") from None

    async def _follow(self, url: str, options: _Options) -> Reply:
        for _ in range(MOST_REDIRECTS + 1):
            if not self.may_ask(url):
                raise OffLimits(f"{url[:200]} is not on a host that was given, so it was not requested")
            reply = await self._once(url, options)
            if not options.follow or reply.status not in REDIRECTS or "location" not in reply.headers:
                return reply
            url = str(httpx.URL(url).join(reply.headers["location"]))
        raise Unreachable(f"it redirects more than {MOST_REDIRECTS} times")

    async def _once(self, url: str, options: _Options) -> Reply:
        response = await self._client.send(self._request(url, options.headers), stream=True)
        try:
            is_text = re.search("(?i)text/|html", response.headers.get("content-type", "html")) is not None
            is_wanted = not options.text_only or (is_text and response.status_code == 200)
            body = await _body(response, options) if is_wanted else b""
        finally:
            await response.aclose()
        canonical = response.links.get("canonical", {}).get("url")
        return Reply(url, response.status_code, response.headers, body, response.charset_encoding, canonical)

    def _request(self, url: str, more_headers: Mapping[str, str]) -> httpx.Request:
        target = httpx.URL(url)
        headers = {"User-Agent": self.agent, "Accept": "*/*", "Accept-Encoding": "identity", **more_headers}
        if self._via is None:
            return httpx.Request("GET", target, headers=headers)
        headers |= {"Host": target.netloc.decode(), "X-Forwarded-Proto": target.scheme}
        extensions = {"sni_hostname": target.raw_host.decode()}
        return httpx.Request(
            "GET", self._via.copy_with(raw_path=target.raw_path), headers=headers, extensions=extensions
        )


async def _body(response: httpx.Response, options: _Options) -> bytes:
    body = bytearray()
    async for block in response.aiter_raw():
        body += block
        if options.cut and len(body) >= options.limit:
            return bytes(body[: options.limit])
        if len(body) > options.limit:
            raise TooLarge(f"it is larger than {options.limit:,} bytes")
    return bytes(body)


def _address(text: str) -> httpx.URL:
    found = re.fullmatch(r"(?:(https?)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})/?", text)
    if found and int(found[3]) <= 65_535:
        scheme = found[1] or ("https" if found[3].endswith("443") else "http")
        with suppress(httpx.InvalidURL):
            return httpx.URL(f"{scheme}://{found[2]}:{found[3]}")
    raise ConfigError(f'The address to connect to must be HOST:PORT, such as 127.0.0.1:8000, not "{text}".')
