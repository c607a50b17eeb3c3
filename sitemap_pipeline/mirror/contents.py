"""This module lists what belongs in a destination: the files that the public app serves, by the names they get there.

The canonical host's files are at the top, and another host's in a folder that is named for it:

    https://example.com/sitemap.xml       sitemap.xml
    https://example.de/docs/sitemap.xml   example.de/docs/sitemap.xml
"""

from collections import Counter
from dataclasses import dataclass
from urllib.parse import unquote

from sitemap_pipeline.config.types import host_of
from sitemap_pipeline.errors import Refused
from sitemap_pipeline.mirror.names import stays_inside, without_key
from sitemap_pipeline.publication.mirror_state import Revision
from sitemap_pipeline.publication.pointer import Publication
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.files import Kind, PublicFile
from sitemap_pipeline.serving.hosts import HostFiles, served_files
from sitemap_pipeline.serving.policy import Host

CHUNK_KINDS = (Kind.CHUNK, Kind.RETIRED_CHUNK)


@dataclass(frozen=True)
class StaticFile:
    """A public file, with the Cache-Control that its host sends."""

    public: PublicFile
    cache_control: str

    @property
    def is_chunk(self) -> bool:
        return self.public.kind in CHUNK_KINDS


@dataclass(frozen=True)
class Contents:
    """A site's files at one revision of its store."""

    revision: Revision
    publication: Publication
    served: dict[str, StaticFile]
    """What the public app serves now, by name."""
    unserved_chunks: dict[str, StaticFile]
    """The chunks that it does not serve, though none of their URLs was taken down.

    They are the retired chunks whose hour is over, and every chunk with the other choice of `compress`. An index in the
    destination may have named one within the last hour, if the mirror was late or `compress` has changed.
    """

    @property
    def has_sitemaps(self) -> bool:
        return any(static_file.public.kind is Kind.INDEX for static_file in self.served.values())


def read_contents(site_store: SiteStore, *, compress: bool) -> Contents:
    """List the files of the current publication, under the current settings. Raise Refused if there is none."""
    pointer = site_store.publications.pointer()
    if pointer.current is None:
        raise Refused("Nothing is published yet. Run `sitemap-pipeline generate` first.")
    # Read before the files: if the settings change in between, the revision is too old, and never too new.
    revision = Revision.of(site_store, pointer)
    publication = site_store.publications.open(pointer.current)
    hosts = served_files(site_store, publication, compress=compress)
    folders = _host_folders(hosts)
    catalogs = [Catalog(site_store.store, publication, compress=choice) for choice in (False, True)]
    served: dict[str, StaticFile] = {}
    possible: dict[str, StaticFile] = {}
    for host_files in hosts:
        host, folder = host_files.host, folders[host_files.origin]
        served |= _static_files(host, folder, host_files.files)
        if host.serves_sitemaps:
            for catalog in catalogs:
                possible |= _static_files(host, folder, catalog.files[host_files.origin])
    unserved_chunks = {name: file for name, file in possible.items() if file.is_chunk and name not in served}
    return Contents(revision, publication, served, unserved_chunks)


def _host_folders(hosts: list[HostFiles]) -> dict[str, str]:
    """Name each origin's folder. Origins with one host name get the scheme and port too: `https_example.de_8443/`."""
    uses = Counter(host_of(host.origin) for host in hosts if not host.is_canonical)
    folders = {}
    for host in hosts:
        if host.is_canonical:
            folders[host.origin] = ""
        elif uses[host_of(host.origin)] == 1:
            folders[host.origin] = f"{host_of(host.origin)}/"
        else:
            folders[host.origin] = host.origin.replace("://", "_").replace(":", "_") + "/"
    return folders


def _static_files(host: Host, folder: str, files: dict[str, PublicFile]) -> dict[str, StaticFile]:
    """Name files as a web server looks for them, which is by their decoded paths."""
    static_files = {}
    for path, file in files.items():
        name = folder + unquote(path).removeprefix("/")
        if not stays_inside(name):
            raise Refused(f"The path {without_key(path)} cannot be a file's name. Choose a plainer base_path.")
        static_files[name] = StaticFile(file, host.cache_control(file))
    return static_files
