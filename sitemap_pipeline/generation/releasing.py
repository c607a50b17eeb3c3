"""The last steps of a generation: the gate, and the flip."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import Damaged, Refused, StoreError
from sitemap_pipeline.generation.differences import compare
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.protocol.hosts import unfit_for_crawlers
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.pointer import Changes, Receipt
from sitemap_pipeline.publication.work import Candidate, Success
from sitemap_pipeline.validation import guards
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.gate import check_stored
from sitemap_pipeline.validation.inspector import Inspector


@dataclass(frozen=True)
class Verdict:
    candidate: Candidate
    manifest: Manifest
    findings: list[Finding]
    warnings: list[str]
    drops: list[tuple[str, str, int, int]]

    def demand_pass(self) -> None:
        if self.findings:
            lines = [f"- {finding}" for finding in self.findings[:8]]
            lines += [f"- and {len(self.findings) - 8:,} more."] * (len(self.findings) > 8)
            raise Refused("\n".join(["The gate refused the set, so nothing was published:", *lines]))


def candidate_of(run: Run) -> tuple[Candidate, Manifest]:
    """The set that was built last, which may be another run's, if it was built as this run would build it."""
    candidate = run.home.work.candidate.read()
    if not candidate.manifest:
        raise Refused("No set has been built yet. Run generate_sitemap.")
    if candidate.recipe != run.recipe:
        raise Refused("The settings or the site file changed after the last set was built. Run generate_sitemap.")
    return candidate, Manifest.load(run.home.store, candidate.manifest)


def inspector_of(run: Run, now: float) -> Inspector:
    return Inspector(run.home.store, run.home.site.robots, run.cultures, now=now)


def check_ahead(run: Run, chunks: Sequence[Chunk], *, now: float) -> None:
    """Do the gate's reading of some chunks early. One that passes leaves a summary; the gate reads any other again."""
    for number, _ in enumerate(inspector_of(run, now).inspect(chunks), 1):
        run.progress(f"{number:,} of {len(chunks):,} files checked")


def validate(run: Run, *, allow_drop: bool = False) -> Verdict:
    """Check the candidate, and leave a receipt for it if nothing is wrong."""
    home, (candidate, manifest) = run.home, candidate_of(run)
    receipt = home.publications.receipt(candidate.manifest)
    if receipt.read().manifest:
        receipt.write(Receipt())
    current = run.current.manifest if run.current else None

    def progress(files: int) -> None:
        run.progress(f"{files:,} of {len(manifest.chunks):,} files checked")

    findings = [
        *guards.check_rejected(candidate.activity),
        *guards.check_complete(home.site, run.settings, manifest, candidate.activity),
        *([] if allow_drop else guards.check_drops(home.site, run.settings, current, manifest)),
        *check_stored(inspector_of(run, candidate.built_at), manifest, progress=progress),
    ]
    if not findings:
        changes = _changes(run, current, manifest)
        receipt.write(Receipt(manifest=candidate.manifest, sequence=candidate.sequence, run_id=run.id, changes=changes))
    warnings = origin_warnings(home.site, manifest.origins())
    return Verdict(candidate, manifest, findings, warnings, list(guards.drops(current, manifest)))


def publish(run: Run) -> bool:
    """False if the set is the one that crawlers already get."""
    candidate, _ = candidate_of(run)
    changed = run.home.publications.publish(candidate.manifest, run_id=run.id)
    with suppress(StoreError):  # the publication stands; at worst the next run is due early
        run.home.work.success.write(Success(at=run.home.clock() if changed else candidate.built_at))
    return changed


def origin_warnings(site: Site, origins: list[str]) -> list[str]:
    if not site.is_production:
        return []
    kinds = {each: "a staging host" if site.is_staging(each) else unfit_for_crawlers(each) for each in origins}
    return [
        f"{origin} is {kind}, but the environment is production. Set canonical_origin to the public host."
        for origin, kind in kinds.items()
        if kind
    ]


def _changes(run: Run, current: Manifest | None, manifest: Manifest) -> Changes | None:
    if current is None:
        return Changes(added=manifest.urls)
    try:
        return compare(run.home.store, current, manifest).counts
    except Damaged:
        return None
