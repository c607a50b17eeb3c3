"""This module serves /metrics on a port of its own, from the process that supervises the workers.

Each worker counts its requests in a file in one shared folder. A scrape adds up those files, and reads the gauges about
each site's publication from the store.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dotenv import set_key
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.request_counter import FLUSH_SECONDS
from sitemap_pipeline.serving.store_metrics import StoreMetrics

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


class _WorkerMetrics(Collector):
    """This collector adds up the counts of all workers, those that have ended included."""

    def __init__(self, folder: str) -> None:
        self._files = MultiProcessCollector(None, folder)  # type: ignore[no-untyped-call]

    def collect(self) -> Iterable[Metric]:
        # Workers write their counts up to FLUSH_SECONDS late. After this wait, the files hold every request that was
        # answered before the scrape began.
        time.sleep(2 * FLUSH_SECONDS)
        metrics: Iterable[Metric] = self._files.collect()  # type: ignore[no-untyped-call]
        return metrics


@contextmanager
def serving_metrics(site_stores: Sequence[SiteStore], address: str, port: int) -> Iterator[Path]:
    """Serve the metrics while the `with` block lasts, and give it an env file to start the workers with.

    The file names the shared folder, which prometheus-client takes only from an environment variable.
    """
    with _temporary_folder() as own_folder:
        # If the user has set the variable, the workers use that folder whatever the env file says.
        folder = os.environ.get(FOLDER_VARIABLE, own_folder)
        if not (folder and Path(folder).is_dir() and os.access(folder, os.W_OK)):
            raise ConfigError(f'{FOLDER_VARIABLE} is "{folder}", which is not a folder that can be written. Unset it.')
        env_file = Path(own_folder) / "workers.env"
        set_key(env_file, FOLDER_VARIABLE, Path(folder).as_posix())
        registry = CollectorRegistry()
        registry.register(StoreMetrics(site_stores))
        registry.register(_WorkerMetrics(folder))
        server, _ = start_http_server(port, address, registry)
        try:
            yield env_file
        finally:
            server.shutdown()
            server.server_close()


def _temporary_folder() -> TemporaryDirectory[str]:
    try:
        return TemporaryDirectory(prefix="sitemap-metrics-", ignore_cleanup_errors=True)
    except OSError:
        raise ConfigError("Metrics need a temporary folder. Set TMPDIR to one that can be written.") from None
