"""`dev` runs Dagster's UI and daemon and the public app together, on loopback."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.dagster_home import dagster_home_of, open_instance, shipped_file
from sitemap_pipeline.orchestration.overviews import LOCAL_APP_VARIABLE
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.site_store import SiteStore

STOP_SECONDS = 20


def run_dev(site_stores: Sequence[SiteStore], *, port: int, ui_port: int) -> None:
    """Start Dagster and the public app as child processes. Stop both on Ctrl-C, or as soon as one of them ends."""
    first_site = site_stores[0].site
    with open_instance(first_site) as instance:
        for site_store in site_stores:
            with suppress(SitemapError):  # the watchdog tries again, and shows the error in the UI
                SiteInstance(site_store, instance).sync_partitions()
    ui = ["dagster", "dev", "-w", str(shipped_file("workspace.yaml")), "-h", "127.0.0.1", "-p", str(ui_port)]
    commands = {
        "Dagster": [*ui, "--log-level", "warning", "--code-server-log-level", "warning"],
        "The public app": ["sitemap_pipeline", "serve", "--port", str(port)],
    }
    environment = os.environ | {"DAGSTER_HOME": str(dagster_home_of(first_site.file))}
    # With several sites the app tells them apart by host, so a link to its own address would find none.
    if len(site_stores) == 1:
        environment[LOCAL_APP_VARIABLE] = f"http://127.0.0.1:{port}"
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
