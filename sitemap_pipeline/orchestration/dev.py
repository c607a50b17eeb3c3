"""Dagster's UI and daemon, and the public app, together on loopback."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.dagster_home import dagster_home_of, open_instance, shipped_file
from sitemap_pipeline.orchestration.upkeep import Upkeep
from sitemap_pipeline.publication.site_store import SiteStore

STOP_SECONDS = 20


def run_dev(homes: Sequence[SiteStore], *, port: int, ui_port: int) -> None:
    with open_instance(homes[0].site) as instance:
        for upkeep in (Upkeep(home, instance) for home in homes):
            with suppress(SitemapError):  # the sensor tries again, and shows the error in the UI
                upkeep.sync_partitions()
                upkeep.show_settings()
    ui = ["dagster", "dev", "-w", str(shipped_file("workspace.yaml")), "-h", "127.0.0.1", "-p", str(ui_port)]
    commands = {
        "Dagster": [*ui, "--log-level", "warning", "--code-server-log-level", "warning"],
        "The public app": ["sitemap_pipeline", "serve", "--port", str(port)],
    }
    environment = os.environ | {"DAGSTER_HOME": str(dagster_home_of(homes[0].site.file))}
    # The command line has reset SIGINT, so the children do not ignore it even when this was started with `&`.
    children = {
        name: subprocess.Popen([sys.executable, "-W", "ignore", "-m", *words], env=environment)
        for name, words in commands.items()
    }
    try:
        while not (ended := [name for name, child in children.items() if child.poll() is not None]):
            time.sleep(0.3)
        raise SitemapError(f"{ended[0]} stopped; its own message is above.")
    except KeyboardInterrupt:
        pass
    finally:
        for child in children.values():
            child.send_signal(signal.SIGINT)
        for child in children.values():
            try:
                child.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
