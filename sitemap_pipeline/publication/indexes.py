"""This module decides which indexes a set has, which files each lists, and which of them robots.txt names.

Each host has a main index of all its files, and one index for each source. With a German host, for example:

    https://example.com/sitemap.xml            all files on example.com
    https://example.com/sitemap-products.xml   those of them that the source `products` gives
    https://example.de/sitemap.xml             all files on example.de
    https://example.de/sitemap-products.xml    those of them that the source `products` gives
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import limits, urls, xml
from sitemap_pipeline.protocol.cultures import resolve_cultures
from sitemap_pipeline.publication import public_names
from sitemap_pipeline.publication.manifest import Manifest


class IndexFile(NamedTuple):
    """One sitemap index on one host. Its `source` is None when it lists the files of every source."""

    origin: str
    base_path: str
    name: str
    source: str | None
    listed_urls: list[str]

    @property
    def path(self) -> str:
        return public_names.path_of(self.base_path, self.name)

    @property
    def url(self) -> str:
        return self.origin + self.path

    def render(self, lastmod_by_url: Mapping[str, int]) -> bytes:
        return xml.index((url, lastmod_by_url.get(url)) for url in self.listed_urls)


class _ListedFile(NamedTuple):
    """A file, and the origin whose indexes list it. An extra sitemap has no source."""

    origin: str
    source: str | None
    url: str


def indexes_of(manifest: Manifest, *, compress: bool = False) -> Iterator[IndexFile]:
    """Yield every index of a set. With `compress`, they name the chunks as gzip files."""
    groups: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for file in _listed_files(manifest, compress=compress):
        groups[file.origin, None].append(file.url)
        if file.source is not None:
            groups[file.origin, file.source].append(file.url)
    for (origin, source), listed in groups.items():
        first_name = public_names.source_index_name(source) if source else manifest.index_name
        for part, start in enumerate(range(0, len(listed), limits.ENTRIES_PER_FILE), 1):
            name = public_names.index_part_name(first_name, part)
            yield IndexFile(origin, manifest.base_path, name, source, listed[start : start + limits.ENTRIES_PER_FILE])


def _listed_files(manifest: Manifest, *, compress: bool) -> list[_ListedFile]:
    """Give each host its own files. A canonical host that has none lists those of all the others."""
    files = []
    for chunk in manifest.chunks:
        url = public_names.compressed(chunk.url) if compress else chunk.url
        files.append(_ListedFile(chunk.origin, chunk.source, url))
    for url in manifest.extra_sitemaps:
        files.append(_ListedFile(urls.split(url)[0] or manifest.canonical_origin, None, url))
    if all(file.origin != manifest.canonical_origin for file in files):
        files += [file._replace(origin=manifest.canonical_origin) for file in files]
    return files


def announced_indexes(manifest: Manifest) -> dict[str, list[str]]:
    """List the URLs that each origin's robots.txt names: its own index, and on the canonical host every host's."""
    announced: dict[str, list[str]] = {origin: [] for origin in manifest.origins()}
    for index in indexes_of(manifest):
        if index.source is None:
            announced[index.origin].append(index.url)
    announced[manifest.canonical_origin] = [url for own in announced.values() for url in own]
    return announced


def checked_index_name(site: Site) -> str:
    """Return the site's name for its index. Raise ConfigError if one of its other files could have that name."""
    if public_names.is_source_file_name(site, site.index.name):
        raise ConfigError(
            f'{site.where("index", "name")}: "{site.index.name}" is the name of one of a source\'s own files. '
            "Choose another, such as sitemap_index.xml."
        )
    return site.index.name


def extra_sitemap_urls(site: Site, settings: Settings) -> list[str]:
    """Return `index.extra` as absolute URLs. Raise ConfigError for one that an index of this site cannot list.

    One on the host of a culture that is switched off is left out.
    """
    culture_origins = [culture.origin for culture in resolve_cultures(site, settings).values()]
    origins = list(dict.fromkeys(filter(None, [settings.canonical_origin, *culture_origins])))
    switched_off = {entry.origin for entry in site.cultures.values() if entry.origin} - set(origins)
    own_names = public_names.possible_names(site, site.index.name)
    found = []
    for position, written in enumerate(site.index.extra):
        where = site.where("index", "extra", position)
        origin, path = urls.split(written)
        if written.startswith("/"):
            origin = settings.canonical_origin
        if origin in switched_off:
            continue
        if origin not in origins:
            raise ConfigError(
                f"{where}: an index can list only files on its own host, and {written} is not on "
                f"{' or '.join(origins)}. Name it in robots.extra_sitemaps instead."
            )
        folder, _, name = path.rpartition("/")
        if folder == urls.encode(site.base_path) and own_names.fullmatch(name):
            raise ConfigError(
                f"{where}: {written} is the name of one of this site's own files. "
                "Remove it, or give the index another name with index.name."
            )
        found.append(f"{origin}{path}")
    return list(dict.fromkeys(found))
