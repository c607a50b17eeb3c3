"""The commands that list and compare publications."""

from typing import Annotated, Any

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, home_of
from sitemap_pipeline.cli.output import report, say

app = typer.Typer()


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
