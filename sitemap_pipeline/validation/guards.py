"""Rules against a set that is well-formed and still wrong: a part is missing, or a source has broken."""

from collections.abc import Iterator, Mapping

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.sources.pages import OTHER_CULTURE
from sitemap_pipeline.sources.tally import REJECTED, Tally
from sitemap_pipeline.validation.findings import Finding

REJECTED_ROWS = 100
REJECTED_PERCENT = 5
SWITCHED_OFF = "its culture is switched off, or is not one of this source's"


def check_complete(
    site: Site, settings: Settings, manifest: Manifest, activity: Mapping[str, Tally]
) -> Iterator[Finding]:
    lacking = False
    for source, cultures in site.enabled_pairs(settings).items():
        if missing := [culture for culture in cultures if culture not in manifest.snapshots.get(source, {})]:
            lacking = True
            message = f'source "{source}" has not been read for {", ".join(missing)} as the site file now describes it'
            yield Finding("incomplete", "", 0, message)
    if not manifest.urls and not lacking:
        rows = sum(tally.rows for tally in activity.values())
        left_out = sum(activity.values(), Tally()).left_out
        reasons = "".join(f", {count:,} {reason}" for reason, count in left_out.items())
        yield Finding(
            "empty",
            "",
            0,
            f"the set has no URL at all ({rows:,} rows read{reasons}). Check each source's query and database, "
            "its include and exclude patterns, the robots rules, and the sources and cultures settings",
        )


def check_rejected(activity: Mapping[str, Tally]) -> Iterator[Finding]:
    for source, tally in activity.items():
        rejected, unknown = tally.rejected, tally.left_out.get(OTHER_CULTURE, 0)
        rows = tally.rows - tally.left_out.get(SWITCHED_OFF, 0)
        if tally.rows and unknown == tally.rows:
            yield Finding("rejected-rows", "", 0, f'no row of source "{source}" has one of the site\'s cultures')
        elif rejected and (
            rejected + unknown >= rows or (rejected > REJECTED_ROWS and 100 * rejected > REJECTED_PERCENT * rows)
        ):
            examples = "; ".join([str(each) for each in tally.examples if each.reason.startswith(REJECTED)][:3])
            message = f'source "{source}" had {rejected:,} of {rows:,} rows rejected, such as {examples}'
            yield Finding("rejected-rows", "", 0, message, rejected)
