"""Rules against a set that is well-formed and still wrong: a part is missing, or a source has broken."""

from collections.abc import Iterator, Mapping

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.work import REJECTED, Tally
from sitemap_pipeline.sources.pages import OTHER_CULTURE
from sitemap_pipeline.validation.findings import Finding

REJECTED_ROWS = 100
REJECTED_PERCENT = 5
DROP_FROM_URLS = 100


def enabled_pairs(site: Site, settings: Settings) -> dict[str, list[str]]:
    """Each enabled source, with the enabled cultures that it has."""
    cultures = site.enabled_cultures(settings)
    only = {name: set(map(site.culture_named, source.cultures)) for name, source in site.sources.items()}
    return {name: [c for c in cultures if not only[name] or c in only[name]] for name in site.enabled_sources(settings)}


def check_complete(
    site: Site, settings: Settings, manifest: Manifest, activity: Mapping[str, Tally]
) -> Iterator[Finding]:
    lacking = False
    for source, cultures in enabled_pairs(site, settings).items():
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
        if tally.rows and unknown == tally.rows:
            yield Finding("rejected-rows", "", 0, f'no row of source "{source}" has one of the site\'s cultures')
        elif rejected and (
            rejected + unknown >= tally.rows
            or (rejected > REJECTED_ROWS and 100 * rejected > REJECTED_PERCENT * tally.rows)
        ):
            examples = "; ".join([str(each) for each in tally.examples if each.reason.startswith(REJECTED)][:3])
            message = f'source "{source}" had {rejected:,} of {tally.rows:,} rows rejected, such as {examples}'
            yield Finding("rejected-rows", "", 0, message, rejected)


def drops(current: Manifest | None, manifest: Manifest) -> Iterator[tuple[str, str, int, int]]:
    """Source, culture, and URLs before and after, wherever a large one that is still enabled has shrunk."""
    after = manifest.counts()
    for (source, culture), before in (current.counts() if current else {}).items():
        if (
            before >= DROP_FROM_URLS
            and culture in manifest.snapshots.get(source, {})
            and after[source, culture] < before
        ):
            yield source, culture, before, after[source, culture]


def check_drops(site: Site, settings: Settings, current: Manifest | None, manifest: Manifest) -> Iterator[Finding]:
    for source, culture, before, after in drops(current, manifest):
        limit = site.sources[source].max_drop_percent
        limit = settings.max_drop_percent if limit is None else limit
        if 100 * (before - after) > limit * before:
            lost = f"{(before - after) / before:.0%} of its URLs ({before:,} to {after:,})"
            yield Finding("drop", "", 0, f'source "{source}" in {culture} lost {lost}, and the limit is {limit:g}%')
