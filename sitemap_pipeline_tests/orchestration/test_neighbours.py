"""In a project and an instance that are someone else's, only what is wholly the site's is touched."""

import re
import runpy
import shutil
import threading

import dagster as dg
import pytest

from sitemap_pipeline import build_definitions
from sitemap_pipeline.errors import ConfigError, SitemapError
from sitemap_pipeline.orchestration.cancelling import cancel_generations
from sitemap_pipeline.orchestration.history import RunStatus
from sitemap_pipeline.orchestration.lasting_store import demand_lasting_store
from sitemap_pipeline_tests.support.in_dagster import range_tags
from sitemap_pipeline_tests.support.services import ROOT
from sitemap_pipeline_tests.support.shop import EN_DE, Shop


@dg.asset
def orders():
    return [{"id": 1, "slug": "from-asset"}]


class Catalogue(dg.ConfigurableResource):
    slug: str


def project(shop, **own):
    own = dg.Definitions(assets=[orders], jobs=[dg.define_asset_job("everything")], **own)
    return dg.Definitions.merge(own, build_definitions(shop.file))


@pytest.mark.parametrize("assets", [(), ("orders", "pages/items")])
def test_housekeeping_keeps_a_run_that_holds_another_asset(shop, dagster, assets):
    definitions = project(shop.ids([1]).generate())
    job = definitions.resolve_implicit_global_asset_job_def() if assets else definitions.resolve_job_def("everything")
    dagster.materialize(*assets, job=job)
    own = dagster.materialize("pages/items", job=definitions.resolve_implicit_global_asset_job_def())
    dagster.generate()
    shop.clock.ahead = 40 * 86_400
    assert dagster.keep_house().runs_deleted == 1 and not dagster.instance.get_run_by_id(own.run_id)
    assert dagster.instance.fetch_materializations(orders.key, limit=1).records


def test_another_job_waits_for_an_active_generation_and_then_publishes(shop, dagster):
    shop.ids([1]).site_store.lock.take("active")
    release = threading.Timer(2, shop.site_store.lock.release, ["active"])
    release.start()
    assert dagster.materialize(job=project(shop).resolve_job_def("everything")).status == "published"
    assert not release.is_alive()


def test_another_job_is_neither_cancelled_nor_failed_as_dead(shop, dagster):
    theirs = dagster.unfinished_run(job=project(shop).resolve_job_def("everything"))
    shop.site_store.lock.take(theirs)
    with pytest.raises(SitemapError, match="belongs to another job"):
        cancel_generations(dagster.site)
    shop.clock.ahead = 86_400
    assert dagster.site.active_run() is None
    assert dagster.instance.get_run_by_id(theirs).status == RunStatus.STARTED


def test_a_function_gets_the_projects_resources_by_name_and_a_command_says_where_to_run_it(shop, dagster):
    (shop.folder / "with_resource.py").write_text("def rows(catalogue):\n    yield {'path': '/' + catalogue.slug}\n")
    shop.site(sources={"items": {"python": "with_resource:rows"}, "static": {"pages": ["/"]}})
    assert "Run the job from Dagster" in dagster.generate().message
    job = project(shop, resources={"catalogue": Catalogue(slug="a")}).resolve_job_def("generate_sitemap")
    # The source is outside the selection, so the step that builds has to read it.
    dagster.materialize("pages/static", "chunks/static", "validated_sitemap", "published_sitemap", job=job)
    assert shop.paths() == ["/", "/a"]
    job = project(shop, resources={"catalogue": Catalogue(slug="b")}).resolve_job_def("generate_sitemap")
    assert dagster.materialize(job=job).status == "published" and shop.paths() == ["/", "/b"]


def test_an_asset_is_read_through_its_own_io_manager(shop, dagster):
    shop.site({"query": None, "asset": "orders"}, cultures=EN_DE)
    with pytest.raises(ConfigError, match="Run the job from Dagster"):
        dagster.generate()
    definitions = project(shop, resources={"io_manager": dg.FilesystemIOManager(base_dir=str(shop.folder / "values"))})
    job = definitions.resolve_implicit_global_asset_job_def()
    assert job.execute_in_process(instance=dagster.instance, asset_selection=[orders.key]).success
    generate = definitions.resolve_job_def("generate_sitemap")
    assert "has not read its asset" in dagster.materialize("chunks/items", job=generate).message
    assert dagster.materialize(job=generate).status == "published"
    assert shop.paths() == ["/de/p/from-asset", "/p/from-asset"]


