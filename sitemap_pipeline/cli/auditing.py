"""The `audit` command checks anyone's sitemaps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.cli.options import AsJson
from sitemap_pipeline.cli.output import counted, progress, report, say

if TYPE_CHECKING:
    from sitemap_pipeline.inspection.audit import AuditReport

app = typer.Typer()


@app.command()
def audit(
    targets: Annotated[
        list[str], typer.Argument(metavar="URL_OR_FILE...", help="Sitemaps, indexes, or a site's root.")
    ],
    include: Annotated[
        list[str] | None, typer.Option(help="Only paths that match this robots.txt-style pattern.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="No paths that match this pattern.")] = None,
    check_pages: Annotated[int, typer.Option(metavar="N", min=0, max=10_000, help="Fetch N of the listed pages.")] = 0,
    connect_to: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Send every request here.")] = None,
    # Every command accepts --site, but an audit needs no site file.
    site: Annotated[Path | None, typer.Option(hidden=True)] = None,
    as_json: AsJson = False,
) -> None:
    """Check anyone's sitemaps as a crawler reads them. Exits 1 on errors."""
    from sitemap_pipeline.inspection.audit import audit

    with progress() as listener:
        found = audit(
            targets,
            include=include or (),
            exclude=exclude or (),
            pages=check_pages,
            connect_to=connect_to,
            progress=listener,
        )
    report(found, _show, as_json=as_json)
    raise typer.Exit(1 if found["errors"] else 0)


def _show(found: "AuditReport") -> None:
    for finding in found["findings"]:
        say("{file}:{line}: {severity}: {message}. {fix}".format(**finding).replace("\n", " "))
    read = f"{counted(found['urls'], 'URL')} in {counted(found['files'], 'file')}"
    if found["pages_checked"]:
        read += f", {counted(found['pages_checked'], 'page')} fetched"
    say(f"{read}: {counted(found['errors'], 'error')}, {counted(found['warnings'], 'warning')}.")
