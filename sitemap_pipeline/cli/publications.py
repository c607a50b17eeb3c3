"""The commands that list and compare publications, and that upgrade their store or hand it over."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, site_store_of
from sitemap_pipeline.cli.output import report, say, table
from sitemap_pipeline.errors import ConfigError

if TYPE_CHECKING:
    from sitemap_pipeline.inspection.diff import DiffReport

app = typer.Typer()


@app.command()
def publications(site: SiteFile = None, as_json: AsJson = False) -> None:
    """List the publications, newest first, and which of them can be restored."""
    from sitemap_pipeline.protocol.xml import timestamp

    log = site_store_of(site).publications.pointer().log
    rows = [
        {
            "number": entry.number,
            "published_at": timestamp(entry.published_at),
            "urls": entry.urls,
            "files": entry.files,
            "current": entry is log[0],
            "restorable": entry.is_kept,
            "run_id": entry.run_id,
            "restored_from": entry.restored_from,
            "drop_accepted": entry.drop_accepted,
            "changes": entry.changes.model_dump() if entry.changes else None,
        }
        for entry in log
    ]
    report(rows, _show_publications, as_json=as_json)


def _show_publications(rows: list[dict[str, Any]]) -> None:
    if not rows:
        say("Nothing is published yet.")
        return
    lines = []
    for row in rows:
        notes = ["current" if row["current"] else "restorable" if row["restorable"] else "no longer kept"]
        if row["restored_from"] is not None:
            notes.append(f"restored from {row['restored_from'] or 'an earlier one'}")
        if row["drop_accepted"]:
            notes.append("drop accepted")
        changes = "+{added:,} -{removed:,} ~{changed:,}".format(**row["changes"]) if row["changes"] else ""
        lines.append([row["number"], row["published_at"], row["urls"], row["files"], changes, ", ".join(notes)])
    table(("number", "published (UTC)", "URLs", "files", "changes", "state"), lines)


@app.command()
def upgrade(site: SiteFile = None) -> None:
    """Upgrade a store of an older release now, and record this site's environment as its owner."""
    site_store = site_store_of(site)
    pointer = site_store.publications.upgrade()
    say(f'The store {site_store.store} is in format {pointer.format}, and belongs to "{pointer.environment}".')


@app.command()
def hand_over(
    environment: Annotated[str, typer.Argument(help="The environment that is to own the store.")], site: SiteFile = None
) -> None:
    """Give this site's store to another environment. This site can then only read it."""
    if not environment.strip():
        raise ConfigError("Name the environment that is to own the store, such as production.")
    site_store = site_store_of(site)
    pointer = site_store.publications.hand_over(environment)
    say(f'The store {site_store.store} now belongs to "{pointer.environment}".')


@app.command()
def diff(
    site: SiteFile = None,
    number: Annotated[
        int | None, typer.Option("--from", metavar="N", help="Compare with publication N, and not the previous one.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="URLs to list of each kind; 0 lists all.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """List the URLs added, removed and changed since the previous publication."""
    from sitemap_pipeline.inspection.diff import diff

    report(diff(site_store_of(site), limit=limit or None, number=number), show_diff, as_json=as_json)


def show_diff(found: "DiffReport") -> None:
    kinds = (("added", "+", found["added"]), ("removed", "-", found["removed"]), ("changed", "~", found["changed"]))
    for kind, sign, listed in kinds:
        for url in listed:
            say(f"{sign} {url}")
        if more := found["counts"][kind] - len(listed):
            say(f"{sign} ... and {more:,} more")
    say("{added:,} added, {removed:,} removed, {changed:,} changed.".format(**found["counts"]))
