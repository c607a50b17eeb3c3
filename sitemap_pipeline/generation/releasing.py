"""These are the last two steps of a generation: checking a set of sitemap files, and publishing it.

`check_set` is the gate. It takes a candidate, which is a set that is built and stored but that crawlers do not get yet.
If it finds nothing wrong, it stores a receipt, which is the record that this very set passed.

`publish_set` takes that receipt and flips the pointer, which is the stored record that names the set that crawlers get.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import Conflict, Refused, StoreError
from sitemap_pipeline.generation.activity import Activity, activity_of
from sitemap_pipeline.generation.reach import objects_of
from sitemap_pipeline.generation.reading import START_OVER, demand_usable, mark_refused
from sitemap_pipeline.generation.references import CandidateRef, ReceiptRef
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.generation.schedule import utc
from sitemap_pipeline.generation.scrubbing import forget_mended
from sitemap_pipeline.protocol.hosts import unfit_for_crawlers
from sitemap_pipeline.publication.ledger import Ledger
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.pointer import Changes
from sitemap_pipeline.publication.receipt import Receipt
from sitemap_pipeline.publication.records import folder_of, save
from sitemap_pipeline.validation import guards
from sitemap_pipeline.validation.drop_guard import Drop, DropGuard
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.gate import check_stored
from sitemap_pipeline.validation.index_checks import check_indexes
from sitemap_pipeline.validation.inspector import Inspector
from sitemap_pipeline.validation.summaries import Summaries

SHOWN_FINDINGS = 8


@dataclass(frozen=True)
class Verdict:
    """All that the gate found of a candidate."""

    candidate: CandidateRef
    manifest: Manifest
    activity: dict[str, Activity]
    findings: list[Finding]
    """What is wrong. The set passes only if there is nothing here."""
    overridden: list[Finding]
    """What the drop guard found, where `allow_drop` let the set pass it."""
    warnings: list[str]
    drops: list[Drop]
    """Each guarded source and culture that has fewer URLs than its recent highest count, even if within the limit."""
    changes: Changes | None
    """How the set differs from the current publication, in counts. It is None if either is too damaged to compare."""
    receipt: ReceiptRef | None
    """It is None if the set did not pass."""

    def demand_pass(self) -> ReceiptRef:
        """Return the receipt, or raise Refused with the first findings."""
        if self.receipt:
            return self.receipt
        lines = [f"- {finding}" for finding in self.findings[:SHOWN_FINDINGS]]
        if len(self.findings) > SHOWN_FINDINGS:
            lines.append(f"- and {len(self.findings) - SHOWN_FINDINGS:,} more.")
        raise Refused("\n".join(["The gate refused the set, so nothing was published:", *lines]))


def check_set(run: Run, candidate: CandidateRef, *, allow_drop: bool = False) -> Verdict:
    """Check a candidate, and return a verdict that has a receipt if it passed.

    If it fails, the reads of the sources that it was built from are marked as refused, so that no other run publishes
    those rows. `allow_drop` lets a set pass that has lost more URLs than the drop guard allows.
    """
    _demand_current(run, candidate)
    store, site, now = run.site_store.store, run.site, candidate.built_at
    manifest = Manifest.load(store, candidate.manifest)
    activity = activity_of(store, manifest)
    totals = {source: each.total for source, each in activity.items()}

    def progress(files: int) -> None:
        run.progress(f"{files:,} of {len(manifest.chunks):,} files checked")

    # The builder's listing of the chunks is not trusted. List them again before any is read; `run.objects` keeps the
    # new listing for the checks and for `_save_ledger`.
    run.objects.look_again(["chunks"])
    run.objects.listing("chunks")
    inspector = Inspector(run.objects, manifest, site.robots, now=now)
    with run.noting_damage():
        current = run.current.manifest if run.current else None
        in_files, difference, unreadable = check_stored(inspector, manifest, current, progress=progress)
    run.note_damage(unreadable)
    changes = difference.counts if difference else None
    if run.pointer.current is None:
        changes = Changes(added=manifest.urls)
    guard = DropGuard(site, run.settings, run.pointer, current, manifest, difference, now)
    dropped = guard.findings()
    findings = [
        *guards.check_rejected(totals),
        *_check_partial_reads(run, candidate, activity),
        *guards.check_complete(run.site, run.settings, manifest, totals),
        *([] if allow_drop else dropped),
        *in_files,
        *check_indexes(manifest, site.robots, now=now, compress=bool(site.publish_to and site.publish_to.compress)),
    ]
    receipt_ref = None
    if findings:
        mark_refused(run, candidate.reads)
    else:
        receipt = Receipt(
            manifest=candidate.manifest,
            sequence=candidate.sequence,
            run_id=run.id,
            ledger=_save_ledger(run, candidate, manifest, inspector.summaries),
            changes=changes,
            highs=[] if allow_drop else guard.next_highs(),
            drop_accepted=bool(dropped),
            read_at=_reads_of_all_cultures(run, candidate),
        )
        key = save(store, "receipts", candidate.sequence, receipt.encode())
        receipt_ref = ReceiptRef(receipt=key, candidate=candidate, changes=changes)
    return Verdict(
        candidate=candidate,
        manifest=manifest,
        activity=activity,
        findings=findings,
        overridden=dropped if allow_drop else [],
        warnings=origin_warnings(run.site, manifest.origins()),
        drops=guard.drops,
        changes=changes,
        receipt=receipt_ref,
    )


def check_ahead(run: Run, planned: Manifest, chunks: list[Chunk], *, now: float) -> None:
    """Do the gate's reading of some chunks early. One that passes leaves a summary; the gate reads any other again."""
    run.objects.look_again(["chunks"])
    for number, _ in enumerate(Inspector(run.objects, planned, run.site.robots, now=now).inspect_early(chunks), 1):
        run.progress(f"{number:,} of {len(chunks):,} files checked")


