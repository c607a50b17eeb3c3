"""`diff`: the current publication against the previous one."""

from itertools import chain, islice
from typing import Any

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation.differences import KINDS, compare
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.site_store import SiteStore


def diff(home: SiteStore, *, limit: int | None) -> dict[str, Any]:
    """Exact counts, and up to `limit` URLs of each kind."""
    pointer = home.publications.pointer()
    if pointer.current is None or pointer.previous is None:
        raise Refused("There is nothing to compare: two publications are needed, a current and a previous one.")
    old, new = (Manifest.load(home.store, entry.manifest) for entry in (pointer.previous, pointer.current))
    difference = compare(home.store, old, new)
    urls = {kind: list(islice(chain.from_iterable(difference.urls(kind)), limit)) for kind in KINDS}
    return {"counts": difference.counts.model_dump(), **urls}
