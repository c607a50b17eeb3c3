"""The outbox holds the URLs that IndexNow has yet to be sent. They wait in the store, in batches of one host each."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from uuid import uuid4

import polars as pl

from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.protocol import limits
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.records import Record, save
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.differences import KINDS, compare


class Batch(Record):
    """The URLs of one request."""

    origin: str
    urls: list[str]


def enqueue(site_store: SiteStore, manifest_key: str, manifest: Manifest) -> None:
    """Add the URLs that differ between the manifest that was announced last and this one.

    What still waits is batched again with them, so a host whose key is never verified piles up no small batches.
    """
    store, cell = site_store.store, site_store.work.announced
    announced, version = cell.read_versioned()
    if announced.manifest == manifest_key:
        return
    urls = chain(_waiting_urls(store, announced.outbox), _changed_urls(store, announced.manifest, manifest))
    outbox = [save(store, "outbox", uuid4().hex, batch.encode()) for batch in _batches(urls, manifest)]
    cell.swap(announced.model_copy(update={"manifest": manifest_key, "outbox": outbox}), expected=version)


def remove(site_store: SiteStore, batch_key: str) -> None:
    """Take a batch that is done with out of the outbox."""
    site_store.work.announced.update(
        lambda old: old.model_copy(update={"outbox": [each for each in old.outbox if each != batch_key]})
    )


def _waiting_urls(store: Store, outbox: list[str]) -> Iterator[pl.Series]:
    for batch_key in outbox:
        with suppress(Damaged):
            yield pl.Series(Batch.load(store, batch_key).urls, dtype=pl.String)


def _changed_urls(store: Store, old_manifest_key: str | None, new: Manifest) -> Iterator[pl.Series]:
    """Yield the URLs that were added, changed or removed. There are none if the older manifest is missing or lost."""
    if old_manifest_key is None:
        return
    with suppress(Damaged):
        difference = compare(store, Manifest.load(store, old_manifest_key), new)
        for kind in KINDS:
            yield from difference.urls(kind)


def _batches(groups: Iterator[pl.Series], manifest: Manifest) -> Iterator[Batch]:
    """Sort URLs by host. The key vouches only for today's hosts and base path, so any other URL is left out."""
    waiting: dict[str, list[str]] = {origin: [] for origin in manifest.origins()}
    for group in groups:
        for origin, urls in waiting.items():
            urls += group.filter(group.str.starts_with(f"{origin}{manifest.base_path}/")).to_list()
            while len(urls) >= limits.INDEXNOW_URLS:
                yield _batch(origin, urls[: limits.INDEXNOW_URLS])
                del urls[: limits.INDEXNOW_URLS]
    yield from (_batch(origin, urls) for origin, urls in waiting.items() if urls)


def _batch(origin: str, urls: list[str]) -> Batch:
    return Batch(origin=origin, urls=list(dict.fromkeys(urls)))
