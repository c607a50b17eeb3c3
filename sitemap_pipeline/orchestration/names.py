"""What a site's things are called in Dagster. A site's name goes before each, so that sites share nothing."""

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
        return cls((site.name or "").replace("-", "_"))

    def __call__(self, name: str) -> str:
        return f"{self.site}_{name}" if self.site else name

    def key(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([self.site, *path] if self.site else path)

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
