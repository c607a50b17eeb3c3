"""These commands show and change the saved settings: `settings show`, `settings set` and `settings reset`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.cli.options import AsJson, SiteFile, site_store_of
from sitemap_pipeline.cli.output import report, table, warn
from sitemap_pipeline.errors import ConfigError, SitemapError

if TYPE_CHECKING:
    from sitemap_pipeline.publication.site_store import SiteStore

app = typer.Typer(help="Show or change the saved settings.", no_args_is_help=True)


@app.command()
def show(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Show every setting, and where its value comes from."""
    _show_settings(site_store_of(site), [], as_json=as_json)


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
    site_store = site_store_of(site)
    site_store.settings.save(values)
    _finish_saving(site_store, list(values), as_json=as_json)


@app.command()
def reset(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")], site: SiteFile = None, as_json: AsJson = False
) -> None:
    """Put settings back to the site file's values."""
    site_store = site_store_of(site)
    site_store.settings.save({}, reset=names)
    _finish_saving(site_store, names, as_json=as_json)


def _finish_saving(site_store: "SiteStore", names: list[str], *, as_json: bool) -> None:
    """Bring the copy in `publish_to` up to date if there is one, and show the settings that were just changed."""
    if site_store.site.publish_to:
        _update_mirror(site_store)
    _show_settings(site_store, names, as_json=as_json)
    if "interval_minutes" in names:
        warn("Note: in Dagster, the freshness policy follows the new interval once you press Reload definitions.")


def _update_mirror(site_store: "SiteStore") -> None:
    from sitemap_pipeline.mirror.updating import update_mirror

    try:
        update_mirror(site_store)
    except SitemapError as error:
        raise SitemapError(
            f"The settings were saved, but the copy in publish_to does not follow yet. {error}"
        ) from None


def _show_settings(site_store: "SiteStore", only: list[str], *, as_json: bool) -> None:
    """Print the settings named in `only`, or all if it is empty. The JSON always has them all."""
    from sitemap_pipeline.config.settings import spelled

    settings, saved = site_store.settings.read()
    shown = settings.shown()
    origins = dict.fromkeys(shown, "default")
    origins |= dict.fromkeys(site_store.site.settings.model_fields_set, "site file")
    origins |= dict.fromkeys(saved.values, "saved")
    rows = [(name, spelled(shown[name]), origins[name]) for name in only or shown]
    report(shown | {"saved": list(saved.values)}, lambda _: table(("setting", "value", "from"), rows), as_json=as_json)
