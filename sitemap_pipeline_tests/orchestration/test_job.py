import os
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.scheduler.instigation import InstigatorType

from sitemap_pipeline import build_definitions
from sitemap_pipeline.errors import RunActive, SitemapError
from sitemap_pipeline.orchestration import launching
from sitemap_pipeline.orchestration.automation import range_tags
from sitemap_pipeline.orchestration.definitions import definitions_of
from sitemap_pipeline.publication.lock import RunLock
from sitemap_pipeline_tests.support.damage import KINDS, damage, stock
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS, Shop


def execute(upkeep, *assets, **options):
    upkeep.sync_partitions()
    job = definitions_of(upkeep.home).resolve_job_def("generate_sitemap")
    selection = [dg.AssetKey.from_user_string(key) for key in assets] or None
    result = job.execute_in_process(
        instance=upkeep.instance, asset_selection=selection, raise_on_error=False, **options
    )
    return result, upkeep.history.row(result.run_id)


def figures(instance, key, partition=None):
    found = dg.AssetRecordsFilter(dg.AssetKey.from_user_string(key), asset_partitions=partition and [partition])
    metadata = instance.fetch_materializations(found, limit=1).records[0].asset_materialization.metadata
    return {name: each.value for name, each in metadata.items()}


def test_one_run_publishes_and_every_asset_and_partition_shows_its_figures(shop, dagster):
    rows = [
        {"culture": culture, "slug": slug} for culture, slug in (("en", "a"), ("en", "b"), ("de", "c"), ("de", None))
    ]
    shop.site(cultures=EN_DE).rows(rows)
    row, instance = launching.generate(dagster()), dagster().instance
    assert [row[n] for n in ("status", "urls", "files", "files_written", "cultures", "rejected", "trigger")] == [
        "published",
        3,
        2,
        2,
        2,
        1,
        "manual",
    ]
    assert [figures(instance, "pages/items", culture)["Pages"] for culture in EN_DE] == [2, 1]
    assert figures(instance, "chunks/items")["URLs"] == figures(instance, "validated_sitemap")["URLs"] == 3
    published = figures(instance, "published_sitemap")
    assert (published["URLs added"], published["Index"]) == (3, "https://example.com/sitemap.xml")
    assert not any(word in str(published) for word in ("chunks/", "manifests/", shop.manifest.chunks[0].digest))
    assert launching.generate(dagster())["status"] == "unchanged"
    assert instance.get_runs_count() == 2


@pytest.mark.parametrize(
    "kind", ["truncated", "bad XML", "schema", "too many URLs", "scope", "duplicate", "one-way hreflang", "missing"]
)
def test_a_failed_check_blocks_publishing_even_of_the_last_asset_alone(shop, dagster, kind):
    stock(shop).validated()
    damage(shop.home, kind)
    result, row = execute(dagster(), "validated_sitemap", "published_sitemap")
    assert KINDS[kind] in [check.check_name for check in result.get_asset_check_evaluations() if not check.passed]
    assert (row["status"], row["stage"]) == ("failed", "validating") and "sitemap-items-" in row["message"]
    assert "not passed validation" in execute(dagster(), "published_sitemap")[1]["message"]
    assert shop.home.publications.current() is None


def test_the_guards_are_named_checks_with_their_figures(shop, dagster):
    shop.ids(range(400)).generate().rows([*range(100), *[None] * 101])
    checks = {check.check_name: check for check in execute(dagster())[0].get_asset_check_evaluations()}
    assert [name for name, check in checks.items() if not check.passed] == ["rejected_rows", "drop_guard"]
    assert checks["drop_guard"].metadata["Largest drop (%)"].value == 75
    assert checks["rejected_rows"].metadata["Problems"].value == 101
    shop.ids(range(100))
    assert launching.generate(dagster(), allow_drop=True)["status"] == "published"


def test_no_partition_means_all_and_a_reversed_range_is_no_success(shop, dagster):
    shop.site(cultures=["en", "de", "fr"]).ids([1])
    assert execute(dagster())[1]["urls"] == 3
    assert figures(dagster().instance, "pages/items", "fr")["Pages"] == 1
    assert "range of cultures is empty" in execute(dagster(), tags=range_tags("fr", "en"))[1]["message"]


def test_partitions_follow_the_saved_cultures_in_whatever_order_they_came(shop, dagster):
    shop.site(cultures=["en", "de", "fr"]).ids([1])
    for cultures, partitions in ((["fr"], ["fr"]), ("all", ["fr", "en", "de"]), ("de,en", ["en", "de"])):
        launching.run_job(dagster(), "save_settings", {"cultures": cultures})
        assert dagster().instance.get_dynamic_partitions("sitemap_cultures") == partitions
        assert launching.generate(dagster())["urls"] == len(partitions)


def test_a_backfill_with_gaps_reads_only_what_was_chosen(shop, dagster):
    shop.site(sources={"items": ITEMS, "other": ITEMS | {"path": "/o/{slug}"}}, cultures=["en", "de", "fr"]).ids(
        [1]
    ).generate()
    shop.rows([{"id": 1, "slug": 2}])
    assert launching.generate(dagster(), sources=["items"], cultures=["en", "FR"])["trigger"] == "backfill"
    assert shop.paths() == ["/de/o/1", "/de/p/1", "/en/o/1", "/en/p/2", "/fr/o/1", "/fr/p/2"]
    assert shop.pages()["/de/p/1"]["links"]["fr"] == "https://example.com/fr/p/2"


