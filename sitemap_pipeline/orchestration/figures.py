"""What each asset shows in the UI. Users' text goes into plain values and tables, never into Markdown."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from sitemap_pipeline.config.settings import Settings, spelled
from sitemap_pipeline.generation.releasing import Verdict
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Publication
from sitemap_pipeline.publication.saved_settings import Saved
from sitemap_pipeline.publication.work import Tally
from sitemap_pipeline.validation.findings import RULES
from sitemap_pipeline.validation.gate import CHECKS

Metadata = dict[str, Any]


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]()<>#+!|~&:@-])", r"\\\1", text)


def table(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    kinds = {name: "int" if isinstance(value, int) else "string" for name, value in rows[0].items()}
    schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in kinds.items()])
    return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows[:200]], schema=schema)


def of_rows(tally: Tally) -> Metadata:
    figures: Metadata = {"Rows read": tally.rows, "Rows rejected": tally.rejected}
    if tally.newest_change:
        figures["Newest source change (UTC)"] = tally.newest_change
    for title, counts in (("Left out", tally.left_out), ("Bad values left out", tally.bad_values)):
        if counts:
            figures[title] = table([{"reason": reason, "count": count} for reason, count in counts.items()])
    if tally.examples:
        figures["Examples"] = table([example.model_dump() for example in tally.examples])
    return figures


def of_pages(tally: Tally) -> Metadata:
    return {"Pages": tally.rows - sum(tally.left_out.values()), **of_rows(tally)}


def of_chunks(manifest: Manifest, source: str, activity: Tally | None) -> Metadata:
    if activity is None:
        return {"URLs": 0, "Files": 0, "Note": "This source is switched off, or has not been read."}
    chunks, counts = [chunk for chunk in manifest.chunks if chunk.source == source], manifest.counts()
    by_culture = [
        {"culture": culture, "urls": counts[source, culture], "files": sum(c.culture == culture for c in chunks)}
        for culture in manifest.snapshots[source]
    ]
    return {"URLs": activity.urls, "Files": len(chunks), **of_rows(activity), "By culture": table(by_culture)}


def of_check(verdict: Verdict, check: str) -> tuple[bool, Metadata]:
    findings = [finding for finding in verdict.findings if RULES[finding.rule].check == check]
    figures: Metadata = {"Problems": sum(finding.count for finding in findings)}
    if check == "rejected_rows" and verdict.candidate.activity:
        activity = verdict.candidate.activity
        figures["By source"] = table(
            [{"source": n, "rows": t.rows, "rejected": t.rejected} for n, t in activity.items()]
        )
    elif check == "drop_guard":
        figures["Largest drop (%)"] = max((round(100 - 100 * d[3] / d[2], 1) for d in verdict.drops), default=0.0)
        if verdict.drops:
            figures["Drops"] = table(
                [dict(zip(("source", "culture", "before", "after"), d, strict=True)) for d in verdict.drops]
            )
    else:
        figures |= {"Files checked": len(verdict.manifest.chunks), "URLs checked": verdict.manifest.urls}
    if findings:
        figures["Findings"] = table(
            [{"file": f.file, "line": f.line, "problem": f.message, "fix": f.fix} for f in findings]
        )
    return not findings, figures


def of_verdict(verdict: Verdict) -> Metadata:
    figures = {"URLs": verdict.manifest.urls, "Files": len(verdict.manifest.chunks), "Checks passed": len(CHECKS)}
    return figures | ({"Warnings": " ".join(verdict.warnings)} if verdict.warnings else {})


def of_publication(publication: Publication, outcome: str, history_link: str) -> Metadata:
    manifest, entry = publication.manifest, publication.entry
    changes = entry.changes.model_dump() if entry.changes else {}
    return {
        "Outcome": outcome,
        "Published at": dg.MetadataValue.timestamp(float(entry.published_at)),
        "URLs": manifest.urls,
        "Files": len(manifest.chunks),
        "Cultures": len(manifest.cultures),
        **{f"URLs {kind}": 0 if outcome == "unchanged" else count for kind, count in changes.items()},
        "Origin": manifest.canonical_origin,
        "Index": dg.MetadataValue.url(f"{manifest.canonical_origin}/sitemap.xml"),
        "Sample chunk": dg.MetadataValue.url(manifest.chunks[0].url),
        "robots.txt": dg.MetadataValue.url(f"{manifest.canonical_origin}/robots.txt"),
        "History": dg.MetadataValue.md(f"[Generation history]({history_link})"),
    }


def of_settings(settings: Settings, saved: Saved) -> Metadata:
    def words(name: str, value: Any) -> str:
        return f"{spelled(value)} (saved)" if name in saved.values else spelled(value)

    return {name: words(name, value) for name, value in settings.shown().items()}