def test_every_asset_gets_the_group_and_the_owners_and_none_is_in_a_pool(shop):
    definitions = build_definitions(shop.site(publish_to="public").file, group_name="seo", owners=["team:seo"])
    assert {(spec.group_name, *spec.owners) for spec in definitions.resolve_all_asset_specs()} == {("seo", "team:seo")}
    assert {node.pool for node in definitions.resolve_job_def("generate_sitemap").all_node_defs} == {None}


def test_named_sites_merge_into_a_users_own_definitions(tmp_path):
    @dg.asset(key=["warehouse", "items"])
    def upstream():
        for number, each in enumerate(shops):
            each.ids([number])

    shops = [
        Shop(tmp_path / name).site({"deps": ["warehouse/items"]}, name=name, store="../store")
        for name in ("a-shop", "blog")
    ]
    everything = dg.define_asset_job("everything", dg.AssetSelection.assets(["blog", "published_sitemap"]).upstream())
    own = dg.Definitions(assets=[upstream], jobs=[everything], executor=dg.in_process_executor)
    merged = dg.Definitions.merge(own, *(build_definitions(each.file) for each in shops))
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_job_def("everything").execute_in_process().success
    assert (shops[0].site_store.publications.current(), shops[1].paths()) == (None, ["/p/1"])
    assert merged.resolve_job_def("a_shop_generate_sitemap").execute_in_process().success
    assert shops[0].paths() == ["/p/0"]


def test_a_store_folder_that_each_run_finds_anew_is_caught_and_one_that_was_emptied_only_once(shop, dagster):
    dagster.watch()
    demand_lasting_store(dagster.site)
    for _ in range(2):
        shutil.rmtree(shop.folder / ".sitemap")
        with pytest.raises(ConfigError, match="would vanish with the run's disk"):
            demand_lasting_store(dagster.site)
    demand_lasting_store(dagster.site)


def test_the_manuals_alert_tells_why_a_run_failed(shop, dagster, monkeypatch, capfd):
    monkeypatch.chdir(shop.site({"query": "select * from missing"}).folder)
    example = re.search(r"(?s)# definitions.py\n(.*?)```", (ROOT / "docs/dagster-project.md").read_text())
    (shop.folder / "definitions.py").write_text(example[1])
    definitions = runpy.run_path("definitions.py")["defs"]
    dagster.materialize(job=definitions.resolve_job_def("generate_sitemap"))
    run, event = dagster.instance.get_run_by_id(dagster.result.run_id), dagster.result.get_run_failure_event()
    context = dg.build_run_status_sensor_context("sitemap_failed", event, dagster.instance, run).for_run_failure()
    definitions.resolve_sensor_def("sitemap_failed")(context)
    assert re.search("A sitemap run failed: .*no such table: missing", "".join(capfd.readouterr()))


def test_an_upstream_that_lands_after_a_runs_read_leads_to_another_run(shop, dagster):
    def requested():
        cursor = ticks[-1].cursor if ticks else None
        ticks.append(dg.evaluate_automation_conditions(definitions, dagster.instance, cursor=cursor))
        return ticks[-1].get_num_requested(dg.AssetKey("published_sitemap"))

    def upstream_lands():
        dagster.instance.report_runless_asset_event(dg.AssetMaterialization(orders.key))

    ticks = []
    sitemap = build_definitions(
        shop.site({"deps": ["orders"]}).ids([1]).file, automation_condition=dg.AutomationCondition.eager()
    )
    definitions = dg.Definitions.merge(dg.Definitions(assets=[orders]), sitemap)
    dagster.site.sync_partitions()
    assert requested() == 0
    upstream_lands()
    assert (requested(), requested()) == (1, 0)
    # The run that was requested has read its rows by now, and a tick sees it still going.
    running = dagster.instance.create_run_for_job(
        definitions.resolve_job_def("generate_sitemap"),
        status=RunStatus.STARTED,
        tags=range_tags(*dagster.site.partitions() * 2),
    )
    upstream_lands()
    during = requested()
    dagster.instance.report_run_canceled(running)
    dagster.materialize()
    assert (during, requested(), requested()) == (0, 1, 0)
