"""The `sitemap-pipeline` command."""

import gc
import os
import signal
import sys

import typer

from sitemap_pipeline.cli import auditing, explaining, exporting, operating, publications, running, settings, starting
from sitemap_pipeline.cli.output import fail
from sitemap_pipeline.errors import SitemapError

app = typer.Typer(
    help="Build, validate, publish and serve multilingual XML sitemaps with Dagster.",
    epilog="Exit status: 0 done, 1 failed, 2 bad usage or configuration, 3 another run is active.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (starting, running, operating, publications, explaining, exporting, auditing):
    app.add_typer(commands.app)
app.add_typer(settings.app, name="settings")


def main() -> None:
    # Importing Dagster makes objects by the million and frees none, so collecting at the usual pace only costs time.
    gc.set_threshold(1_000_000, 50, 50)
    # NumPy's thread pool is of no use here, and spins on a core while it starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Its arrays here are short-lived, so clearing whole huge pages for them costs more than it saves.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    # A process started with `&` inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        app(prog_name="sitemap-pipeline")
    except SitemapError as error:
        fail(error, as_json="--json" in sys.argv)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()
