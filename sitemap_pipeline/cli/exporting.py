"""The `export` command writes the current publication to a folder or a bucket, once."""

from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, site_store_of
from sitemap_pipeline.cli.output import counted, report, say

if TYPE_CHECKING:
    from sitemap_pipeline.mirror.copying import MirrorResult

app = typer.Typer()


@app.command()
def export(
    destination: Annotated[str, typer.Argument(metavar="DIR", help="A folder, or s3://bucket/prefix.")],
    site: SiteFile = None,
    force: Annotated[bool, typer.Option("--force", help="Also replace files that no export wrote.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the current publication as static files."""
    from sitemap_pipeline.mirror import updating  # only now, so that other commands start quickly

    result = updating.export(site_store_of(site), destination, force=force)
    as_plain_data = {
        "folder": result.destination,
        "files": result.files,
        "kept": result.kept,
        "urls": result.urls,
        "written": result.written,
        "deleted": result.deleted,
    }
    report(as_plain_data, lambda _: _show(result), as_json=as_json)


def _show(result: "MirrorResult") -> None:
    from sitemap_pipeline.publication.public_names import ROBOTS_PATH

    say(
        f"Exported {counted(len(result.files), 'file')} with {counted(result.urls, 'URL')} to {result.destination}: "
        f"{result.written:,} written, {result.deleted:,} deleted."
    )
    for name in result.kept:
        advice = " Make sure that it has a Sitemap line." if f"/{name}".endswith(ROBOTS_PATH) else ""
        say(f"Left your own {name} as it is.{advice}")
