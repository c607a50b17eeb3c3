"""This module talks to Celery: it works out the addresses, runs a worker, and watches the workers of a run."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit
from uuid import uuid4

from sitemap_pipeline.config.loading import BROKER_VARIABLE
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.orchestration.dagster_home import POSTGRES_VARIABLE, postgres_url

try:
    from celery import Celery, signals, states
    from celery.exceptions import WorkerLostError
    from dagster_celery import celery_executor as celery_executor
except ImportError:
    raise ConfigError("Running on Celery needs the celery extra, which is not installed.") from None

LOST_SECONDS = 30
LOOK_SECONDS = 2


@dataclass(frozen=True)
class CeleryAddresses:
    """Celery sends steps to the URL `broker`, and keeps their results at the URL `backend`."""

    broker: str
    backend: str

    @classmethod
    def of(cls, broker: str) -> Self:
        """Check the broker's URL, and choose the backend that goes with it."""
        database = postgres_url()
        if database is None:
            raise ConfigError(f"Celery needs {POSTGRES_VARIABLE}, the same for every part of the deployment.")
        scheme = broker.partition("://")[0]
        if scheme not in ("redis", "rediss", "amqp", "amqps", "pyamqp") or not _has_readable_port(broker):
            raise ConfigError(
                f"{BROKER_VARIABLE} must be a redis://, rediss://, amqp:// or amqps:// URL, "
                "with any special character in its password percent-encoded."
            )
        if scheme == "rediss" and "ssl_cert_reqs=" not in broker:
            # Without this, Celery refuses the address for results, and checks no certificate for steps.
            broker += "&ssl_cert_reqs=required" if "?" in broker else "?ssl_cert_reqs=required"
        if scheme.startswith("redis"):
            return cls(broker, broker)
        # RabbitMQ keeps no results that a second process could read, so they go into Dagster's database.
        return cls(broker, f"db+{database}")


def _has_readable_port(url: str) -> bool:
    """Tell whether the port is a number. If it is not, it is part of a password, which Celery's error would show."""
    try:
        _ = urlsplit(url).port
    except ValueError:
        return False
    return True


def run_worker(broker: str) -> None:
    """Run a Celery worker until it is stopped. It does one step at a time, since a step uses all of the cores."""
    addresses = CeleryAddresses.of(broker)
    from dagster_celery.app import app

    app.conf.update(
        broker_url=addresses.broker,
        result_backend=addresses.backend,
        broker_transport_options={"visibility_timeout": 7 * 86_400},
        # A busy worker must not sit on steps that an idle one could do, so it takes the next only when it is done.
        worker_prefetch_multiplier=1,
        task_acks_late=True,
        task_track_started=True,
    )
    name = f"sitemap-{uuid4().hex[:8]}@{socket.gethostname()}"
    # Dagster keeps a job that it has loaded, so only a new process for each step sees an edited site file.
    options = ["--concurrency=1", "--max-tasks-per-child=1", "--without-mingle", "--without-gossip"]
    app.worker_main(["worker", f"--hostname={name}", *options])


class WorkerWatch:
    """A WorkerWatch fails a step whose worker is gone, and withdraws the waiting steps of a cancelled run.

    dagster-celery would wait for such steps for ever, and the run would keep the site's lock all the while. The
    executor enters the watch as a context manager, and a thread then looks at each task that is sent.
    """

    def __init__(self, addresses: CeleryAddresses, is_cancelled: Callable[[], bool]) -> None:
        self._app = Celery(broker=addresses.broker, backend=addresses.backend, set_as_current=False)
        self._is_cancelled = is_cancelled
        self._done = threading.Event()
        self._heard_at: dict[str, float] = {}

    def __enter__(self) -> Self:
        signals.before_task_publish.connect(self._note_task)
        threading.Thread(target=self._watch, name="sitemap-workers", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        signals.before_task_publish.disconnect(self._note_task)
        with suppress(Exception):  # the next run deletes the results that are over a day old
            self._app.backend.cleanup()

    def _note_task(self, headers: dict[str, Any], **_: Any) -> None:
        self._heard_at[headers["id"]] = time.monotonic()

    def _watch(self) -> None:
        while not self._done.wait(LOOK_SECONDS):
            with suppress(Exception):  # the executor's own loop reports a broker that is down
                for task_id in list(self._heard_at):
                    self._look_at(task_id)

    def _look_at(self, task_id: str) -> None:
        """Forget a finished task, revoke a waiting one if the run is cancelled, and fail one whose worker is silent."""
        task = self._app.backend.get_task_meta(task_id)
        if task["status"] in states.READY_STATES:
            del self._heard_at[task_id]
            return
        if task["status"] != states.STARTED:
            self._heard_at[task_id] = time.monotonic()
            if self._is_cancelled():
                self._app.backend.mark_as_revoked(task_id)
            return
        worker = task["result"]["hostname"]
        if self._app.control.ping([worker], timeout=2):
            self._heard_at[task_id] = time.monotonic()
        elif time.monotonic() - self._heard_at[task_id] > LOST_SECONDS:
            self._app.backend.mark_as_failure(task_id, WorkerLostError(f"The worker {worker} stopped answering."))