def test_the_layers_of_an_asset_backfill_may_each_be_a_run(shop, dagster):
    shop.site(cultures=EN_DE).ids([1])
    for culture in EN_DE:
        execute(dagster(), "pages/items", partition_key=culture)
    rows = [execute(dagster(), key)[1] for key in ("chunks/items", "validated_sitemap", "published_sitemap")]
    assert (rows[-1]["status"], rows[-1]["urls"]) == ("published", 2)


def test_a_reexecution_never_publishes_under_outdated_settings(shop, dagster):
    shop.site(cultures=EN_DE).ids([1]).save(cultures="en")
    _, first = execute(dagster(), "pages/items", "chunks/items", tags=range_tags("en", "en"))
    shop.save(cultures="all")
    assert (
        "settings or the site file changed"
        in execute(dagster(), "validated_sitemap", "published_sitemap")[1]["message"]
    )
    inherited = dagster().instance.get_run_by_id(first["run_id"]).tags
    assert execute(dagster(), tags=dict(inherited))[1]["urls"] == 2


def test_save_settings_changes_only_what_it_is_given_and_shows_the_values(shop, dagster):
    shop.save(batch_size=200)
    launching.run_job(dagster(), "save_settings", {"hreflang": False, "indexnow_key": "generate"})
    with pytest.raises(SitemapError, match="from 15 to 10,080"):
        launching.run_job(dagster(), "save_settings", {"hreflang": True, "interval_minutes": 1})
    shown = figures(dagster().instance, "sitemap_settings")
    assert [shown[name] for name in ("batch_size", "hreflang", "indexnow_key", "urls_per_file")] == [
        "200 (saved)",
        "false (saved)",
        "*** (saved)",
        "50000",
    ]
    launching.run_job(dagster(), "save_settings", {"reset": ["batch_size"], "indexnow_key": "remove"})
    assert shop.home.settings.read()[1].values == {"hreflang": False, "indexnow_key": None}


def test_restore_does_nothing_without_its_confirmation(shop, dagster):
    shop.ids([1]).generate().ids([2]).generate()
    with pytest.raises(dg.DagsterInvalidConfigError):
        launching.run_job(dagster(), "restore_previous")
    with pytest.raises(SitemapError, match="confirm"):
        launching.run_job(dagster(), "restore_previous", {"confirm": False})
    assert shop.paths() == ["/p/2"]
    launching.run_job(dagster(), "restore_previous", {"confirm": True})
    assert (shop.paths(), figures(dagster().instance, "published_sitemap")["Outcome"]) == (["/p/1"], "restored")


def test_a_run_in_another_dagster_on_the_same_store_is_named(shop, dagster):
    RunLock(shop.ids([1]).home.store).take("elsewhere")
    with pytest.raises(RunActive, match="elsewhere"):
        launching.generate(dagster())
    assert dagster().instance.get_runs_count() == 0
    assert "elsewhere" in execute(dagster())[1]["message"]


def test_no_secret_reaches_dagster_or_the_store(shop, dagster, capfd):
    os.environ["SHOP_URL"] = "postgresql://me:hunter2-password@127.0.0.1:9/shop"
    shop.save(indexnow_key="hunter2-key", indexnow_endpoint="http://127.0.0.1:9/").ids([1])
    assert launching.generate(dagster())["status"] == "published"
    launching.run_job(dagster(), "save_settings", {"hreflang": False})
    shop.site(databases={"main": "${SHOP_URL}"})
    assert "could not be reached" in launching.generate(dagster())["message"]
    shown = [
        shop.cli(*words, status=status)
        for words, status in ((["check"], 1), (["status"], 0), (["settings", "show", "--json"], 0))
    ]
    assert "hunter2" not in f"{shown}{capfd.readouterr()}"
    holding = [
        file.name
        for file in (shop.folder / ".sitemap").rglob("*")
        if file.is_file() and b"hunter2" in file.read_bytes()
    ]
    assert holding == ["settings.json"]


def test_a_description_stays_text_and_the_freshness_policy_follows_the_interval(shop):
    assets = build_definitions(
        shop.site({"description": "![x](http://a) <b>"}).save(interval_minutes=60).file
    ).resolve_all_asset_specs()
    specs = {spec.key.to_user_string(): spec for spec in assets}
    assert specs["pages/items"].description == r"\!\[x\]\(http\://a\) \<b\>"
    assert specs["published_sitemap"].freshness_policy.fail_window.to_timedelta().total_seconds() == 7200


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
    with dg.instance_for_test() as instance:
        assert merged.resolve_job_def("everything").execute_in_process(instance=instance).success
        assert (shops[0].home.publications.current(), shops[1].paths()) == (None, ["/p/1"])
        assert merged.resolve_job_def("a_shop_generate_sitemap").execute_in_process(instance=instance).success
    assert shops[0].paths() == ["/p/0"]


def test_the_home_gets_the_top_level_configuration(shop, dagster):
    top = Path(__file__).parents[2]
    for name in ("dagster.yaml", "workspace.yaml"):
        assert (shop.folder / ".sitemap" / name).read_text() == (top / name).read_text()
    assert set(dagster().instance.get_tick_retention_settings(InstigatorType.SCHEDULE).values()) >= {2}
