"""Which stored objects a manifest needs."""

from collections.abc import Iterator
from contextlib import suppress

from sitemap_pipeline.chunks.set_plan import SetPlan
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.sources.snapshot import Snapshot
from sitemap_pipeline.store import Store


def objects_of(store: Store, manifest: Manifest) -> Iterator[str]:
    """Give the key of each object that a manifest names, directly or through a record that can still be read."""
    yield from (chunk.object_key for chunk in manifest.chunks)
    if manifest.plan:
        yield manifest.plan
        with suppress(Damaged):
            yield from SetPlan.load(store, manifest.plan).object_keys()
    for key in dict.fromkeys(key for by_culture in manifest.snapshots.values() for key in by_culture.values()):
        yield key
        with suppress(Damaged):
            yield from Snapshot.load(store, key).object_keys()
