"""The export command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, home_of
from sitemap_pipeline.cli.output import counted, report, say

app = typer.Typer()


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
