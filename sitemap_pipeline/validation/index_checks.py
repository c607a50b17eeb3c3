"""These are the gate's checks of a set's indexes, and of what robots.txt says about its files."""

from collections import Counter
from collections.abc import Iterator

from protego import Protego

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol import robots, urls
from sitemap_pipeline.publication import public_names
from sitemap_pipeline.publication.indexes import indexes_of
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.validation.document import parse
from sitemap_pipeline.validation.file_checks import FileContext, check_file
from sitemap_pipeline.validation.findings import Finding


def check_indexes(manifest: Manifest, site_robots: Robots, *, now: float, compress: bool = False) -> Iterator[Finding]:
    """Check that no two chunks have one name, that each index is valid, and that robots.txt hides none of the files.

    With `compress`, the chunks are delivered as gzip files too, so crawlers must be allowed those names as well.
    """
    indexes = list(indexes_of(manifest))
    for name, count in Counter(chunk.name for chunk in manifest.chunks).items():
        if count > 1:
            yield Finding("duplicate", name, 0, "two files have the same name")
    for index in indexes:
        data = index.render(dict.fromkeys(index.listed_urls, int(now)))
        yield from check_file(parse(data, index.name), len(data), FileContext(index.name, now))
    if site_robots.disallow:
        own_urls = [index.url for index in indexes] + [chunk.url for chunk in manifest.chunks]
        if compress:
            own_urls += [public_names.compressed(chunk.url) for chunk in manifest.chunks]
        yield from _check_fetchable(manifest, site_robots, own_urls)


def _check_fetchable(manifest: Manifest, site_robots: Robots, own_urls: list[str]) -> Iterator[Finding]:
    """Find the sitemaps that robots.txt disallows, which no crawler would fetch. The parser is not our own."""
    if manifest.base_path or site_robots.file:
        # That robots.txt is someone else's, so no rule of ours is added to it. Protego gets only Googlebot's rules,
        # since it would not choose a group such as `User-agent: Googlebot/2.1`, as Googlebot does.
        text = robots.one_group(site_robots)
    else:
        own_paths = [urls.split(url)[1] for url in own_urls]
        patterns = public_names.robots_patterns(manifest.index_name)
        text = robots.text(site_robots, sitemaps=[], own_paths=own_paths, own_patterns=patterns)
    rules = Protego.parse(text)
    for url in [*own_urls, *manifest.extra_sitemaps]:
        if not rules.can_fetch(url, "Googlebot"):
            yield Finding("disallowed", url, 0, "robots.txt disallows this sitemap file")
