"""Run the public app on Granian, with its metrics beside it."""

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

# Standard output is the access log's.
_LOG_TO_STANDARD_ERROR = {
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "generic", "stream": "ext://sys.stderr"}},
    "loggers": {"_granian": {"handlers": ["console"], "propagate": False}},
}


class Address(NamedTuple):
    """An IP address and a port to listen on."""

    host: str
    port: int


def free_address(host: str, port: int) -> Address:
    """Resolve a host, and try its port. Granian would share a port that is in use with whatever is on it."""
    try:
        family, *_, address = socket.getaddrinfo("127.0.0.1" if host == "localhost" else host, port)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise ConfigError(f"Cannot listen on {host}:{port}: {cause}. Choose another port.") from None
    return Address(str(address[0]), port)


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
        Server(
            "sitemap_pipeline.serving.app:create_app",
            interface=Interfaces.ASGINL,
            address=public.host,
            port=public.port,
            workers=workers,
            websockets=False,
            respawn_failed_workers=True,
            workers_kill_timeout=5,
            log_level=LogLevels.warning,
            log_dictconfig=_LOG_TO_STANDARD_ERROR,
            env_files=env_files,
        ).serve(target_loader=load_app, wrap_loader=False)
