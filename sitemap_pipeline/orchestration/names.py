"""What a site's things are called in Dagster. A site's name goes before each, so that sites share nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

import dagster as dg

from sitemap_pipeline.config.site import Site

POOL_PREFIX = "sitemap_generation"


@dataclass(frozen=True)
class Names:
    site: str
    """Empty for a site without a name."""

    @classmethod
    def of(cls, site: Site) -> "Names":
        return cls(site.identifier)

    def __call__(self, name: str) -> str:
        return f"{self.site}_{name}" if self.site else name

    def key(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([self.site, *path] if self.site else path)

    def assets(self, sources: Iterable[str]) -> list[dg.AssetKey]:
        """What a generation of these sources materializes."""
        own = [self.key(kind, source) for source in sources for kind in ("pages", "chunks")]
        return own + [self.key(name) for name in ("validated_sitemap", "published_sitemap", "indexnow_submission")]

    @property
    def pool(self) -> str:
        return f"{POOL_PREFIX}_{self.site}" if self.site else POOL_PREFIX

    @property
    def partitions(self) -> str:
        return self("sitemap_cultures")

    @property
    def resource(self) -> str:
        return self("sitemap_generation")

    @property
    def tag(self) -> str:
        """A site's own name starts with a letter."""
        return self.site or "_default"
