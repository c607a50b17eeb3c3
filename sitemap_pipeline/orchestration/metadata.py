"""These functions make the metadata that the steps of a generation show in Dagster's UI.

Text that comes from users goes into plain values and tables here, and never into Markdown.
"""

import re
from collections.abc import Mapping, Sequence

import dagster as dg

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.generation import indexnow
from sitemap_pipeline.generation.releasing import Verdict
from sitemap_pipeline.mirror.copying import MirrorResult
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Changes
from sitemap_pipeline.sources.tally import Tally
from sitemap_pipeline.validation.findings import RULES, Finding
from sitemap_pipeline.validation.gate import CHECKS

TableCell = str | int | float | None
Metadata = dict[str, str | int | float | dg.MetadataValue]

NOT_READ: Metadata = {"Note": "Nothing to read: this source or this culture is switched off, or the source lacks it."}
_TABLE_ROWS = 200


def as_markdown(text: str) -> str:
    """Escape text, so that the UI shows it as it is where it expects Markdown."""
    return re.sub(r"([\\`*_{}\[\]()<>#+!|~&:@-])", r"\\\1", text)


def table(rows: Sequence[Mapping[str, TableCell]]) -> dg.TableMetadataValue:
    """Make a table of rows that all have the same columns. There must be at least one."""
    columns = [dg.TableColumn(name, "int" if isinstance(value, int) else "string") for name, value in rows[0].items()]
    records = [dg.TableRecord(dict(row)) for row in rows[:_TABLE_ROWS]]
    return dg.MetadataValue.table(records, schema=dg.TableSchema(columns))


def describe_rows(culture: str, tally: Tally) -> Metadata:
    """Account for one culture's rows: those that were read are the pages plus those that were left out."""
    left_out = sum(tally.left_out.values())
    metadata: Metadata = {
        "Culture": culture,
        "Rows read": tally.rows,
        "Pages": tally.rows - left_out,
        "Rows left out": left_out,
        "Rows rejected": tally.rejected,
    }
    if tally.newest_change:
        metadata["Newest source change (UTC)"] = tally.newest_change
    for title, counts in (("Left out", tally.left_out), ("Bad values left out", tally.bad_values)):
        if counts:
            metadata[title] = table([{"reason": reason, "count": count} for reason, count in counts.items()])
    if tally.examples:
        metadata["Examples"] = table([example.model_dump() for example in tally.examples])
    return metadata


def describe_chunks(manifest: Manifest, source: str) -> Metadata:
    return {
        "URLs in all cultures": sum(manifest.counts().get(source, {}).values()),
        "Files in all cultures": sum(chunk.source == source for chunk in manifest.chunks),
    }


def describe_changes(changes: Changes | None) -> Metadata:
    return {f"URLs {kind}": count for kind, count in changes.model_dump().items()} if changes else {}


def describe_verdict(verdict: Verdict) -> Metadata:
    metadata: Metadata = {"URLs": verdict.manifest.urls, "Files": len(verdict.manifest.chunks)}
    metadata["Checks passed"] = len(CHECKS)
    if verdict.warnings:
        metadata["Warnings"] = " ".join(verdict.warnings)
    return metadata | describe_changes(verdict.changes)


def check_result(verdict: Verdict, check: str) -> dg.AssetCheckResult:
    """Make the result of one of the gate's checks, from the findings that belong to that check."""
    findings = [finding for finding in verdict.findings if RULES[finding.rule].check == check]
    metadata: Metadata = {"Problems": sum(finding.count for finding in findings)}
    description = None
    if check == "rejected_rows" and verdict.activity:
        totals = {source: activity.total for source, activity in verdict.activity.items()}
        metadata["By source"] = table(
            [{"source": source, "rows": total.rows, "rejected": total.rejected} for source, total in totals.items()]
        )
    elif check == "drop_guard":
        percents = [round(100 - 100 * drop.after / drop.before, 1) for drop in verdict.drops]
        metadata["Largest drop (%)"] = max(percents, default=0.0)
        if verdict.drops:
            metadata["Drops"] = table([drop._asdict() for drop in verdict.drops])
        if verdict.overridden:
            description = "Overridden: the guard would have refused this set, and allow_drop let it pass."
            metadata["Overridden"] = _findings_table(verdict.overridden)
    else:
        metadata |= {"Files checked": len(verdict.manifest.chunks), "URLs checked": verdict.manifest.urls}
    if findings:
        metadata["Findings"] = _findings_table(findings)
    return dg.AssetCheckResult(check_name=check, passed=not findings, metadata=metadata, description=description)


def describe_mirror(result: MirrorResult | None) -> Metadata:
    if result is None:
        return {"Note": "Nothing is published yet, so there is nothing to copy."}
    metadata: Metadata = {
        "Destination": result.destination,
        "URLs": result.urls,
        "Files": len(result.files),
        "Files written": result.written,
        "Files deleted": result.deleted,
    }
    if result.kept:
        metadata["Your own files, left as they are"] = ", ".join(result.kept)
    return metadata


def mirror_failure(error: SitemapError) -> str:
    return f"The copy in publish_to is not up to date. {error} The next run or housekeeping tries again."


def indexnow_sentence(outcome: indexnow.IndexNowResult | None) -> str:
    if outcome is None:
        return "IndexNow is off: no key is saved, or the site is staging."
    return outcome.problem or f"IndexNow was told of {outcome.sent:,} changed URL{'' if outcome.sent == 1 else 's'}."


def describe_indexnow(outcome: indexnow.IndexNowResult | None) -> Metadata:
    counts = {"URLs sent": outcome.sent, "URLs refused": outcome.refused} if outcome else {}
    return {"Outcome": indexnow_sentence(outcome), **counts}


def _findings_table(findings: Sequence[Finding]) -> dg.TableMetadataValue:
    return table([{"file": f.file, "line": f.line, "problem": f.message, "fix": f.fix} for f in findings])
