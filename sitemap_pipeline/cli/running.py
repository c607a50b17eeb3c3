"""generate, retry and cancel."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from sitemap_pipeline.cli.options import AllowDrop, AsJson, SiteFile, home_of, upkeep_of
from sitemap_pipeline.cli.output import counted, progress, report, say, show_source_problems, warn

if TYPE_CHECKING:
    from sitemap_pipeline.orchestration.upkeep import Upkeep

app = typer.Typer()


@app.command()
def generate(
    site: SiteFile = None,
    allow_drop: AllowDrop = False,
    source: Annotated[list[str] | None, typer.Option(help="Read only this source again. Repeatable.")] = None,
    culture: Annotated[list[str] | None, typer.Option(help="Read only this culture again. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the Dagster job now: read, build, validate and publish."""
    home, sources, cultures = home_of(site), source or [], culture or []
    from sitemap_pipeline.generation.head_start import head_start

    with progress() as listener, head_start(home, sources, cultures) as reads:
        upkeep = upkeep_of(home)
        from sitemap_pipeline.orchestration import launching, tracker

        caller = tracker.Caller(listener, reads)
        row = launching.generate(upkeep, allow_drop=allow_drop, sources=sources, cultures=cultures, caller=caller)
    _finish(upkeep, row, as_json=as_json)


@app.command()
def retry(
    run: Annotated[
        str | None, typer.Argument(help="A run's id, or its start. Defaults to the last that failed.")
    ] = None,
    site: SiteFile = None,
    allow_drop: AllowDrop = False,
    as_json: AsJson = False,
) -> None:
    """Start a new run in place of a failed one, with the settings saved now."""
    with progress() as listener:
        upkeep = upkeep_of(home_of(site))
        from sitemap_pipeline.orchestration import launching

        row = launching.retry(upkeep, run, allow_drop=allow_drop, listener=listener)
    _finish(upkeep, row, as_json=as_json)


@app.command()
def cancel(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Stop the queued or running generation. It publishes nothing."""
    upkeep = upkeep_of(home_of(site))
    from sitemap_pipeline.orchestration import launching

    rows = [upkeep.history.row(run_id) for run_id in launching.cancel(upkeep)]
    message = " ".join(f"Run {row['run_id']} ended as {row['status']}." for row in rows) or "No run is active."
    cancelled = [row["run_id"] for row in rows if row["status"] == "cancelled"]
    report({"cancelled": cancelled, "message": message}, lambda _: say(message), as_json=as_json)


def _finish(upkeep: "Upkeep", row: dict[str, Any], *, as_json: bool) -> None:
    from sitemap_pipeline.inspection.status import activity

    succeeded = row["status"] in ("published", "unchanged")

    def show(row: dict[str, Any]) -> None:
        if not succeeded:
            return
        whole = (
            f"{counted(row['urls'], 'URL')} in {counted(row['files'], 'file')}, {counted(row['cultures'], 'culture')}"
        )
        written = f"{counted(row['files_written'], 'file')} written, run {row['run_id'][:8]}"
        say(f"{row['status'].capitalize()}: {whole} ({written}).")
        tallies = upkeep.home.work.candidate.read().activity
        show_source_problems({"name": name, **activity(tally)} for name, tally in tallies.items())

    report(row, show, as_json=as_json)
    if row["message"]:
        warn(f"{'Warning' if succeeded else 'Error'}: {row['message']}")
    if not succeeded:
        warn(f"Run {row['run_id'][:8]} published nothing; crawlers get what they got before.")
        raise typer.Exit(1)
