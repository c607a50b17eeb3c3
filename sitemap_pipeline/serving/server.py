"""Run the app on Granian."""

import socket

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server

from sitemap_pipeline.errors import ConfigError


def free_address(host: str, port: int) -> str:
    """Granian would share a port that is in use with whatever is on it, so try the port first."""
    try:
        family, *_, address = socket.getaddrinfo("127.0.0.1" if host == "localhost" else host, port)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise ConfigError(f"Cannot listen on {host}:{port}: {cause}. Choose another port.") from None
    return str(address[0])


def serve(*, address: str, port: int, workers: int) -> None:
    Server(
        "sitemap_pipeline.serving.app:create_app",
        factory=True,
        interface=Interfaces.ASGINL,
        address=address,
        port=port,
        workers=workers,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
        log_level=LogLevels.warning,
    ).serve()
