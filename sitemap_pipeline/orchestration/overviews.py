"""The overviews are three asset pages that show a state: what crawlers get, the settings, and the history.

A run brings them up to date as it ends, with events that housekeeping deletes with it. The watchdog reports whatever
changed in any other way.
"""

import os
from collections.abc import Iterator
from hashlib import sha256
from textwrap import shorten
from urllib.parse import quote, urlsplit

import dagster as dg

from sitemap_pipeline.config.settings import spelled
from sitemap_pipeline.generation.schedule import Decision, utc
from sitemap_pipeline.inspection.status import serving_status
from sitemap_pipeline.orchestration.history import HISTORY_TAG, HistoryRow
from sitemap_pipeline.orchestration.metadata import Metadata, as_markdown
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.indexes import announced_indexes
from sitemap_pipeline.publication.pointer import LogEntry, Publication
from sitemap_pipeline.publication.public_names import ROBOTS_PATH

LOCAL_APP_VARIABLE = "SITEMAP_LOCAL_APP"
HISTORY_ROWS = 50

_NEXT_RUN = "Next run"
_IF_IT_FAILS = "If it fails, it is tried again, and the history says why."
_MESSAGE_LENGTH = 240
_VERSION_TAG = "dagster/data_version"

AssetEvent = dg.AssetMaterialization | dg.AssetObservation


def published_overview(site_instance: SiteInstance) -> Metadata:
    """Answer an operator's questions: what crawlers get, what changed, what a restore brings, when the next run is."""
    return _published_overview(site_instance, site_instance.planned_decision())


def history_event(site_instance: SiteInstance) -> dg.AssetMaterialization:
    """Make the table of the newest runs that have an outcome. Refreshes that found nothing would crowd them out."""
    rows = site_instance.history.notable_rows(HISTORY_ROWS)
    runs_filter = quote(f"tag:{HISTORY_TAG}={site_instance.names.tag_value}", safe="")
    metadata: Metadata = {
        # The UI opens Markdown in a wide dialog, and would squeeze a table value into a narrow column.
        "History": dg.MetadataValue.md(_history_table(rows)) if rows else "The history is empty.",
        "Latest": f"{rows[0].status}, {rows[0].started_at}. {rows[0].message}".strip() if rows else "None.",
        "Runs": dg.MetadataValue.md(f"[These runs, and any that is active](/runs?q[0]={runs_filter}&view=runs)"),
    }
    # The watchdog may draw the table after a run has its status and before it has its message, so both count.
    version = sha256(" ".join(f"{row.run_id}:{row.status}:{row.message}" for row in rows).encode()).hexdigest()[:32]
    return dg.AssetMaterialization(site_instance.names.history, metadata=metadata, tags={_VERSION_TAG: version})


def outdated_overviews(site_instance: SiteInstance) -> Iterator[AssetEvent]:
    """Yield an event for each overview that no longer shows what is in force."""
    instance, names = site_instance.instance, site_instance.names
    decision = site_instance.planned_decision()
    settings = dg.AssetMaterialization(names.settings, metadata=_settings_overview(site_instance, decision))
    shown_settings = _latest_materialization(instance, names.settings)
    if shown_settings is None or shown_settings.metadata != settings.metadata:
        yield settings
    history = history_event(site_instance)
    shown_history = _latest_materialization(instance, names.history)
    if shown_history is None or shown_history.tags != history.tags:
        yield history
    if published := _published_event(site_instance, decision):
        yield published


def update_overviews(site_instance: SiteInstance) -> None:
    """Report the outdated overviews outside any run. Such events are never deleted, so none is made needlessly."""
    # An active run is about to report the history and the publication itself.
    is_active = site_instance.active_run() is not None
    for event in outdated_overviews(site_instance):
        if not is_active or event.asset_key == site_instance.names.settings:
            site_instance.instance.report_runless_asset_event(event)


def _published_overview(site_instance: SiteInstance, decision: Decision) -> Metadata:
    site_store = site_instance.site_store
    pointer, settings = site_store.publications.pointer(), site_store.settings.current()
    current = site_store.publications.readable(pointer.current)
    metadata: Metadata = {
        "Crawlers get": serving_status(site_store.site, settings, is_published=current is not None),
        "Publication": _publication_sentence(pointer.current) if pointer.current else "Nothing is published yet.",
        "What changed": _changes_sentence(pointer.current),
        "A restore brings back": _publication_sentence(pointer.previous) if pointer.previous else "Nothing yet.",
        _NEXT_RUN: decision.reason if decision.due_at is None else f"{decision.reason} {_IF_IT_FAILS}",
    }
    if current:
        metadata |= _counts_and_links(current)
    history_path = "/".join(map(quote, site_instance.names.history.path))
    metadata["History"] = dg.MetadataValue.md(f"[Generation history](/assets/{history_path})")
    return metadata


def _published_event(site_instance: SiteInstance, decision: Decision) -> AssetEvent | None:
    """Make an event if published_sitemap's page is out of date, as it is after a setting was saved.

    The page shows the latest materialization, and an observation only where there is none.
    """
    instance, asset_key = site_instance.instance, site_instance.names.published
    metadata = _published_overview(site_instance, decision)
    shown: AssetEvent | None = _latest_materialization(instance, asset_key)
    event: AssetEvent
    if shown or site_instance.site_store.publications.pointer().current:
        event = dg.AssetMaterialization(asset_key, metadata={"Outcome": "No run; this page was updated.", **metadata})
    else:
        event = dg.AssetObservation(asset_key, metadata=metadata)
        records = instance.fetch_observations(asset_key, limit=1).records
        shown = records[0].asset_observation if records else None
    if shown is None:
        return event
    # A run that is due starts within a minute and updates the page. So if the page already gives a time for that run,
    # a change in "Next run" alone is not worth an event.
    shown_next_run = shown.metadata.get(_NEXT_RUN)
    if decision.due and shown_next_run and _IF_IT_FAILS in str(shown_next_run.value):
        del metadata[_NEXT_RUN]
    return event if any(shown.metadata.get(label) != event.metadata[label] for label in metadata) else None


def _settings_overview(site_instance: SiteInstance, decision: Decision) -> Metadata:
    """List every setting with its value. Mark those that are saved, and a schedule that is on but not in force."""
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


def _history_table(rows: list[HistoryRow]) -> str:
    columns = list(rows[0].cells())
    lines = [columns, ["---"] * len(columns)]
    for row in rows:
        cells = {column: _markdown_cell(value) for column, value in row.cells().items()}
        cells["run"] = f"[{cells['run']}](/runs/{row.run_id})"
        lines.append(list(cells.values()))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_cell(value: str | int) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return as_markdown(shorten(value, _MESSAGE_LENGTH, placeholder=" ..."))


def _latest_materialization(instance: dg.DagsterInstance, asset_key: dg.AssetKey) -> dg.AssetMaterialization | None:
    records = instance.fetch_materializations(asset_key, limit=1).records
    return records[0].asset_materialization if records else None
