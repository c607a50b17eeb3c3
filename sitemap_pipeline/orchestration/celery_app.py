"""The Celery side: a worker, and a watch on the workers that a run's steps were given to."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from sitemap_pipeline.errors import ConfigError

try:
    from celery import Celery, signals, states
    from celery.exceptions import WorkerLostError
    from dagster_celery.executor import CeleryExecutor as CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task
except ImportError:
    raise ConfigError("Running on Celery needs the celery extra, which is not installed.") from None

LOST_SECONDS = 30


def _app(broker: str) -> Celery:
    app: Celery = make_app({"broker": broker, "backend": broker})
    # A busy worker must not sit on steps that an idle one could do, so it takes the next only when it is done.
    app.conf.update(worker_prefetch_multiplier=1, task_acks_late=True, task_track_started=True, result_expires=86_400)
    app.conf.broker_transport_options = {"visibility_timeout": 7 * 86_400}
    return app


def run_worker(broker: str) -> None:
    """One step at a time, since a step uses all of the machine's cores."""
    if not os.environ.get("DAGSTER_POSTGRES_URL"):
        raise ConfigError("A worker needs DAGSTER_POSTGRES_URL, the same as the rest of the deployment's.")
    app = _app(broker)
    create_task(app)
    name = f"sitemap-{uuid4().hex[:8]}@{socket.gethostname()}"
    # Dagster keeps a job that it has loaded, so only a new process for each step sees an edited site file.
    options = ["--concurrency=1", "--max-tasks-per-child=1", "--without-mingle", "--without-gossip"]
    app.worker_main(["worker", f"--hostname={name}", *options])


@contextmanager
def watching_workers(broker: str, is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """dagster-celery would wait for ever for a step whose worker is gone, and keep the site's lock all the while."""
    app, done = _app(broker), threading.Event()
    heard: dict[str, float] = {}

    def submitted(headers: dict[str, Any], **_: Any) -> None:
        heard[headers["id"]] = time.monotonic()

    def look() -> None:
        cancelled = is_cancelled()
        for task in list(heard):
            found = app.backend.get_task_meta(task)
            if found["status"] in states.READY_STATES:
                del heard[task]
            elif found["status"] != states.STARTED:
                heard[task] = time.monotonic()
                if cancelled:
                    app.backend.mark_as_revoked(task)
            elif app.control.ping([worker := found["result"]["hostname"]], timeout=2):
                heard[task] = time.monotonic()
            elif time.monotonic() - heard[task] > LOST_SECONDS:
                app.backend.mark_as_failure(task, WorkerLostError(f"The worker {worker} stopped answering."))

    def watch() -> None:
        while not done.wait(2):
            with suppress(Exception):  # the executor's own loop reports a broker that is down
                look()

    signals.before_task_publish.connect(submitted)
    threading.Thread(target=watch, name="sitemap-workers", daemon=True).start()
    try:
        yield
    finally:
        done.set()
        signals.before_task_publish.disconnect(submitted)
