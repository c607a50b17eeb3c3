"""These are the names under which crawlers find a site's files. No other module builds or recognises one."""

import re

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.types import CHOOSER, fold

ROBOTS_PATH = "/robots.txt"

_NUMBER = "[1-9][0-9]{0,6}"


def chunk_name(source: str, culture: str, number: int, *, news: bool) -> str:
    """Name a chunk, such as `sitemap-products-de-de-1.xml` or `sitemap-articles-en-news-1.xml`."""
    kind = "-news" if news else ""
    return f"sitemap-{source}-{fold(culture)}{kind}-{number}.xml"


def compressed(name: str) -> str:
    """Return the name, path or URL of a chunk that is delivered as a gzip file."""
    return f"{name}.gz"


def source_index_name(source: str) -> str:
    """Name the index of one source, such as `sitemap-products.xml`."""
    return f"sitemap-{source}.xml"


def index_part_name(index_name: str, part: int) -> str:
    """Name a part of an index. One that is full goes on in further parts: `sitemap.xml`, then `sitemap.2.xml`."""
    if part == 1:
        return index_name
    return f"{index_name.removesuffix('.xml')}.{part}.xml"


def path_of(base_path: str, name: str) -> str:
    """Return the path of a file below a site's base path, which must be percent-encoded already."""
    return f"{base_path}/{name}"


def indexnow_key_path(base_path: str, indexnow_key: str) -> str:
    """Return the key file's path. It vouches only for URLs in and below its folder, so it lies beside the sitemaps."""
    return path_of(base_path, f"{indexnow_key}.txt")


def robots_patterns(index_name: str) -> list[str]:
    """List the robots.txt patterns that together match every index and chunk. Each has a `*`."""
    patterns = ["/sitemap*.xml$", "/sitemap*.xml.gz$"]
    if not index_name.startswith("sitemap"):
        patterns.append(f"/{index_name.removesuffix('.xml')}*.xml$")
    return patterns


def possible_names(site: Site, index_name: str) -> re.Pattern[str]:
    """Make a regex for the name of every index and chunk that this site could ever publish."""
    stem = re.escape(index_name.removesuffix(".xml"))
    return re.compile(rf"{stem}(\.{_NUMBER})?\.xml|{_source_files(site)}")


def is_source_file_name(site: Site, name: str) -> bool:
    """Tell whether one of the site's sources could have an index or a chunk of this name."""
    return re.fullmatch(_source_files(site), name) is not None


def _source_files(site: Site) -> str:
    """Write a regex for all that `source_index_name`, its parts and `chunk_name` could give for this site."""
    sources = "|".join(site.sources)
    cultures = "|".join(map(fold, [*site.cultures, CHOOSER]))
    index_ending = rf"(\.{_NUMBER})?"
    chunk_ending = rf"-({cultures})(-news)?-{_NUMBER}"
    return rf"sitemap-({sources})({index_ending}|{chunk_ending})\.xml"
