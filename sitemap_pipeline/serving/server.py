"""This module runs the public app in worker processes of the Granian web server, with its metrics beside it."""

import errno
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.app import create_app
from sitemap_pipeline.serving.metrics_server import serving_metrics
from sitemap_pipeline.serving.watched_app import create_watched_app

# The most requests that one worker has in hand. Stalled downloads count, so this must stay well above the number of
# those that the app allows, or robots.txt would wait behind them. Granian's default shrinks with each added worker.
REQUESTS_AT_ONCE = 1024

# Granian's own messages go to standard error, so that standard output has nothing but the access log.
_LOG_TO_STANDARD_ERROR = {
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "generic", "stream": "ext://sys.stderr"}},
    "loggers": {"_granian": {"handlers": ["console"], "propagate": False}},
}


class Address(NamedTuple):
    """An address is a host and a port to listen on. As text, it is written as in a URL."""

    host: str
    port: int

    def __str__(self) -> str:
        is_ipv6 = ":" in self.host
        return f"[{self.host}]:{self.port}" if is_ipv6 else f"{self.host}:{self.port}"


def free_address(host: str, port: int) -> Address:
    """Resolve a host to an IP address, and raise ConfigError unless the port can be listened on there.

    Granian makes no such check. It would share a port that is in use with the server that is already on it.
    """
    try:
        family, *_, socket_address = socket.getaddrinfo("127.0.0.1" if host == "localhost" else host, port)[0]
        socket.create_server(socket_address, family=family).close()
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"Cannot listen on {Address(host, port)}: {_cause_and_advice(error)}") from None
    return Address(str(socket_address[0]), port)


def _cause_and_advice(error: OSError | UnicodeError) -> str:
    other_host = "Give an address of this machine, such as 127.0.0.1, or 0.0.0.0 for all of them."
    if isinstance(error, UnicodeError):
        return f"that is not a host name. {other_host}"
    # Python adds the address in brackets, which the message has already.
    cause = (error.strerror or str(error)).partition(" (")[0]
    if error.errno in (errno.EADDRINUSE, errno.EACCES):
        return f"{cause}. Choose another port."
    return f"{cause}. {other_host}"


def serve(
    site_stores: Sequence[SiteStore], public: Address, *, workers: int, metrics: Address | None, access_log: bool
) -> None:
    """Serve until the process is told to stop. The workers open the sites that SITEMAP_SITE names."""
    load_app: Callable[[], Any] = create_app
    if metrics or access_log:
        load_app = partial(create_watched_app, metrics=metrics is not None, access_log=access_log)
    with ExitStack() as stack:
        env_files = []
        if metrics:
            env_files.append(stack.enter_context(serving_metrics(site_stores, metrics.host, metrics.port)))
        # Each worker calls `load_app` for its app. Granian demands the name of a target too, and does not import it.
        Server(
            "sitemap_pipeline.serving.app:create_app",
            interface=Interfaces.ASGINL,
            address=public.host,
            port=public.port,
            workers=workers,
            backpressure=REQUESTS_AT_ONCE,
            websockets=False,
            respawn_failed_workers=True,
            workers_kill_timeout=5,
            log_level=LogLevels.warning,
            log_dictconfig=_LOG_TO_STANDARD_ERROR,
            env_files=env_files,
        ).serve(target_loader=load_app, wrap_loader=False)
