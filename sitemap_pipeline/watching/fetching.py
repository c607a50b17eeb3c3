"""The HTTP client of page checks and audits. It limits the hosts, the time and the bytes of each request."""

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
"""The longest wait for a connection, or for the next bytes of an answer."""
EXCERPT_CHARACTERS = 200


class Unreachable(Exception):
    """A request got no whole answer."""


class OffLimits(Unreachable):
    """A URL is on a host that the fetcher may not ask."""


@dataclass(frozen=True)
class Reply:
    """A reply is what a server answered. After a redirect, `url` is the one that gave the answer."""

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
    """These are the arguments of one call of `Fetcher.get`, which explains them."""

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

        with Fetcher(["example.com"], agent="my-agent") as fetcher:
            reply = fetcher.get("https://example.com/robots.txt", limit=500_000)

    `agent` is the User-Agent header. With `subdomains`, those of the hosts may be asked too. With `connect_to`, such as
    "127.0.0.1:8080", every request goes to that address and names its URL's host in the Host header.
    """

    def __init__(
        self, hosts: Collection[str], *, agent: str, subdomains: bool = False, connect_to: str | None = None
    ) -> None:
        self.agent = agent
        self._hosts = {host.strip("[]") for host in hosts}
        self._subdomain_suffixes = tuple(f".{host}" for host in self._hosts) if subdomains else ()
        self._connect_to = _parse_connect_to(connect_to) if connect_to else None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        # The environment may name a proxy, which must not get the requests that are meant for `connect_to`.
        client = httpx.AsyncClient(timeout=SECONDS_OF_SILENCE, trust_env=self._connect_to is None)
        self._loop = self._resources.enter_context(start_blocking_portal())
        self._client = self._resources.enter_context(self._loop.wrap_async_context_manager(client))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # Told of an error, such as Ctrl-C, the loop cancels its requests and does not wait for them.
        self._resources.__exit__(kind, error, traceback)

    def may_ask(self, url: str) -> bool:
        """Tell whether a URL is http or https, is on one of the hosts, and has no user name or password."""
        try:
            target = httpx.URL(url)
            host = target.raw_host.decode()
        except (httpx.InvalidURL, ValueError):
            return False
        is_own = host in self._hosts or host.endswith(self._subdomain_suffixes)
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

        A body of more than `limit` bytes raises TooLarge, or with `cut` it ends there. Without `follow`, a redirect is
        itself the reply. With `text_only`, the body is empty unless it is a text or a web page with the status 200.
        Any status is a reply. Where there is none, this raises Unreachable.
        """
        options = _Options(limit, cut, follow, headers or {}, seconds, text_only)
        return self._loop.call(self._get_in_time, url, options)

    async def _get_in_time(self, url: str, options: _Options) -> Reply:
        try:
            with anyio.fail_after(options.seconds):
                return await self._follow_redirects(url, options)
        except TimeoutError:
            raise Unreachable(f"it took over {options.seconds:g} seconds") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = excerpt(str(error)) or type(error).__name__
            where = f" from {self._connect_to.netloc.decode()}" if self._connect_to else ""
            raise Unreachable(f"it could not be fetched{where}: {cause}") from None

    async def _follow_redirects(self, url: str, options: _Options) -> Reply:
        for _ in range(MOST_REDIRECTS + 1):
            if not self.may_ask(url):
                raise OffLimits(f"{excerpt(url)} is not on a host that was given, so it was not requested")
            reply = await self._get_once(url, options)
            if not options.follow or reply.status not in REDIRECTS or "location" not in reply.headers:
                return reply
            url = str(httpx.URL(url).join(reply.headers["location"]))
        raise Unreachable(f"it redirects more than {MOST_REDIRECTS} times")

    async def _get_once(self, url: str, options: _Options) -> Reply:
        response = await self._client.send(self._build_request(url, options.headers), stream=True)
        try:
            is_text = may_be_html(response.headers) or "text/" in response.headers["content-type"].lower()
            is_wanted = not options.text_only or (is_text and response.status_code == 200)
            body = await _read_body(response, options) if is_wanted else b""
        finally:
            await response.aclose()
        canonical = response.links.get("canonical", {}).get("url")
        return Reply(url, response.status_code, response.headers, body, response.charset_encoding, canonical)

    def _build_request(self, url: str, more_headers: Mapping[str, str]) -> httpx.Request:
        target = httpx.URL(url)
        headers = {"User-Agent": self.agent, "Accept": "*/*", "Accept-Encoding": "identity", **more_headers}
        if self._connect_to is None:
            return httpx.Request("GET", target, headers=headers)
        headers |= {"Host": target.netloc.decode(), "X-Forwarded-Proto": target.scheme}
        extensions = {"sni_hostname": target.raw_host.decode()}
        return httpx.Request(
            "GET", self._connect_to.copy_with(raw_path=target.raw_path), headers=headers, extensions=extensions
        )


def excerpt(text: str) -> str:
    """Give as much of a text that came from a server as a message may quote."""
    return text[:EXCERPT_CHARACTERS]


def may_be_html(headers: httpx.Headers) -> bool:
    """Tell whether an answer calls itself HTML, or names no type at all."""
    return "content-type" not in headers or "html" in headers["content-type"].lower()


async def _read_body(response: httpx.Response, options: _Options) -> bytes:
    body = bytearray()
    async for block in response.aiter_raw():
        body += block
        if options.cut and len(body) >= options.limit:
            return bytes(body[: options.limit])
        if len(body) > options.limit:
            raise TooLarge(f"it is larger than {options.limit:,} bytes")
    return bytes(body)


def _parse_connect_to(text: str) -> httpx.URL:
    """Read HOST:PORT. Unless it begins with a scheme, a port that ends in 443 means https, and any other means http."""
    found = re.fullmatch(r"(?:(?P<scheme>https?)://)?(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})/?", text)
    if found and int(found["port"]) <= 65_535:
        scheme = found["scheme"] or ("https" if found["port"].endswith("443") else "http")
        with suppress(httpx.InvalidURL):
            return httpx.URL(f"{scheme}://{found['host']}:{found['port']}")
    raise ConfigError(f'The address to connect to must be HOST:PORT, such as 127.0.0.1:8000, not "{text}".')
