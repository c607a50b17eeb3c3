"""The store keeps a record of the site's mirror: how far it was brought, and why the last attempt failed.

The mirror writes this record. IndexNow and `status` read it, so neither needs to reach the mirror.
"""

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.records import Cell, Record, Value, digest_of_json
from sitemap_pipeline.publication.site_store import SiteStore

# These settings change the mirror at once. All others reach it only through a new publication.
_DELIVERY_SETTINGS = {"serve_sitemaps", "allow_crawling", "allow_staging_hosts", "cache_seconds", "indexnow_key"}


class Revision(Value):
    """One state of a site's store. Its two numbers only grow, so they order mirror runs with no clock."""

    sequence: int = -1
    settings_version: int = -1
    timeline: str = ""
    """The object key of the current publication's timeline. It names the publication, and an unchanged run keeps it."""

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
    destination: str = ""
    """The folder or the bucket that it was mirrored to."""
    site_digest: str = ""
    """What `site_digest` gave for the site file at that time."""
    mirrored_at: float | None = None
    kept: list[str] = []
    """The files that were left as they are, because someone else wrote them."""
    problem: str | None = None
    """Why the last attempt failed. It is None after one that succeeded."""

    def is_up_to_date(self, site: Site, revision: Revision) -> bool:
        """Tell whether today's `publish_to` has all that crawlers should get at this revision."""
        return (
            self.problem is None
            and self.site_digest == site_digest(site)
            and self.revision.serves_the_same_as(revision)
        )


def mirror_state(site_store: SiteStore) -> Cell[MirrorState]:
    """Return the cell in the store that holds the record."""
    return Cell(site_store.store, "work/mirror.json", MirrorState())


def site_digest(site: Site) -> str:
    """Digest all in a site file, and in its robots file, that changes the mirror without a new publication."""
    keys = site.model_dump(mode="json", include={"publish_to", "robots", "environment", "staging_hosts"})
    return digest_of_json([keys, site.robots.text, site.settings.model_dump(include=_DELIVERY_SETTINGS)])
