"""These are an operator's jobs beside generating: save settings, restore, clear the history, and keep house.

Each job has a single op, which calls one of the actions below. The UI shows an action's docstring as the description.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dagster as dg

from sitemap_pipeline.config.settings import SECRET, Settings, describe
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.generation import indexnow
from sitemap_pipeline.inspection.status import serving_status
from sitemap_pipeline.mirror.updating import update_mirror
from sitemap_pipeline.orchestration.history import (
    HISTORY_TAG,
    OPENED_TAG,
    SITE_TAG,
    STAGE_TAG,
    STATUS_TAG,
    TRIGGER_TAG,
    RunCounts,
    message_tag,
)
from sitemap_pipeline.orchestration.housekeeping import keep_house
from sitemap_pipeline.orchestration.materializations import materialization
from sitemap_pipeline.orchestration.metadata import (
    Metadata,
    describe_changes,
    describe_indexnow,
    describe_mirror,
    indexnow_sentence,
    mirror_failure,
)
from sitemap_pipeline.orchestration.names import DagsterNames
from sitemap_pipeline.orchestration.overviews import outdated_overviews, published_overview
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.site_store import SiteStore

# An action does a job's work, and returns the sentences that report it.
Action = Callable[[dg.OpExecutionContext, SiteInstance], str]

FRESHNESS_NOTE = "The freshness policy of published_sitemap follows the new interval once you press Reload definitions."


def operator_jobs(site_store: SiteStore) -> list[dg.JobDefinition]:
    names = DagsterNames(site_store.site)
    restore_fields = {
        "confirm": dg.Field(bool, description="Set this to true to replace the current publication."),
        "to": dg.Field(int, is_required=False, description="A publication's number. The default is the previous one."),
    }
    restore_tags = {HISTORY_TAG: names.tag_value, TRIGGER_TAG: "restore"}
    return [
        _job(site_store, "save_settings", _save_settings, fields=_settings_fields(names)),
        _job(site_store, "restore_previous", _restore_previous, fields=restore_fields, tags=restore_tags),
        _job(site_store, "clear_history", _clear_history),
        _job(site_store, "housekeeping", _housekeeping),
    ]


def _save_settings(context: dg.OpExecutionContext, site_instance: SiteInstance) -> str:
    """Change the settings that you name in the Launchpad, all or nothing. The sitemap_settings asset shows them."""
    values = dict(context.op_config)
    reset = values.pop("reset", [])
    if values.get(SECRET) == "generate":
        values[SECRET] = secrets.token_hex(16)
    if not values and not reset:
        raise SitemapError("No setting was given. In the Launchpad, add one under this op's config.")
    site_instance.site_store.settings.save(values, reset=reset)
    site_instance.sync_partitions()
    saved = [*values, *reset]
    sentences = [f"Saved {', '.join(saved)}."]
    if "interval_minutes" in saved:
        sentences.append(FRESHNESS_NOTE)
    if "schedule_enabled" in saved or "interval_minutes" in saved:
        sentences.append(site_instance.decision(active=None).reason)
    return _deliver(context, site_instance, sentences, announces=False)


def _restore_previous(context: dg.OpExecutionContext, site_instance: SiteInstance) -> str:
    """Bring back the previous publication, or the one numbered `to`. It reads no source. Set confirm to true."""
    site_store, names = site_instance.site_store, site_instance.names
    context.instance.add_run_tags(context.run_id, {STATUS_TAG: "", STAGE_TAG: "restoring"} | RunCounts().as_tags())
    if not context.op_config["confirm"]:
        raise SitemapError("Nothing was restored, because confirm is not true.")
    site_store.publications.demand_ownership()
    indexnow.before_flip(site_store)
    publication = site_store.publications.restore(run_id=context.run_id, number=context.op_config.get("to"))
    entry = publication.entry
    counts = RunCounts(urls=entry.urls, files=entry.files, cultures=len(publication.manifest.cultures))
    context.instance.add_run_tags(context.run_id, {STATUS_TAG: "restored", STAGE_TAG: "done"} | counts.as_tags())
    sentences = [f"Restored publication {entry.restored_from}. URLs: {entry.urls:,}. Files: {entry.files:,}."]
    settings = site_store.settings.current()
    serving = serving_status(site_store.site, settings, is_published=True)
    if serving != "The current publication.":
        sentences.append(f"This is what crawlers get all the same: {serving}")
    overview = published_overview(site_instance) | describe_changes(entry.changes)
    _materialize(context, site_instance, names.published, {"Outcome": "restored", **overview})
    return _deliver(context, site_instance, sentences, announces=True)


def _clear_history(context: dg.OpExecutionContext, site_instance: SiteInstance) -> str:
    """Hide finished runs from the generation history. Active runs and published files stay."""
    return f"Finished runs cleared from the history: {site_instance.clear_history():,}."


def _housekeeping(context: dg.OpExecutionContext, site_instance: SiteInstance) -> str:
    """Delete runs older than history_days and stored objects that nothing needs, and send what IndexNow is owed."""
    done = keep_house(site_instance)
    sentences = [f"Runs deleted: {done.runs_deleted:,}. Stored objects deleted: {done.objects_deleted:,}."]
    sentences.append(f"Stored objects read back: {done.scrubbed.objects_read:,}.")
    if done.scrubbed.damaged:
        sentences.append(f"Damaged, and rebuilt by the next run: {len(done.scrubbed.damaged):,}.")
    if done.refusal:
        sentences.append(f"This instance does not let old runs be deleted ({done.refusal}), so they stay.")
    return _deliver(context, site_instance, sentences, announces=not site_instance.active_run())


def _deliver(
    context: dg.OpExecutionContext, site_instance: SiteInstance, sentences: list[str], *, announces: bool
) -> str:
    """Bring the mirror up to date and tell IndexNow, and add what came of it to the job's report.

    A mirror that fails makes the job fail, since crawlers then do not get what the job did.
    """
    site_store, names, report = site_instance.site_store, site_instance.names, " ".join(sentences)
    try:
        mirror = update_mirror(site_store)
    except SitemapError as error:
        raise SitemapError(f"{report} {mirror_failure(error)}") from None
    if mirror and (mirror.written or mirror.deleted):
        _materialize(context, site_instance, names.mirrored, describe_mirror(mirror))
    outcome = indexnow.announce(site_store) if announces else None
    if outcome and (outcome.sent or outcome.refused or outcome.problem):
        _materialize(context, site_instance, names.indexnow, describe_indexnow(outcome))
        return f"{report} {indexnow_sentence(outcome)}"
    return report


def _materialize(
    context: dg.OpExecutionContext, site_instance: SiteInstance, asset_key: dg.AssetKey, metadata: Metadata
) -> None:
    """Report an asset of the chain for every culture, since a set spans them all."""
    for culture in site_instance.partitions():
        context.log_event(materialization(asset_key, culture, metadata))


def _job(
    site_store: SiteStore,
    name: str,
    action: Action,
    *,
    fields: dict[str, dg.Field] | None = None,
    tags: dict[str, str] | None = None,
) -> dg.JobDefinition:
    """Make a job whose single op performs `action`. `fields` is the schema of that op's config."""
    names = DagsterNames(site_store.site)

    @dg.op(name=names.prefixed(name), description=action.__doc__, config_schema=fields)
    def step(context: dg.OpExecutionContext) -> None:
        _perform(context, SiteInstance(site_store, context.instance), action)

    # Ops and graphs share one name space, and the op's name is the one that users type.
    graph = dg.GraphDefinition(name=names.prefixed(f"{name}_graph"), node_defs=[step])
    return graph.to_job(
        names.prefixed(name),
        action.__doc__,
        # The Launchpad then opens with the place to type in.
        config={"ops": {step.name: {"config": {}}}} if action is _save_settings else None,
        # A restore that Dagster retried by itself could undo the restore.
        tags={SITE_TAG: names.tag_value, "dagster/max_retries": "0", **(tags or {})},
        executor_def=dg.in_process_executor,
    )


