"""status, history, restore and housekeeping."""

import sys
from typing import Annotated, Any

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, home_of, upkeep_of
from sitemap_pipeline.cli.output import counted, report, say, show_source_problems, table
from sitemap_pipeline.errors import ConfigError

app = typer.Typer()


@app.command()
def status(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Show what is published, the latest run, and what each source gave."""
    upkeep = upkeep_of(home_of(site))
    from sitemap_pipeline.inspection.status import store_status

    found = store_status(upkeep.home)
    found |= {"schedule": upkeep.decision().reason, "latest_run": next(iter(upkeep.history.rows(limit=1)), None)}
    report(found, _show_status, as_json=as_json)


def _show_status(found: dict[str, Any]) -> None:
    say(f"Current     {_publication(found['current'])}")
    say(f"Previous    {_publication(found['previous'])}")
    if run := found["latest_run"]:
        stage = "" if run["stage"] == "done" else f" at {run['stage']}"
        facts = f"{run['status']}{stage}, {run['trigger']}, {run['duration']} s, run {run['run_id'][:8]}"
        say(f"Latest run  {run['started_at']}  {facts}")
        for line in run["message"].splitlines():
            say(f"            {line}")
    say(f"Schedule    {found['schedule']}")
    say(f"Serving     {found['serving']}")
    for name, url in found["endpoints"].items():
        say(f"{name.capitalize():12}{url}")
    say()
    rows = [
        (
            each["name"] + " (off)" * (not each["enabled"]),
            each["rows_read"],
            each["urls"],
            sum(each["left_out"].values()),
            each["newest_change"],
        )
        for each in found["sources"]
    ]
    table(("source", "rows read", "URLs", "left out", "newest change (UTC)"), rows)
    show_source_problems(found["sources"])


def _publication(found: dict[str, Any] | None) -> str:
    if found is None:
        return "none"
    sizes = (counted(found[name], noun) for name, noun in (("urls", "URL"), ("files", "file"), ("cultures", "culture")))
    changes = " (+{added:,} -{removed:,} ~{changed:,})".format(**found["changes"]) if found["changes"] else ""
    return f"{found['published_at']}  {', '.join(sizes)}{changes}{', restored' * found['restored']}"


@app.command()
def history(
    site: SiteFile = None,
    clear: Annotated[bool, typer.Option("--clear", help="Hide the finished runs first.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the generations, newest first."""
    upkeep = upkeep_of(home_of(site))
    if clear:
        upkeep.history.clear()

    def show(rows: list[dict[str, Any]]) -> None:
        if not rows:
            return say("The history is empty.")
        columns = ("started_at", "trigger", "status", "stage", "urls", "files", "cultures")
        lines = (
            [r["run_id"][:8], *(r[c] for c in columns), f"{r['duration']:.1f} s", " ".join(r["message"].split())]
            for r in rows
        )
        return table(("run", "started (UTC)", *columns[1:], "duration", "message"), lines)

    report(upkeep.history.rows(), show, as_json=as_json)


@app.command()
def restore(
    site: SiteFile = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    as_json: AsJson = False,
) -> None:
    """Swap the current and the previous publication."""
    upkeep = upkeep_of(home_of(site))
    from sitemap_pipeline.inspection.status import store_status
    from sitemap_pipeline.orchestration.launching import run_job

    found = store_status(upkeep.home)
    if not yes:
        upkeep.home.publications.restorable()
        question = f"Replace {_publication(found['current'])}\nwith    {_publication(found['previous'])}?"
        try:
            confirmed = typer.confirm(question, err=True)
        except typer.Abort:
            confirmed = False
            print(file=sys.stderr)
        if not confirmed:
            raise ConfigError("Nothing was restored, because it was not confirmed. Answer y, or pass --yes.")
    done = run_job(upkeep, "restore_previous", {"confirm": True})
    report({"status": "restored", **done}, lambda done: say(done["message"]), as_json=as_json)


@app.command()
def housekeeping(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Delete old runs and unneeded stored objects, as the hourly schedule does."""
    upkeep = upkeep_of(home_of(site))
    from sitemap_pipeline.orchestration.launching import run_job

    report(run_job(upkeep, "housekeeping"), lambda done: say(done["message"]), as_json=as_json)
