"""The three assets that show a state and not a step: what crawlers get, the settings, and the history.

A run brings them up to date as it ends, with events that housekeeping deletes with it. The watchdog reports whatever
changed in any other way.
"""

import os
from collections.abc import Iterator
from hashlib import sha256
from urllib.parse import quote, urlsplit

import dagster as dg

from sitemap_pipeline.config.settings import spelled
from sitemap_pipeline.generation.schedule import Decision, utc
from sitemap_pipeline.inspection.status import serving_status
from sitemap_pipeline.mirror.status import mirror_status
from sitemap_pipeline.orchestration.history import HISTORY_TAG, HistoryRow
from sitemap_pipeline.orchestration.metadata import Metadata, table
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.indexes import announced_indexes
from sitemap_pipeline.publication.pointer import LogEntry, Publication
from sitemap_pipeline.publication.public_names import ROBOTS_PATH

LOCAL_APP_VARIABLE = "SITEMAP_LOCAL_APP"
HISTORY_ROWS = 50

_NEXT_RUN = "Next run"
_VERSION_TAG = "dagster/data_version"

AssetEvent = dg.AssetMaterialization | dg.AssetObservation


def published_overview(site_instance: SiteInstance, decision: Decision | None = None) -> Metadata:
    """Answer an operator's questions: what crawlers get, what changed, what a restore brings, when the next run is."""
    site_store = site_instance.site_store
    pointer, settings = site_store.publications.pointer(), site_store.settings.current()
    current = site_store.publications.readable(pointer.current)
    decision = decision or site_instance.decision(active=None)
    metadata: Metadata = {
        "Crawlers get": serving_status(site_store.site, settings, is_published=current is not None),
        "Publication": _publication_sentence(pointer.current) if pointer.current else "Nothing is published yet.",
        "What changed": _changes_sentence(pointer.current),
        "A restore brings back": _publication_sentence(pointer.previous) if pointer.previous else "Nothing yet.",
        _NEXT_RUN: decision.reason,
    }
    if mirror := mirror_status(site_store):
        metadata["Mirror"] = mirror.message
    if current:
        metadata |= _counts_and_links(current)
    history_path = "/".join(map(quote, site_instance.names.history.path))
    metadata["History"] = dg.MetadataValue.md(f"[Generation history](/assets/{history_path})")
    return metadata


def history_event(site_instance: SiteInstance) -> dg.AssetMaterialization:
    """Make the table of the newest runs that have an outcome. Refreshes that found nothing would crowd them out."""
    rows = [row for row in site_instance.history.rows(20 * HISTORY_ROWS) if _is_worth_a_row(row)][:HISTORY_ROWS]
    runs_filter = quote(f"tag:{HISTORY_TAG}={site_instance.names.tag_value}", safe="")
    metadata: Metadata = {
        "History": table([row.cells() for row in rows]) if rows else "The history is empty.",
        "Runs": dg.MetadataValue.md(f"[These runs, and any that is active](/runs?q[0]={runs_filter}&view=runs)"),
    }
    version = sha256(" ".join(f"{row.run_id}:{row.status}" for row in rows).encode()).hexdigest()[:32]
    return dg.AssetMaterialization(site_instance.names.history, metadata=metadata, tags={_VERSION_TAG: version})


def outdated_overviews(site_instance: SiteInstance) -> Iterator[AssetEvent]:
    """Yield an event for each overview that no longer shows what is in force."""
    instance, names = site_instance.instance, site_instance.names
    decision = site_instance.decision(active=None)
    settings = dg.AssetMaterialization(names.settings, metadata=_settings_overview(site_instance, decision))
    shown_settings = _latest_materialization(instance, names.settings)
    if shown_settings is None or shown_settings.metadata != settings.metadata:
        yield settings
    history = history_event(site_instance)
    shown_history = _latest_materialization(instance, names.history)
    if shown_history is None or shown_history.tags != history.tags:
        yield history
    published = dg.AssetObservation(names.published, metadata=published_overview(site_instance, decision))
    shown = _latest_metadata(instance, names.published)
    # A run that is due starts within a minute, and then says when the next one is.
    compared = [label for label in published.metadata if label != _NEXT_RUN or not decision.due or not _was_on(shown)]
    if any(shown.get(label) != published.metadata[label] for label in compared):
        yield published