def _perform(context: dg.OpExecutionContext, site_instance: SiteInstance, action: Action) -> None:
    """Call an action, and put its report or its error in the run's tags. If it succeeds, update the overviews."""
    try:
        message, has_failed = action(context, site_instance), False
    except SitemapError as error:
        message, has_failed = str(error), True
    context.instance.add_run_tags(context.run_id, {OPENED_TAG: context.run_id} | message_tag(message))
    if has_failed:
        raise dg.Failure(message, allow_retries=False)
    context.log.info(message)
    with suppress(SitemapError):  # the watchdog tries again
        for event in outdated_overviews(site_instance):
            context.log_event(event)


def _settings_fields(names: DagsterNames) -> dict[str, dg.Field]:
    """Make the config of save_settings. No field has a default, which would overwrite what someone else saved."""
    plain_types: dict[object, Any] = {bool: bool, int: int, float: float}
    types = {name: plain_types.get(field.annotation, str) for name, field in Settings.model_fields.items()}
    types |= dict.fromkeys(("cultures", "sources"), dg.ScalarUnion(str, [str]))
    fields = {name: dg.Field(kind, description=describe(name), is_required=False) for name, kind in types.items()}
    # Dagster keeps run config for all to see, so a key is never typed here.
    choice = dg.Enum(names.prefixed("IndexNowKey"), [dg.EnumValue("generate"), dg.EnumValue("remove", "off")])
    about = "generate makes a new private key and turns IndexNow on; remove turns it off."
    fields[SECRET] = dg.Field(choice, description=about, is_required=False)
    fields["reset"] = dg.Field([str], description="Settings to put back to the site file's values.", is_required=False)
    return fields
