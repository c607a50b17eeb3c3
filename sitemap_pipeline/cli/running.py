"""These commands start and stop a generation: generate, retry and cancel."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.cli.options import AllowDrop, AsJson, SiteFile, site_instance_of
from sitemap_pipeline.cli.output import counted, progress, report, say, show_source_problems, warn
from sitemap_pipeline.cli.publications import show_diff

if TYPE_CHECKING:
    from sitemap_pipeline.generation.references import CandidateRef
    from sitemap_pipeline.inspection.diff import DiffReport
    from sitemap_pipeline.orchestration.history import HistoryRow
    from sitemap_pipeline.orchestration.launching import GenerationRequest
    from sitemap_pipeline.orchestration.site_instance import SiteInstance

app = typer.Typer()

DRY_RUN_URLS = 20


@app.command()
def generate(
    site: SiteFile = None,
    allow_drop: AllowDrop = False,
    source: Annotated[list[str] | None, typer.Option(help="Read only this source again. Repeatable.")] = None,
    culture: Annotated[list[str] | None, typer.Option(help="Read only this culture again. Repeatable.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and publish nothing.")] = False,
    changes_only: Annotated[
        bool, typer.Option("--changes-only", help="Read incremental sources from their cursors, as the schedule does.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run the Dagster job now: read, build, validate and publish."""
    site_instance = site_instance_of(site)
    from sitemap_pipeline.orchestration.launching import GenerationRequest

    request = GenerationRequest(
        sources=source or (), cultures=culture or (), allow_drop=allow_drop, dry_run=dry_run, changes_only=changes_only
    )
    _generate_and_report(site_instance, request, as_json=as_json)


@app.command()
def retry(
    run: Annotated[
        str | None, typer.Argument(help="A run's id, or its start. Defaults to the last that failed.")
    ] = None,
    site: SiteFile = None,
    allow_drop: AllowDrop = False,
    as_json: AsJson = False,
) -> None:
    """Start a new run of a failed one's sources and cultures, with the settings saved now."""
    site_instance = site_instance_of(site)
    from sitemap_pipeline.orchestration.launching import request_to_retry

    _generate_and_report(site_instance, request_to_retry(site_instance, run, allow_drop=allow_drop), as_json=as_json)


@app.command()
def cancel(site: SiteFile = None, as_json: AsJson = False) -> None:
    """Stop the queued or running generation. It publishes nothing."""
    site_instance = site_instance_of(site)
    from sitemap_pipeline.orchestration.cancelling import cancel_generations

    rows = cancel_generations(site_instance)
    message = " ".join(f"Run {row.run_id} ended as {row.status}." for row in rows) or "No run is active."
    cancelled = [row.run_id for row in rows if row.status == "cancelled"]
    report({"cancelled": cancelled, "message": message}, lambda _: say(message), as_json=as_json)


def _generate_and_report(site_instance: "SiteInstance", request: "GenerationRequest", *, as_json: bool) -> None:
    """Run a generation and print its outcome. Exit with status 1 if it was cancelled or any of its steps failed."""
    from sitemap_pipeline.inspection.diff import diff_of_candidate
    from sitemap_pipeline.orchestration import launching

    with progress() as listener:
        row = launching.generate(site_instance, request, listener)
    succeeded = row.status in ("published", "unchanged", "checked")
    candidate = launching.candidate_of(site_instance, row.run_id)
    result, difference = asdict(row), None
    if request.dry_run:
        if candidate:
            difference = diff_of_candidate(site_instance.site_store, candidate.manifest, limit=DRY_RUN_URLS)
        result["changes"] = difference["counts"] if difference else None
    report(
        result, lambda _: _show_outcome(site_instance, row, candidate, difference, succeeded=succeeded), as_json=as_json
    )
    # A step after publishing can fail too, as the mirror's does when its bucket is down.
    if succeeded and not launching.has_failed(site_instance, row.run_id):
        if row.message:
            warn(f"{'Note' if request.dry_run else 'Warning'}: {row.message}")
        return
    warn(f"Error: {row.message}")
    if not succeeded:
        warn(f"Run {row.run_id[:8]} published nothing; crawlers get what they got before.")
    raise typer.Exit(1)


def _show_outcome(
    site_instance: "SiteInstance",
    row: "HistoryRow",
    candidate: "CandidateRef | None",
    difference: "DiffReport | None",
    *,
    succeeded: bool,
) -> None:
    """Print what a dry run would change. After a successful run, print the set's size and each source's problems."""
    from sitemap_pipeline.generation.activity import activity_of
    from sitemap_pipeline.inspection.status import activity
    from sitemap_pipeline.publication.manifest import Manifest

    if difference:
        show_diff(difference)
    if not succeeded or candidate is None:
        return
    size = f"{counted(row.urls, 'URL')} in {counted(row.files, 'file')}, {counted(row.cultures, 'culture')}"
    say(f"{row.status.capitalize()}: {size} ({counted(row.files_written, 'file')} written, run {row.run_id[:8]}).")
    store = site_instance.site_store.store
    by_source = activity_of(store, Manifest.load(store, candidate.manifest))
    for name, each in by_source.items():
        show_source_problems(name, activity(each.total))
