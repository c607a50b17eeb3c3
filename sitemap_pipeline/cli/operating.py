"""An operator uses these commands between generations: status, history, restore and housekeeping."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, site_instance_of
from sitemap_pipeline.cli.output import counted, report, say, show_source_problems, table
from sitemap_pipeline.errors import ConfigError

if TYPE_CHECKING:
    from sitemap_pipeline.inspection.status import PublicationReport, StoreStatus
    from sitemap_pipeline.mirror.status import MirrorStatus
    from sitemap_pipeline.orchestration.history import HistoryRow
    from sitemap_pipeline.publication.site_store import SiteStore

app = typer.Typer()


@app.command()
def status(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Show what is published, the latest run, and what each source gave."""
    site_instance = site_instance_of(site)
    from sitemap_pipeline.inspection.status import store_status
    from sitemap_pipeline.mirror.status import mirror_status

    found = store_status(site_instance.site_store)
    schedule = site_instance.decision(active=site_instance.active_run()).reason
    latest = next(iter(site_instance.history.rows(limit=1)), None)
    mirror = mirror_status(site_instance.site_store)
    result = {
        **found,
        "schedule": schedule,
        "latest_run": asdict(latest) if latest else None,
        "mirror": asdict(mirror) if mirror else None,
    }
    report(result, lambda _: _show_status(found, schedule, latest, mirror), as_json=as_json)


@app.command()
def history(
    site: SiteFile = None,
    clear: Annotated[bool, typer.Option("--clear", help="Hide the finished runs first.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the generations and restores, newest first."""
    site_instance = site_instance_of(site)
    site_instance.fail_dead_runs()
    if clear:
        site_instance.clear_history()
    rows = site_instance.history.rows()
    report([asdict(row) for row in rows], lambda _: _show_history(rows), as_json=as_json)


@app.command()
def restore(
    site: SiteFile = None,
    number: Annotated[
        int | None, typer.Option("--to", metavar="N", help="Restore publication N, and not the previous one.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    as_json: AsJson = False,
) -> None:
    """Bring back an earlier publication, without reading any source."""
    site_instance = site_instance_of(site)
    from sitemap_pipeline.orchestration.launching import run_job

    if not yes:
        # What was confirmed is restored, even if a run publishes while the question is open.
        number = _confirm_restore(site_instance.site_store, number)
    config = {"confirm": True} if number is None else {"confirm": True, "to": number}
    row = run_job(site_instance, "restore_previous", config)
    result = {"status": "restored", "run_id": row.run_id, "message": row.message}
    report(result, lambda _: say(row.message), as_json=as_json)


@app.command()
def housekeeping(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Delete old runs and unneeded stored objects, as the hourly schedule does."""
    site_instance = site_instance_of(site)
    from sitemap_pipeline.orchestration.launching import run_job

    row = run_job(site_instance, "housekeeping")
    report({"run_id": row.run_id, "message": row.message}, lambda _: say(row.message), as_json=as_json)


def _confirm_restore(site_store: "SiteStore", number: int | None) -> int:
    """Ask whether to restore, and return the number of the publication that was agreed to."""
    from sitemap_pipeline.inspection.status import publication_report

    publications = site_store.publications
    earlier, current = publications.restorable(number), publications.readable(publications.pointer().current)
    replaced = _publication_line(publication_report(current) if current else None)
    try:
        confirmed = typer.confirm(
            f"Replace {replaced}\nwith    {_publication_line(publication_report(earlier))}?", err=True
        )
    except typer.Abort:
        confirmed = False
        print(file=sys.stderr)
    if not confirmed:
        raise ConfigError("Nothing was restored, because it was not confirmed. Answer y, or pass --yes.")
    return earlier.entry.number


def _show_status(
    found: "StoreStatus", schedule: str, latest: "HistoryRow | None", mirror: "MirrorStatus | None"
) -> None:
    say(f"Current     {_publication_line(found['current'])}")
    say(f"Previous    {_publication_line(found['previous'])}")
    if latest:
        outcome = latest.status if latest.stage == "done" else f"{latest.status} at {latest.stage}"
        facts = f"{outcome}, {latest.trigger}, {latest.duration} s, run {latest.run_id[:8]}"
        say(f"Latest run  {latest.started_at}  {facts}")
        for line in latest.message.splitlines():
            say(f"            {line}")
    say(f"Schedule    {schedule}")
    say(f"Serving     {found['serving']}")
    if mirror:
        say(f"Mirror      {mirror.message}")
    for name, url in found["endpoints"].items():
        say(f"{name.capitalize():12}{url}")
    for origin, lines in found["robots_lines"].items():
        say(f"Add to {origin}/robots.txt, which is not served from here:")
        for line in lines:
            say(f"            {line}")
    say()
    rows = [
        (
            source["name"] if source["enabled"] else f"{source['name']} (off)",
            source["rows_read"],
            source["urls"],
            sum(source["left_out"].values()),
            source["newest_change"],
        )
        for source in found["sources"]
    ]
    table(("source", "rows read", "URLs", "left out", "newest change (UTC)"), rows)
    for source in found["sources"]:
        show_source_problems(source["name"], source)


def _publication_line(publication: "PublicationReport | None") -> str:
    """Describe a publication in one line. In it, `(+3 -1 ~2)` means three URLs added, one removed and two changed."""
    if publication is None:
        return "none"
    sizes = [
        counted(publication["urls"], "URL"),
        counted(publication["files"], "file"),
        counted(publication["cultures"], "culture"),
    ]
    line = f"{publication['published_at']}  {', '.join(sizes)}"
    if changes := publication["changes"]:
        line += f" (+{changes['added']:,} -{changes['removed']:,} ~{changes['changed']:,})"
    line += f", number {publication['number']}"
    return f"{line}, restored" if publication["restored"] else line


def _show_history(rows: list["HistoryRow"]) -> None:
    if not rows:
        say("The history is empty.")
        return
    cells = [row.cells() for row in rows]
    table(list(cells[0]), [list(each.values()) for each in cells])
