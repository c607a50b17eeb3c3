"""The gate's checks of a set's indexes, and of what robots.txt says about its files."""

from collections.abc import Iterator

from protego import Protego

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol import robots
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.public_names import indexes_of, paths_of
from sitemap_pipeline.validation.document import parse
from sitemap_pipeline.validation.file_checks import Place, check_file
from sitemap_pipeline.validation.findings import Finding


def check_indexes(manifest: Manifest, site_robots: Robots, *, now: float) -> Iterator[Finding]:
    indexes = list(indexes_of(manifest))
    if len({chunk.name for chunk in manifest.chunks}) < len(manifest.chunks):
        yield Finding("duplicate", "sitemap.xml", 0, "two files have the same name")
    for index in indexes:
        data = index.render({chunk.name: int(now) for chunk in index.chunks})
        yield from check_file(parse(data, index.name), len(data), Place(index.name, now))
    if site_robots.disallow:
        files = [each.url for each in indexes] + [each.url for each in manifest.chunks]
        rules = Protego.parse(robots.text(site_robots, sitemaps=[], files=paths_of(manifest)))
        for url in files:
            if not rules.can_fetch(url, "*"):
                yield Finding("disallowed", url, 0, "robots.txt disallows this sitemap file")