def publish_set(run: Run, receipt: ReceiptRef) -> bool:
    """Flip the pointer to a set that passed the gate. Return False if crawlers already get the same files."""
    _demand_current(run, receipt.candidate)
    is_new = run.site_store.publications.publish(receipt.receipt, run_id=run.id)
    with suppress(StoreError, Conflict):  # the publication stands, and at worst the next run checks more than it must
        forget_mended(run.site_store)
    return is_new


def origin_warnings(site: Site, origins: list[str]) -> list[str]:
    if not site.is_production:
        return []
    kinds = {each: "a staging host" if site.is_staging(each) else unfit_for_crawlers(each) for each in origins}
    return [
        f"{origin} is {kind}, but the environment is production. Set canonical_origin to the public host."
        for origin, kind in kinds.items()
        if kind
    ]


def _demand_current(run: Run, candidate: CandidateRef) -> None:
    """A candidate of another run counts only if this run would have built the same from the same reads."""
    built = f"Nothing was published. The set was built at {utc(candidate.built_at)} by run {candidate.run_id[:8]}"
    if candidate.sequence != run.pointer.sequence:
        raise Refused(f"{built}, and a run or a restore has finished since. {START_OVER}")
    if candidate.recipe != run.recipe:
        raise Refused(f"{built}, and the settings or the site file changed since. {START_OVER}")
    demand_usable(run, candidate.reads)


def _save_ledger(run: Run, candidate: CandidateRef, manifest: Manifest, summaries: Summaries) -> str:
    """Store the set's ledger, and return its object key.

    A ledger has the version of each object that the set needs, and the gate's check of each chunk. With it, a later run
    can tell from a listing that an object is unchanged, and need not read it again.
    """
    checks = {chunk.object_key: summaries.checks[chunk.object_key] for chunk in manifest.chunks if not chunk.news}
    keys = [candidate.manifest, *objects_of(run.site_store.store, manifest)]
    keys += [key for check in checks.values() for key in (check.url_hashes, check.entry_hashes)]
    # An object that this run wrote is in no listing yet. The chunks are the exception: the gate listed them just before
    # it read them, and keeping that listing means that any later change to one shows.
    objects = run.objects
    new_keys = [key for key in keys if key not in objects.ledger.versions or objects.was_written(key)]
    objects.look_again(set(map(folder_of, new_keys)) - {"chunks"})
    versions = {key: objects.version_of(key) for key in keys}
    return objects.save("ledgers", Ledger(versions=versions, checks=checks).encode())


def _check_partial_reads(run: Run, candidate: CandidateRef, activity: dict[str, Activity]) -> Iterator[Finding]:
    """Judge a read of only some cultures by itself, or the good rows of the other cultures would cover for it."""
    for read in candidate.reads:
        if read.source in activity and read.cultures != run.sources[read.source]:
            tallies = [activity[read.source].by_culture[culture] for culture in read.cultures]
            worst = max(tallies, key=lambda tally: tally.rejected)
            yield from guards.check_rejected({read.source: worst})


def _reads_of_all_cultures(run: Run, candidate: CandidateRef) -> dict[str, float]:
    """Tell when each source was read, of those that were read for all of their cultures."""
    read_at = {}
    for source, cultures in run.sources.items():
        reads = [read for read in candidate.reads if read.source == source]
        if reads and {culture for read in reads for culture in read.cultures} >= set(cultures):
            read_at[source] = min(read.read_at for read in reads)
    return read_at
