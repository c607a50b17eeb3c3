"""This is the `explain` command. `inspection.explain` finds the answer, and this module prints it."""

from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, site_store_of
from sitemap_pipeline.cli.output import report, say

if TYPE_CHECKING:
    from sitemap_pipeline.inspection.explain import Explanation

app = typer.Typer()


@app.command()
def explain(
    url: Annotated[str, typer.Argument(help="A URL, or a path.")], site: SiteFile = None, as_json: AsJson = False
) -> None:
    """Tell which file and row list a URL, or why it is left out."""
    from sitemap_pipeline.inspection.explain import explain

    report(explain(site_store_of(site), url), _show, as_json=as_json)


def _show(found: "Explanation") -> None:
    if found["entry"] is None:
        say(f"{found['url']} is not listed. {found['reason']}")
    else:
        say(f"{found['url']} is listed in {found['file']}, line {found['line']}.")
        # The entry is one line in its file. Here each tag gets a line of its own.
        say(found["entry"].replace("><", ">\n  <").replace("\n  </url>", "\n</url>"))
    if found["news_file"]:
        say(f"It is also in {found['news_file']}.")
    for row in found["rows"]:
        say(f"Source {row['source']}, {row['culture']}, row {row['key']}: {row['left_out'] or 'makes this URL'}")
