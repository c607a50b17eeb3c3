"""What the store knows of the site's mirror: how far it was brought, and why the last attempt failed.

The mirror writes this record. IndexNow and `status` read it, so neither needs to reach the mirror.
"""

from hashlib import sha256

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.records import Cell, Record, Value
from sitemap_pipeline.publication.site_store import SiteStore


class Revision(Value):
    """One state of a site's store. Its two numbers only grow, so they order mirror runs with no clock."""

    sequence: int = -1
    settings_version: int = -1
    timeline: str = ""
    """The key of the current publication's timeline. It names the publication, and an unchanged run keeps it."""

    @classmethod
    def of(cls, site_store: SiteStore, pointer: Pointer) -> "Revision":
        _, saved = site_store.settings.read()
        timeline = pointer.current.timeline if pointer.current else ""
        return cls(sequence=pointer.sequence, settings_version=saved.version, timeline=timeline)

    def is_before(self, other: "Revision") -> bool:
        return self.sequence < other.sequence or self.settings_version < other.settings_version

    def serves_the_same_as(self, other: "Revision") -> bool:
        return (self.timeline, self.settings_version) == (other.timeline, other.settings_version)


class MirrorState(Record):
    """The contents of `work/mirror.json`."""

    revision: Revision = Revision()
    """What was last mirrored in full."""
    target: str = ""
    """A digest of the `publish_to` that it was mirrored under."""
    mirrored_at: float | None = None
    kept: list[str] = []
    """The files that were left as they are, because someone else wrote them."""
    problem: str | None = None
    """Why the last attempt failed. It is None after one that succeeded."""

    def holds(self, site: Site, revision: Revision) -> bool:
        """Whether today's `publish_to` has all that crawlers should get at this revision."""
        return self.problem is None and self.target == target_of(site) and self.revision.serves_the_same_as(revision)


def mirror_state(site_store: SiteStore) -> Cell[MirrorState]:
    return Cell(site_store.store, "work/mirror.json", MirrorState())


def target_of(site: Site) -> str:
    return sha256(site.publish_to.model_dump_json().encode()).hexdigest() if site.publish_to else ""
