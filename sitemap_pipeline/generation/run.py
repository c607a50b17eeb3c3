"""What a run works from, and its first step: reading a source."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from sitemap_pipeline.config.settings import SECRET, Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, nearest
from sitemap_pipeline.generation.reads import Read, Reads
from sitemap_pipeline.protocol.cultures import Culture, resolve_cultures
from sitemap_pipeline.publication.pointer import Pointer, Publication
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Latest, Pin, Snapshot
from sitemap_pipeline.sources import snapshots
from sitemap_pipeline.sources.readers import reader
from sitemap_pipeline.validation.guards import enabled_pairs

Progress = Callable[[str], None]

_SHAPING = {"canonical_origin", "culture_subdomains", "hreflang", "urls_per_file", "max_drop_percent"}


@dataclass(frozen=True)
class Run:
    """One version of the settings and of the pointer, used throughout."""

    home: SiteStore
    id: str
    settings: Settings
    pointer: Pointer
    progress: Progress = lambda text: None
    head_start: Reads | None = None

    @classmethod
    def begin(
        cls, home: SiteStore, run_id: str, *, progress: Progress = lambda text: None, head_start: Reads | None = None
    ) -> "Run":
        """Steps in other processes call this too, and get what the first one found."""

        def pin(found: Pin) -> Pin:
            if found.settings:
                return found
            pointer, settings = home.publications.pointer(), home.settings.current()
            _check_settings(home.site, settings)
            home.store.probe()
            return Pin(settings=settings.model_copy(update={SECRET: None}), pointer=pointer, started_at=home.clock())

        pinned = home.work.pin(run_id).update(pin)
        assert pinned.settings
        return cls(home, run_id, pinned.settings, pinned.pointer, progress, head_start)

    @cached_property
    def cultures(self) -> dict[str, Culture]:
        return resolve_cultures(self.home.site, self.settings)

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        return enabled_pairs(self.home.site, self.settings)

    @cached_property
    def reads(self) -> Reads:
        return self.head_start or Reads(self.home)

    @cached_property
    def current(self) -> Publication | None:
        return self.home.publications.readable(self.pointer.current)

    @cached_property
    def recipe(self) -> str:
        """A digest of the settings and the site file, as far as they shape a set."""
        site = self.home.site
        sources = [(name, cultures, snapshots.recipe(site, name)) for name, cultures in self.sources.items()]
        shape = [self.settings.model_dump(include=_SHAPING), site.robots.model_dump(), sources, repr(self.cultures)]
        return sha256(json.dumps(shape).encode()).hexdigest()

    def read_of(self, source: str, cultures: Collection[str] | None = None) -> Read:
        """For those of these cultures that are enabled, or for all."""
        chosen = [culture for culture in self.sources.get(source, []) if cultures is None or culture in cultures]
        return Read(source, self.cultures, chosen, self.settings.batch_size)

    def read(self, source: str, cultures: Collection[str] | None = None) -> dict[str, Snapshot]:
        """Snapshot a source, and make that its latest. Returns the snapshot by culture."""
        read = self.read_of(source, cultures)
        if not (chosen := read.chosen):
            return {}
        key, snapshot = self.reads.take(read, lambda rows: self.progress(f"{source}: {rows:,} rows read"))

        def record(latest: Latest) -> Latest:
            # A slow read must not replace one that began later.
            newer = [c for c in chosen if c not in latest.snapshots or latest.snapshots[c][0] <= snapshot.read_at]
            return Latest(snapshots=latest.snapshots | dict.fromkeys(newer, (snapshot.read_at, key)))

        self.home.work.latest(source).update(record)
        return dict.fromkeys(chosen, snapshot)


def check_ready(home: SiteStore, sources: Collection[str] = (), cultures: Collection[str] = ()) -> list[str]:
    """Raise what would stop a run of these sources and cultures at once. Returns the cultures' own names."""
    home.publications.pointer()
    site, settings = home.site, home.settings.current()
    _check_settings(site, settings)
    chosen = [site.culture_named(name) or name for name in cultures]
    enabled = {"source": site.enabled_sources(settings), "culture": site.enabled_cultures(settings)}
    for noun, names in (("source", sources), ("culture", chosen)):
        if unknown := [name for name in names if name not in enabled[noun]]:
            raise ConfigError(f'"{unknown[0]}" is not an enabled {noun}. {nearest(unknown[0], enabled[noun])}')
    for source in sources or enabled["source"]:
        reader(site, source, batch_size=settings.batch_size)
    return chosen or enabled["culture"]


def _check_settings(site: Site, settings: Settings) -> None:
    resolve_cultures(site, settings)
    for name, enabled in (("cultures", site.enabled_cultures), ("sources", site.enabled_sources)):
        if not enabled(settings):
            raise ConfigError(f"The saved {name} setting names none that the site file has. Save it again.")
