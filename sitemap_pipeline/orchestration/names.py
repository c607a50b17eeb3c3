"""DagsterNames says what a site's assets, jobs and resources are called in Dagster."""

from collections.abc import Iterable
from dataclasses import dataclass

import dagster as dg

from sitemap_pipeline.config.site import Site

GENERATE_JOB = "generate_sitemap"
OPERATOR_JOBS = ("save_settings", "restore_previous", "clear_history", "housekeeping")
SCHEDULE = "generate_when_due"


@dataclass(frozen=True)
class DagsterNames:
    """These are one site's names in Dagster. Each starts with the site's own, so that sites can share an instance.

    The site `shop` has the job `shop_generate_sitemap` and the asset `shop/published_sitemap`. A site without a name
    has `generate_sitemap` and `published_sitemap`.
    """

    site: Site

    def prefixed(self, name: str) -> str:
        return f"{self.site.identifier}_{name}" if self.site.identifier else name

    def asset_key(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([self.site.identifier, *path] if self.site.identifier else path)

    def pages(self, source: str) -> dg.AssetKey:
        return self.asset_key("pages", source)

    def chunks(self, source: str) -> dg.AssetKey:
        return self.asset_key("chunks", source)

    @property
    def validated(self) -> dg.AssetKey:
        return self.asset_key("validated_sitemap")

    @property
    def published(self) -> dg.AssetKey:
        return self.asset_key("published_sitemap")

    @property
    def mirrored(self) -> dg.AssetKey:
        return self.asset_key("mirrored_sitemap")

    @property
    def indexnow(self) -> dg.AssetKey:
        return self.asset_key("indexnow_submission")

    @property
    def page_health(self) -> dg.AssetKey:
        return self.asset_key("page_health")

    @property
    def settings(self) -> dg.AssetKey:
        return self.asset_key("sitemap_settings")

    @property
    def history(self) -> dg.AssetKey:
        return self.asset_key("sitemap_history")

    def layers(self, sources: Iterable[str] = ()) -> list[list[dg.AssetKey]]:
        """List what a generation of these sources, or of all, materializes. Each layer follows the one before it."""
        chosen = list(sources or self.site.sources)
        by_source = [[self.pages(source) for source in chosen], [self.chunks(source) for source in chosen]]
        layers = [*by_source, [self.validated], [self.published]]
        if self.site.publish_to:
            layers.append([self.mirrored])
        layers.append([self.indexnow])
        if self.site.page_checks:
            layers.append([self.page_health])
        return layers

    def chain(self, sources: Iterable[str] = ()) -> list[dg.AssetKey]:
        """List the assets of all the layers, from the pages to the last step."""
        return [asset_key for layer in self.layers(sources) for asset_key in layer]

    @property
    def jobs(self) -> list[str]:
        return [self.prefixed(name) for name in (GENERATE_JOB, *OPERATOR_JOBS)]

    @property
    def partitions(self) -> str:
        return self.prefixed("sitemap_cultures")

    @property
    def generation_resource(self) -> str:
        return self.prefixed("sitemap_generation")

    @property
    def io_manager(self) -> str:
        return self.prefixed("sitemap_references")

    @property
    def tag_value(self) -> str:
        """The value of the tags by which the site's runs are found. No site can be named `_default`."""
        return self.site.identifier or "_default"
