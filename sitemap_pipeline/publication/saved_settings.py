"""Settings saved in the store, on top of the site file's starting values."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sitemap_pipeline.config.loading import parse_settings
from sitemap_pipeline.config.settings import Settings, spelled
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, nearest
from sitemap_pipeline.protocol.cultures import resolve_cultures
from sitemap_pipeline.publication.pointer_cell import PointerCell
from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.store import Store

# An operator who saves one of these asks for the URLs that it takes away to go.
SCOPE_SETTINGS = ("sources", "cultures", "culture_subdomains", "canonical_origin")


class Saved(Record):
    """The contents of `settings.json`."""

    version: int = 0
    values: dict[str, Any] = {}
    delivery_changed_at: int = 0
    """Live and published files have clocks of their own; Last-Modified must not go back between them."""

    def scope(self) -> dict[str, str]:
        """Return the saved ones among the settings that choose a set's URLs, as one would type them."""
        return {name: spelled(self.values[name]) for name in SCOPE_SETTINGS if name in self.values}


class SavedSettings:
    def __init__(self, site: Site, store: Store, pointer_cell: PointerCell) -> None:
        self._site = site
        self._store = store
        self._pointer_cell = pointer_cell
        self._cell = Cell(store, "settings.json", Saved(), disposable=False)

    def read(self) -> tuple[Settings, Saved]:
        saved = self._cell.read()
        return parse_settings(self._site, saved.values), saved

    def current(self) -> Settings:
        return self.read()[0]

    def save(self, values: Mapping[str, Any], *, reset: Sequence[str] = ()) -> Settings:
        """Change only the named settings, all or nothing."""
        if unknown := [name for name in reset if name not in Settings.model_fields]:
            raise ConfigError(f'unknown setting "{unknown[0]}". {nearest(unknown[0], Settings.model_fields)}')
        if "canonical_origin" in values and not values["canonical_origin"]:
            raise ConfigError("canonical_origin must be an origin such as https://example.com.")

        def change(old: Saved) -> Saved:
            merged = {name: value for name, value in old.values.items() if name not in reset} | dict(values)
            settings = parse_settings(self._site, merged, changed=list(values))
            if settings.canonical_origin:
                resolve_cultures(self._site, settings)
            switched = {"delivery_mode", "live_fallback"} & {*values, *reset}
            return Saved(
                version=old.version + 1,
                values=settings.model_dump(include=set(merged)),
                delivery_changed_at=int(time.time()) + 1 if switched else old.delivery_changed_at,
            )

        # A save that is refused, for whatever reason, writes nothing at all.
        self._pointer_cell.demand_ownership(self._pointer_cell.read())
        change(self._cell.read())
        self._pointer_cell.claim()
        self._store.probe()
        return parse_settings(self._site, self._cell.update(change).values)
