"""These are the commands that set a site up, and those that start a server.

Each imports what it needs only when it runs, so that the other commands start quickly and `serve` never loads Dagster.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, SiteFiles, site_store_of, site_stores_of
from sitemap_pipeline.cli.output import counted, progress, report, say, show_source_problems, warn
from sitemap_pipeline.errors import ConfigError

if TYPE_CHECKING:
    from sitemap_pipeline.inspection.preview import SiteCheck

app = typer.Typer()

Port = Annotated[int, typer.Option(min=1, max=65_535, help="The public app's port.")]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", show_default=False)] = Path(),
    demo: Annotated[bool, typer.Option("--demo", help="Also write a SQLite catalogue to go with it.")] = False,
) -> None:
    """Write a commented site file."""
    from sitemap_pipeline.starter.files import write_starter

    file = write_starter(folder, demo=demo)
    say(f"Wrote {file}." if demo else f"Wrote {file}. Put in your origin, cultures and sources.")
    site_option = "" if folder == Path() else f" --site {file}"
    say(f"Next: sitemap-pipeline check{site_option}, then sitemap-pipeline generate{site_option}")


@app.command()
def check(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Check the site file, databases and store, and preview each source. Publishes nothing."""
    site_store = site_store_of(site)
    from sitemap_pipeline.inspection.preview import check_site

    with progress():
        found, status = check_site(site_store)

    report(found, _show_site_check, as_json=as_json)
    for kind, lines in (("Warning", found["warnings"]), ("Error", found["errors"])):
        for line in lines:
            warn(f"{kind}: {line}")
    raise typer.Exit(status)


def _show_site_check(found: "SiteCheck") -> None:
    from sitemap_pipeline.inspection.preview import PREVIEW_ROWS

    store_state = "ok" if found["store"]["ok"] else "failed"
    say(f"Store: {found['store']['location']} ({store_state})")
    say(f"Cultures: {', '.join(found['cultures'])}")
    for source in found["sources"]:
        rows = counted(source["rows_read"], "row")
        if source["rows_read"] >= PREVIEW_ROWS:
            rows = f"the first {rows}"
        outcome = f"{counted(source['urls'], 'URL')} from {rows}" if source["ok"] else "failed"
        say(f"{source['name']}: {outcome}")
        for url in source["first_urls"]:
            say(f"  {url}")
        show_source_problems(source["name"], source)
    if found["ok"]:
        say("All is well. Publish with `sitemap-pipeline generate`.")


@app.command()
def serve(
    site: SiteFiles = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Server processes.")] = 1,
    access_log: Annotated[
        bool, typer.Option("--access-log", help="Write one JSON line a request to standard output.")
    ] = False,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65_535, help="Serve /metrics for Prometheus on this port.")
    ] = None,
    metrics_host: Annotated[str | None, typer.Option(help="The address for /metrics. Defaults to --host.")] = None,
) -> None:
    """Serve robots.txt and the published sitemaps."""
    from sitemap_pipeline.protocol import urls
    from sitemap_pipeline.publication import public_names
    from sitemap_pipeline.serving import server

    if metrics_port == port:
        raise ConfigError(f"--metrics-port and --port are both {port}. Metrics need a port of their own.")
    if metrics_host and not metrics_port:
        raise ConfigError("--metrics-host needs --metrics-port.")
    site_stores = site_stores_of(site)
    public = server.free_address(host, port)
    metrics = server.free_address(metrics_host or host, metrics_port) if metrics_port else None
    first_site = site_stores[0].site
    paths = [public_names.path_of(urls.encode(first_site.base_path), first_site.index.name)]
    if not first_site.base_path:
        paths.insert(0, public_names.ROBOTS_PATH)
    warn("Serving " + " and ".join(f"http://{server.Address(host, port)}{path}" for path in paths))
    if metrics:
        warn(f"Metrics are at http://{server.Address(metrics_host or host, metrics.port)}/metrics")
    server.serve(site_stores, public, workers=workers, metrics=metrics, access_log=access_log)


@app.command()
def dev(
    site: SiteFiles = None,
    port: Port = 8000,
    ui_port: Annotated[int, typer.Option(min=1, max=65_535, help="The port of Dagster's UI.")] = 3000,
) -> None:
    """Run Dagster's UI and daemon and the public app together, on loopback."""
    from sitemap_pipeline.serving import server

    if ui_port == port:
        raise ConfigError(f"--ui-port and --port are both {port}. Dagster's UI needs a port of its own.")
    site_stores = site_stores_of(site)
    server.free_address("127.0.0.1", port)
    server.free_address("127.0.0.1", ui_port)
    from sitemap_pipeline.orchestration.dev import run_dev

    warn(f"Dagster's UI will be at http://127.0.0.1:{ui_port} in a few seconds. Stop all with Ctrl-C.")
    run_dev(site_stores, port=port, ui_port=ui_port)


@app.command()
def worker(site: SiteFiles = None) -> None:
    """Run a Celery worker, on the broker in SITEMAP_CELERY_BROKER."""
    from sitemap_pipeline.config.loading import BROKER_VARIABLE

    site_stores_of(site)  # A wrong site file must stop the worker now, and not fail its first step.
    if not os.environ.get(BROKER_VARIABLE):
        raise ConfigError(f"Set {BROKER_VARIABLE} to the broker's URL, such as redis://127.0.0.1:6379/0.")
    from sitemap_pipeline.orchestration.celery_app import run_worker

    run_worker(os.environ[BROKER_VARIABLE])


@app.command()
def home(site: SiteFile = None) -> None:
    """Prepare Dagster's home, for a webserver and daemon of your own, and print its path."""
    first_site = site_stores_of(site)[0].site
    from sitemap_pipeline.orchestration.dagster_home import open_instance

    say(open_instance(first_site).root_directory)


@app.command()
def schema() -> None:
    """Print the JSON Schema of the site file, for editors."""
    from sitemap_pipeline.config.schema import site_schema

    print(site_schema(), end="")
