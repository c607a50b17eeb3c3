"""explain, diff, export and audit."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, home_of
from sitemap_pipeline.cli.output import counted, progress, report, say

app = typer.Typer()


@app.command()
def explain(
    url: Annotated[str, typer.Argument(help="A URL, or a path.")], site: SiteFile = None, as_json: AsJson = False
) -> None:
    """Tell which file and row list a URL, or why it is left out."""
    from sitemap_pipeline.inspection.explain import explain

    def show(found: dict[str, Any]) -> None:
        if not found["listed"]:
            say(f"{found['url']} is not listed. {found['reason']}")
        else:
            say(f"{found['url']} is listed in {found['file']}, line {found['line']}.")
            say(found["entry"].replace("><", ">\n  <").replace("\n  </url>", "\n</url>"))
        if found["news_file"]:
            say(f"It is also in {found['news_file']}.")
        for row in found["rows"]:
            say(f"Source {row['source']}, {row['culture']}, row {row['key']}: {row['left_out'] or 'makes this URL'}")

    report(explain(home_of(site), url), show, as_json=as_json)


@app.command()
def diff(
    site: SiteFile = None,
    limit: Annotated[int, typer.Option(min=0, help="URLs to list of each kind; 0 lists all.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """List the URLs added, removed and changed since the previous publication."""
    from sitemap_pipeline.inspection.diff import diff

    def show(found: dict[str, Any]) -> None:
        for kind, sign in (("added", "+"), ("removed", "-"), ("changed", "~")):
            for url in found[kind]:
                say(f"{sign} {url}")
            if more := found["counts"][kind] - len(found[kind]):
                say(f"{sign} ... and {more:,} more; --limit 0 lists all")
        say("{added:,} added, {removed:,} removed, {changed:,} changed.".format(**found["counts"]))

    report(diff(home_of(site), limit=limit or None), show, as_json=as_json)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    site: SiteFile = None,
    force: Annotated[bool, typer.Option("--force", help="Also replace files that no export wrote.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the current publication as static files."""
    from sitemap_pipeline.inspection.export import export

    def show(found: dict[str, Any]) -> None:
        say(f"Wrote {counted(len(found['files']), 'file')} with {counted(found['urls'], 'URL')} to {found['folder']}.")
        for name in found["kept"]:
            say(f"Left your own {name} as it is. Make sure that it has a Sitemap line.")

    report(export(home_of(site), folder, force=force), show, as_json=as_json)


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
    site: Annotated[Path | None, typer.Option(hidden=True)] = None,
    as_json: AsJson = False,
) -> None:
    """Check anyone's sitemaps as a crawler reads them. Exits 1 on errors."""
    from sitemap_pipeline.inspection.audit import audit

    def show(found: dict[str, Any]) -> None:
        for finding in found["findings"]:
            say("{file}:{line}: {severity}: {message}. {fix}".format(**finding).replace("\n", " "))
        pages = f", {counted(found['pages_checked'], 'page')} fetched" * bool(check_pages)
        read = f"{counted(found['urls'], 'URL')} in {counted(found['files'], 'file')}{pages}"
        say(f"{read}: {counted(found['errors'], 'error')}, {counted(found['warnings'], 'warning')}.")

    with progress() as listener:
        found = audit(
            targets,
            include=include or (),
            exclude=exclude or (),
            pages=check_pages,
            connect_to=connect_to,
            progress=listener,
        )
    report(found, show, as_json=as_json)
    raise typer.Exit(1 if found["errors"] else 0)
