"""A run is what all the steps of one generation work from: one version of the settings, and one of the pointer."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import NamedTuple

from sitemap_pipeline.config.loading import demand_known_names
from sitemap_pipeline.config.settings import SECRET, Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, Damaged, nearest
from sitemap_pipeline.protocol.cultures import Culture, resolve_cultures
from sitemap_pipeline.publication.indexes import checked_index_name, extra_sitemap_urls
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.publication.pointer import LogEntry, Pointer
from sitemap_pipeline.publication.records import DamagedObject, digest_of_json
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Pin
from sitemap_pipeline.sources.part_store import PartStore
from sitemap_pipeline.sources.readers import reader
from sitemap_pipeline.sources.source_read import recipe_of

Progress = Callable[[str], None]

_SHAPING_SETTINGS = {"canonical_origin", "culture_subdomains", "hreflang", "urls_per_file", "max_drop_percent"}


def _ignore(text: str) -> None:
    """Take a progress message that nobody wants."""


class Base(NamedTuple):
    """The publication that a run builds on."""

    entry: LogEntry
    manifest: Manifest


@dataclass(frozen=True)
class Run:
    site_store: SiteStore
    id: str
    settings: Settings
    pointer: Pointer
    saved_scope: Mapping[str, str] = field(default_factory=dict)
    """Those of the settings that choose a set's URLs which an operator has saved."""
    progress: Progress = _ignore
    """Is told what the run is doing, several times a second. What it raises stops the run."""

    @classmethod
    def begin(cls, site_store: SiteStore, run_id: str, *, progress: Progress = _ignore) -> "Run":
        """Start a run, or join it: a step in another process calls this too, and gets what the first step found."""

        def pin(found: Pin) -> Pin:
            if found.settings:
                return found
            site_store.publications.demand_ownership()
            settings, saved = site_store.settings.read()
            check_settings(site_store.site, settings)
            site_store.store.probe()
            return Pin(
                settings=settings.model_copy(update={SECRET: None}),
                saved_scope=saved.scope(),
                pointer=site_store.publications.claim(),
                started_at=site_store.clock(),
            )

        pinned = site_store.work.pin(run_id).update(pin)
        assert pinned.settings
        return cls(site_store, run_id, pinned.settings, pinned.pointer, pinned.saved_scope, progress)

    @property
    def site(self) -> Site:
        return self.site_store.site

    @cached_property
    def cultures(self) -> dict[str, Culture]:
        """The enabled cultures."""
        return resolve_cultures(self.site, self.settings)

    @cached_property
    def all_cultures(self) -> dict[str, Culture]:
        """Every culture of the site. A read is the same whichever of them are enabled."""
        return _all_cultures(self.site, self.settings)

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """Each enabled source, with the enabled cultures that it has."""
        return self.site.enabled_pairs(self.settings)

    @cached_property
    def current(self) -> Base | None:
        """The publication that the run builds on. It is None if there is none, or if its manifest is damaged."""
        entry = self.pointer.current
        if entry is None:
            return None
        try:
            manifest = Manifest.load(self.site_store.store, entry.manifest)
        except Damaged:
            return None
        return Base(entry, manifest)

    @cached_property
    def objects(self) -> Objects:
        entry, published = self.pointer.current, []
        if entry and self.current:
            published = [entry.ledger, *(chunk.object_key for chunk in self.current.manifest.chunks)]
        return Objects(
            self.site_store.store,
            sequence=self.pointer.sequence,
            ledger=self.site_store.publications.ledger(entry if self.current else None),
            published=published,
            damaged=self.site_store.work.scrubbed.read().damaged,
        )

    @cached_property
    def part_store(self) -> PartStore:
        return PartStore(self.objects)

    def note_damage(self, object_keys: Collection[str]) -> None:
        """Note damaged objects, so that the next run builds them again whatever a listing says."""
        if object_keys:
            scrubbed = self.site_store.work.scrubbed
            scrubbed.update(lambda old: old.model_copy(update={"damaged": sorted({*old.damaged, *object_keys})}))

    @contextmanager
    def noting_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedObject as error:
            self.note_damage([error.object_key])
            raise

    def source_recipe(self, source: str) -> str:
        return recipe_of(self.site, source, self.all_cultures)

    @cached_property
    def recipe(self) -> str:
        """A digest of the settings and the site file, as far as they shape a set."""
        return digest_of_json(
            {
                "settings": self.settings.model_dump(include=_SHAPING_SETTINGS),
                "site": self.site.model_dump(include={"robots", "index", "page_checks"}),
                "sources": [(name, cultures, self.source_recipe(name)) for name, cultures in self.sources.items()],
                "cultures": [asdict(culture) for culture in self.cultures.values()],
            }
        )


def check_ready(site_store: SiteStore, sources: Collection[str] = (), cultures: Collection[str] = ()) -> list[str]:
    """Raise whatever would stop a run of these sources and cultures at once. Return the cultures' own names."""
    site_store.publications.demand_ownership()
    site, settings = site_store.site, site_store.settings.current()
    check_settings(site, settings)
    enabled_sources, enabled_cultures = site.enabled_sources(settings), site.enabled_cultures(settings)
    chosen = [site.culture_named(name) or name for name in cultures]
    for noun, names, enabled in (("source", sources, enabled_sources), ("culture", chosen, enabled_cultures)):
        for name in names:
            if name not in enabled:
                raise ConfigError(f'"{name}" is not an enabled {noun}. {nearest(name, enabled)}')
    for source in sources or enabled_sources:
        reader(site, source, settings)
    return chosen or enabled_cultures


def _all_cultures(site: Site, settings: Settings) -> dict[str, Culture]:
    return resolve_cultures(site, settings.model_copy(update={"cultures": "all"}))


def check_settings(site: Site, settings: Settings) -> None:
    """Raise ConfigError if the site file and these settings do not fit together."""
    demand_known_names(site, settings)
    resolve_cultures(site, settings)
    checked_index_name(site)
    extra_sitemap_urls(site, settings)
