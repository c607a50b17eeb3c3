"""What an operator does beside generating: save settings, restore, clear the history, keep house."""

import secrets
from collections.abc import Callable
from typing import Any

import dagster as dg

from sitemap_pipeline.config.settings import SECRET, Settings, describe
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.generation import indexnow
from sitemap_pipeline.orchestration import figures
from sitemap_pipeline.orchestration.assets import announce
from sitemap_pipeline.orchestration.history import MESSAGE, SITE, as_tag
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.upkeep import Upkeep
from sitemap_pipeline.publication.site_store import SiteStore

Action = Callable[[dg.OpExecutionContext, Upkeep], str]


def operator_jobs(home: SiteStore) -> list[dg.JobDefinition]:
    confirm = dg.Field(bool, description="Set this to true to swap the current and the previous publication.")
    return [
        _job(home, "save_settings", _save_settings, _settings_fields(Names.of(home.site))),
        _job(home, "restore_previous", _restore_previous, {"confirm": confirm}),
        _job(home, "clear_history", _clear_history),
        _job(home, "housekeeping", _housekeeping),
    ]


def _save_settings(context: dg.OpExecutionContext, upkeep: Upkeep) -> str:
    """Change the settings that you name in the Launchpad, all or nothing. The sitemap_settings asset shows them."""
    values = dict(context.op_config)
    reset = values.pop("reset", [])
    if values.get(SECRET) == "generate":
        values[SECRET] = secrets.token_hex(16)
    if not values and not reset:
        raise SitemapError("No setting was given. In the Launchpad, add one under this op's config.")
    upkeep.home.settings.save(values, reset=reset)
    upkeep.sync_partitions()
    upkeep.show_settings()
    return f"Saved {', '.join([*values, *reset])}."


def _restore_previous(context: dg.OpExecutionContext, upkeep: Upkeep) -> str:
    """Swap the current and the previous publication, without reading any source. Set confirm to true."""
    if not context.op_config["confirm"]:
        raise SitemapError("Nothing was restored, because confirm is not true.")
    indexnow.before_flip(upkeep.home)
    publication = upkeep.home.publications.restore(run_id=context.run_id)
    shown = figures.of_publication(publication, "restored", upkeep.history.link)
    context.log_event(dg.AssetMaterialization(upkeep.names.key("published_sitemap"), metadata=shown))
    announce(upkeep.home, context.log)
    return f"Restored the previous publication: {shown['URLs']:,} URLs in {shown['Files']:,} files."


def _clear_history(context: dg.OpExecutionContext, upkeep: Upkeep) -> str:
    """Hide finished runs from the generation history. Active runs and published files stay."""
    return f"Finished runs cleared from the history: {upkeep.history.clear():,}."


def _housekeeping(context: dg.OpExecutionContext, upkeep: Upkeep) -> str:
    """Delete runs older than history_days and stored objects that nothing needs, and send what IndexNow is owed."""
    done = upkeep.housekeep()
    if not upkeep.active_run():
        announce(upkeep.home, context.log)
    return f"Runs deleted: {done['runs_deleted']:,}. Stored objects deleted: {done['objects_deleted']:,}."


def _job(home: SiteStore, name: str, action: Action, config: dict[str, dg.Field] | None = None) -> dg.JobDefinition:
    names = Names.of(home.site)

    @dg.op(name=names(name), description=action.__doc__, config_schema=config)
    def step(context: dg.OpExecutionContext) -> None:
        try:
            message, failed = action(context, Upkeep(home, context.instance)), False
        except SitemapError as error:
            message, failed = str(error), True
        context.instance.add_run_tags(context.run_id, {MESSAGE: as_tag(message)})
        if failed:
            raise dg.Failure(message, allow_retries=False)
        context.log.info(message)

    # Ops and graphs share one name space, and the op's name is the one that users type.
    graph = dg.GraphDefinition(name=names(f"{name}_graph"), node_defs=[step])
    return graph.to_job(
        names(name),
        action.__doc__,
        # So that the Launchpad opens with the place to type in.
        config={"ops": {step.name: {"config": {}}}} if action is _save_settings else None,
        tags={SITE: names.tag},
        executor_def=dg.in_process_executor,
    )


def _settings_fields(names: Names) -> dict[str, dg.Field]:
    """All optional and without defaults: a default would go stale, and overwrite what someone else saved."""
    plain: dict[object, Any] = {bool: bool, int: int, float: float}
    types = {name: plain.get(field.annotation, str) for name, field in Settings.model_fields.items()}
    types |= dict.fromkeys(("cultures", "sources"), dg.ScalarUnion(str, [str]))
    fields = {name: dg.Field(kind, description=describe(name), is_required=False) for name, kind in types.items()}
    # Dagster keeps run config for all to see, so a key is never typed here.
    choice = dg.Enum(names("IndexNowKey"), [dg.EnumValue("generate"), dg.EnumValue("remove", "off")])
    about = "generate makes a new private key and turns IndexNow on; remove turns it off."
    fields[SECRET] = dg.Field(choice, description=about, is_required=False)
    fields["reset"] = dg.Field([str], description="Settings to put back to the site file's values.", is_required=False)
    return fields
