"""`diff` and a dry run: the URLs that one set added, removed and changed beside another."""

from itertools import chain, islice
from typing import TypedDict

from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import LogEntry
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.validation.differences import compare
from sitemap_pipeline.validation.summaries import summaries_in


class DiffReport(TypedDict):
    counts: dict[str, int]
    added: list[str]
    removed: list[str]
    changed: list[str]


def diff(site_store: SiteStore, *, limit: int | None, number: int | None = None) -> DiffReport:
    """Compare the current publication with the one of this number, or else with the previous one."""
    pointer = site_store.publications.pointer()
    old = site_store.publications.earlier(pointer, number, verb="compare")
    new = Manifest.load(site_store.store, pointer.log[0].manifest)
    return _report(site_store, old.manifest, new, limit, published=[old.entry, pointer.log[0]])


def diff_of_candidate(site_store: SiteStore, manifest_key: str, *, limit: int | None) -> DiffReport:
    """Compare a set that is not published with the current publication, or with nothing if there is none."""
    new = Manifest.load(site_store.store, manifest_key)
    current = site_store.publications.readable(site_store.publications.pointer().current)
    if current is None:
        return _report(site_store, new.model_copy(update={"chunks": []}), new, limit, published=[])
    return _report(site_store, current.manifest, new, limit, published=[current.entry])


def _report(
    site_store: SiteStore, old: Manifest, new: Manifest, limit: int | None, *, published: list[LogEntry]
) -> DiffReport:
    """Give exact counts, and up to `limit` URLs of each kind."""
    summaries = summaries_in(site_store.store, new, [site_store.publications.ledger(entry) for entry in published])
    difference = compare(site_store.store, old, new, summaries=summaries)

    def listed(kind: str) -> list[str]:
        return list(islice(chain.from_iterable(difference.urls(kind)), limit))

    counts = difference.counts.model_dump()
    return {"counts": counts, "added": listed("added"), "removed": listed("removed"), "changed": listed("changed")}
