"""settings show, set and reset."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, home_of
from sitemap_pipeline.cli.output import report, table
from sitemap_pipeline.errors import ConfigError

if TYPE_CHECKING:
    from sitemap_pipeline.publication.site_store import SiteStore

app = typer.Typer(help="Show or change the saved settings.", no_args_is_help=True)


@app.command()
def show(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Show every setting, and where its value comes from."""
    _report(home_of(site), [], as_json=as_json)


@app.command("set")
def save(
    pairs: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="Lists are comma-separated.")],
    site: SiteFile = None,
    as_json: AsJson = False,
) -> None:
    """Save settings, all or nothing. They apply without a restart."""
    values = {name.strip(): value.strip() for name, equals, value in (pair.partition("=") for pair in pairs) if equals}
    if len(values) != len(pairs):
        raise ConfigError("Give each setting once, as NAME=VALUE, such as urls_per_file=10000.")
    home = home_of(site)
    home.settings.save(values)
    _report(home, list(values), as_json=as_json)


@app.command()
def reset(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")], site: SiteFile = None, as_json: AsJson = False
) -> None:
    """Put settings back to the site file's values."""
    home = home_of(site)
    home.settings.save({}, reset=names)
    _report(home, names, as_json=as_json)


def _report(home: "SiteStore", only: list[str], *, as_json: bool) -> None:
    from sitemap_pipeline.config.settings import spelled

    settings, saved = home.settings.read()

    def origin(name: str) -> str:
        return (
            "saved"
            if name in saved.values
            else "site file"
            if name in home.site.settings.model_fields_set
            else "default"
        )

    def show_table(found: dict[str, Any]) -> None:
        table(
            ("setting", "value", "from"),
            ((name, spelled(found[name]), origin(name)) for name in only or settings.shown()),
        )

    report(settings.shown() | {"saved": list(saved.values)}, show_table, as_json=as_json)