def update_overviews(site_instance: SiteInstance) -> None:
    """Report the outdated overviews outside any run. Such events are never deleted, so none is made needlessly."""
    # An active run is about to report the history and the publication itself.
    is_active = site_instance.active_run() is not None
    for event in outdated_overviews(site_instance):
        if not is_active or event.asset_key == site_instance.names.settings:
            site_instance.instance.report_runless_asset_event(event)


def _settings_overview(site_instance: SiteInstance, decision: Decision) -> Metadata:
    settings, saved = site_instance.site_store.settings.read()
    metadata: Metadata = {}
    for name, value in settings.shown().items():
        words = f"{spelled(value)} (saved)" if name in saved.values else spelled(value)
        if name == "schedule_enabled" and value and decision.due_at is None:
            words = f"{words}, but not in force. {decision.reason}"
        metadata[name] = words
    return metadata


def _counts_and_links(current: Publication) -> Metadata:
    manifest = current.manifest
    index = announced_indexes(manifest)[manifest.canonical_origin][0]
    metadata: Metadata = {"URLs": manifest.urls, "Files": len(manifest.chunks), "Cultures": len(manifest.cultures)}
    for source, by_culture in manifest.counts().items():
        metadata[f"URLs in {source}"] = sum(by_culture.values())
    metadata["Published at"] = dg.MetadataValue.timestamp(float(current.entry.published_at))
    metadata["Origin"] = manifest.canonical_origin
    metadata["Index"] = dg.MetadataValue.url(index)
    if local_app := os.environ.get(LOCAL_APP_VARIABLE):
        metadata["Index in the local app"] = dg.MetadataValue.url(local_app + urlsplit(index).path)
    metadata["Sample chunk"] = dg.MetadataValue.url(manifest.chunks[0].url)
    if not manifest.base_path:
        metadata["robots.txt"] = dg.MetadataValue.url(manifest.canonical_origin + ROBOTS_PATH)
    return metadata


def _publication_sentence(entry: LogEntry) -> str:
    restored = f", restored from number {entry.restored_from}" if entry.restored_from else ""
    return f"Number {entry.number} of {utc(entry.published_at)}{restored}. URLs: {entry.urls:,}."


def _changes_sentence(entry: LogEntry | None) -> str:
    if entry is None:
        return "Nothing yet."
    if entry.changes is None:
        return "Not counted. `sitemap-pipeline diff` lists it."
    return f"{entry.changes.added:,} added, {entry.changes.removed:,} removed, {entry.changes.changed:,} changed."


def _is_worth_a_row(row: HistoryRow) -> bool:
    return row.status not in ("queued", "running") and (row.trigger, row.status) != ("refresh", "unchanged")


def _was_on(shown: Metadata) -> bool:
    next_run = shown.get(_NEXT_RUN)
    return isinstance(next_run, dg.TextMetadataValue) and " due" in (next_run.value or "")


def _latest_materialization(instance: dg.DagsterInstance, asset_key: dg.AssetKey) -> dg.AssetMaterialization | None:
    records = instance.fetch_materializations(asset_key, limit=1).records
    return records[0].asset_materialization if records else None


def _latest_metadata(instance: dg.DagsterInstance, asset_key: dg.AssetKey) -> Metadata:
    records = [
        *instance.fetch_materializations(asset_key, limit=1).records,
        *instance.fetch_observations(asset_key, limit=1).records,
    ]
    newest = max(records, key=lambda record: record.storage_id, default=None)
    event = newest and (newest.asset_materialization or newest.asset_observation)
    return dict(event.metadata) if event else {}
