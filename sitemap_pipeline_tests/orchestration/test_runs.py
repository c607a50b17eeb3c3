"""However a run is started, it is whole, or it says what it did not do."""

import os
from types import SimpleNamespace

import dagster as dg
import pytest

from sitemap_pipeline.errors import RunActive
from sitemap_pipeline.orchestration import launching
from sitemap_pipeline.orchestration.reference_io import latest_recorded, reference_metadata
from sitemap_pipeline.publication.lock import RunLock
from sitemap_pipeline_tests.support.damage import KINDS, damage, stock
from sitemap_pipeline_tests.support.in_dagster import range_tags
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS

TWO_SOURCES = {"items": ITEMS, "other": ITEMS | {"path": "/o/{slug}"}}
RELEASE = ("validated_sitemap", "published_sitemap")


def test_one_run_publishes_and_each_asset_has_its_references_digest_as_its_version(shop, dagster):
    rows = [("en", "a"), ("en", "b"), ("de", "c"), ("de", None)]
    shop.site(cultures=EN_DE).rows({"culture": culture, "slug": slug} for culture, slug in rows)
    row = dagster.generate()
    assert (row.status, row.trigger) == ("published", "manual")
    assert (row.urls, row.files, row.files_written, row.cultures, row.rejected) == (3, 2, 2, 2, 1)
    assert [dagster.shown("pages/items", culture)["Pages"] for culture in EN_DE] == [2, 1]
    assert dagster.shown("chunks/items")["URLs in all cultures"] == dagster.shown("validated_sitemap")["URLs"] == 3
    snapshot, manifest = shop.manifest.snapshots["items"]["de"], shop.site_store.publications.pointer().current.manifest
    for asset, object_key in (("pages/items", snapshot), ("chunks/items", manifest), ("validated_sitemap", manifest)):
        version = dagster.events(asset, "de")[0].asset_materialization.tags["dagster/data_version"]
        assert object_key.endswith(f"-{version}")
    assert dagster.generate().status == "unchanged"
    assert dagster.instance.get_runs_count() == 2


@pytest.mark.parametrize(
    "kind", ["truncated", "bad XML", "schema", "too many URLs", "scope", "duplicate", "one-way hreflang", "missing"]
)
def test_a_failed_check_blocks_publishing_even_of_the_last_asset_alone(shop, dagster, kind):
    damaged = damage(shop.site_store.store, stock(shop).built() and shop.candidate, kind)
    recorded = dg.AssetMaterialization(["chunks", "items"], metadata=reference_metadata(damaged), partition="en")
    dagster.instance.report_runless_asset_event(recorded)
    row = dagster.materialize(*RELEASE)
    assert KINDS[kind] in [each.check_name for each in dagster.result.get_asset_check_evaluations() if not each.passed]
    assert (row.status, row.stage) == ("failed", "validating") and "sitemap-items-" in row.message
    assert "no set has passed validation" in dagster.materialize("published_sitemap").message
    assert shop.site_store.publications.current() is None


def test_the_guards_are_named_checks_and_an_override_shows(shop, dagster):
    def checks():
        return {check.check_name: check for check in dagster.result.get_asset_check_evaluations()}

    shop.ids(range(400)).generate().rows([*range(100), *[None] * 101])
    dagster.materialize()
    assert [name for name, check in checks().items() if not check.passed] == ["rejected_rows", "drop_guard"]
    assert checks()["drop_guard"].metadata["Largest drop (%)"].value == 75
    assert checks()["rejected_rows"].metadata["Problems"].value == 101
    shop.ids(range(100))
    allowed = {"ops": {"validated_sitemap": {"config": {"allow_drop": True}}}}
    assert dagster.materialize(run_config=allowed).status == "published"
    assert checks()["drop_guard"].passed and "Overridden" in checks()["drop_guard"].description


def test_no_partition_means_all_and_a_reversed_range_is_no_success(shop, dagster):
    shop.site(cultures=["en", "de", "fr"]).ids([1])
    row = dagster.materialize()
    assert (row.urls, row.trigger) == (3, "manual")
    assert dagster.shown("pages/items", "fr")["Pages"] == 1
    assert "dagster/asset_partition_range_end" not in dagster.instance.get_run_by_id(row.run_id).tags
    row = dagster.materialize(tags=range_tags("fr", "en"))
    assert row.status == "failed" and "range of cultures is empty" in row.message


def test_partitions_follow_the_saved_cultures_in_whatever_order_they_came(shop, dagster):
    shop.site(cultures=["en", "de", "fr"]).ids([1])
    for cultures, partitions in ((["fr"], ["fr"]), ("all", ["fr", "en", "de"]), ("de,en", ["en", "de"])):
        dagster.run_job("save_settings", cultures=cultures)
        assert dagster.site.partitions() == partitions
        assert dagster.generate().urls == len(partitions)


def test_a_backfill_with_a_gap_reads_and_marks_only_what_was_chosen(shop, dagster):
    shop.site(sources=TWO_SOURCES, cultures=["en", "de", "fr"]).ids([1]).generate().rows([{"id": 1, "slug": 2}])
    assert dagster.generate(sources=["items"], cultures=["en", "FR"]).trigger == "backfill"
    assert shop.paths() == ["/de/o/1", "/de/p/1", "/en/o/1", "/en/p/2", "/fr/o/1", "/fr/p/2"]
    assert shop.pages()["/de/p/1"]["links"]["fr"] == "https://example.com/fr/p/2"
    for asset in ("pages/items", "chunks/items", "published_sitemap"):
        assert sorted(event.partition_key for event in dagster.events(asset)) == ["en", "fr"]
    assert dagster.events("pages/other") == []


def test_a_backfill_that_dagster_splits_by_source_publishes_all_of_its_reads_once(shop, dagster, monkeypatch):
    shop.site(sources=TWO_SOURCES | {"third": ITEMS | {"path": "/t/{slug}"}}).ids([1]).generate()
    whole = SimpleNamespace(asset_selection=dagster.site.names.chain(["items", "other"]))
    monkeypatch.setattr(dagster.instance, "get_backfill", {"split": whole}.get)
    shop.ids([9]) and dagster.materialize("pages/other", "pages/third")
    tags = {"dagster/backfill": "split"}
    shop.ids([2])
    assert dagster.materialize("pages/items", "chunks/items", tags=tags).message.startswith("A later run")
    assert "A later run of this backfill" in dagster.shown("chunks/items")["Note"]
    shop.ids([3])
    assert dagster.materialize("pages/other", "chunks/other", *RELEASE, tags=tags).status == "published"
    assert shop.paths() == ["/o/3", "/p/2", "/t/1"]


def test_retry_repeats_the_same_backfill(shop, dagster):
    cultures = ["en", "de", "fr"]
    shop.site(sources=TWO_SOURCES, cultures=cultures).ids([1]).generate().rows([{"id": 1, "name": 2}])
    by_command = dagster.generate(sources=["other"], cultures=["en", "fr"], dry_run=True)
    in_ui = dagster.materialize("pages/items", "chunks/items", *RELEASE, tags=range_tags("de", "fr"))
    assert by_command.status == in_ui.status == "failed"
    request = launching.request_to_retry(dagster.site, by_command.run_id[:8], allow_drop=False)
    assert (request.sources, request.cultures, request.dry_run) == (["other"], ["en", "fr"], True)
    shop.rows([{"id": 1, "slug": 2}])
    row = launching.generate(dagster.site, launching.request_to_retry(dagster.site, None, allow_drop=False))
    assert (row.trigger, [path for path in shop.paths() if "2" in path]) == ("retry", ["/de/p/2", "/fr/p/2"])


def test_each_layer_may_be_a_run_and_one_that_does_not_publish_says_so(shop, dagster):
    shop.site(cultures=EN_DE)
    for number, culture in enumerate(EN_DE):
        row = shop.ids([number]) and dagster.materialize("pages/items", partition_key=culture)
        assert "published nothing" in row.message and "Materialize all" in row.message
    shop.ids([9])
    rows = [dagster.materialize(asset) for asset in ("chunks/items", *RELEASE)]
    assert [(row.status, row.urls) for row in rows[::2]] == [("succeeded", 2), ("published", 2)]
    assert shop.paths() == ["/de/p/1", "/p/0"]


def test_a_recorded_read_counts_only_for_the_cultures_that_are_asked_for(shop, dagster):
    shop.site(cultures=EN_DE).ids([1]).generate().ids([2])
    dagster.materialize("pages/items")
    dagster.materialize("chunks/items", *RELEASE, partition_key="de")
    assert shop.paths() == ["/de/p/2", "/p/1"]


def test_another_sources_recorded_read_stays_out_of_a_run(shop, dagster):
    shop.site(sources=TWO_SOURCES).ids([1]).generate().ids([2])
    dagster.materialize("pages/other")
    assert dagster.generate(sources=["items"]).status == "published"
    assert shop.paths() == ["/o/1", "/p/2"]


@pytest.mark.parametrize("assets", [RELEASE[1:], RELEASE, ("chunks/items", *RELEASE)])
def test_after_a_restore_a_later_asset_alone_says_what_to_materialize(shop, dagster, assets):
    shop.ids([1]).generate().ids([1, "private"])
    dagster.generate()
    dagster.run_job("restore_previous", confirm=True)
    row = dagster.materialize(*assets)
    assert row.status == "failed" and "Materialize the pages assets" in row.message
    assert shop.paths() == ["/p/1"]


def test_the_gate_alone_does_not_repeat_a_refused_read_as_current(shop, dagster):
    shop.rows([None] * 3)
    assert "The gate refused" in dagster.generate().message
    shop.ids([1])
    message = dagster.materialize(*RELEASE).message
    assert "was read at" in message and "Materialize all" in message
    assert dagster.result.get_asset_check_evaluations() == []


def test_a_set_is_never_published_under_outdated_settings(shop, dagster):
    shop.site(cultures=EN_DE).ids([1]).save(cultures="en")
    dagster.materialize("pages/items", "chunks/items")
    shop.save(cultures="all")
    assert "settings or the site file changed" in dagster.materialize(*RELEASE).message


def test_a_dry_run_from_the_launchpad_publishes_nothing_and_leaves_no_receipt(shop, dagster):
    shop.ids([1, 2]).generate().ids([2, 3, 4])
    row = dagster.materialize(run_config={"ops": {"validated_sitemap": {"config": {"dry_run": True}}}})
    assert (row.status, dagster.result.success) == ("checked", True) and "add 2 URLs, remove 1" in row.message
    assert dagster.shown("validated_sitemap")["URLs added"] == 2
    assert latest_recorded(dagster.instance, dg.AssetKey("validated_sitemap")).references == []
    assert dagster.materialize("published_sitemap").status == "failed"
    assert shop.paths() == ["/p/1", "/p/2"]


def test_a_run_that_misses_a_culture_enabled_meanwhile_is_not_a_full_one(shop, dagster):
    shop.site(cultures=["en", "de", "fr"]).ids([1]).save(cultures="en,de")
    assert dagster.materialize(tags=range_tags("en", "de")).trigger == "manual"
    shop.save(cultures="all")
    row = dagster.materialize(tags=range_tags("en", "de"))
    assert (row.trigger, row.urls) == ("backfill", 3) and "also read items (fr)" in row.message


def test_a_run_of_outdated_definitions_reads_the_new_source_and_asks_for_a_reload(shop, dagster):
    shop.ids([1]).generate().site(sources=TWO_SOURCES)
    row = dagster.materialize("pages/items", "chunks/items", *RELEASE)
    assert (row.status, shop.paths()) == ("published", ["/o/1", "/p/1"]) and "Reload definitions" in row.message
    assert dagster.shown("pages/other")["Pages"] == 1


def test_a_failed_run_keeps_the_stage_of_the_source_that_failed(shop, dagster):
    shop.site(sources={"first": ITEMS | {"query": "select * from missing"}, "second": ITEMS}).ids([1])
    row = dagster.generate()
    assert (row.status, row.stage) == ("failed", "reading first") and "no such table" in row.message
    (failure,) = dagster.instance.all_logs(row.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    assert "Re-execute cannot repeat it" in failure.dagster_event.step_failure_data.error.message


def test_a_second_run_is_turned_down_with_the_same_reason_however_it_began(shop, dagster):
    RunLock(shop.ids([1]).site_store.store).take("elsewhere")
    with pytest.raises(RunActive, match="elsewhere") as refusal:
        dagster.generate()
    assert dagster.instance.get_runs_count() == 0
    for tags in ({}, {"dagster/backfill": "one"}):
        row = dagster.materialize(tags=tags)
        assert (row.status, row.message) == ("cancelled", str(refusal.value))
        assert dagster.instance.get_run_by_id(row.run_id).status == dg.DagsterRunStatus.CANCELED
    assert shop.site_store.lock.holder() == "elsewhere"


def test_a_failed_mirror_fails_the_run_and_the_publication_stands(shop, dagster):
    (shop.folder / "public").write_text("a file, where the folder should be")
    row = shop.site(publish_to="public").ids([1]) and dagster.generate()
    assert row.status == "published" and "publish_to is not up to date" in row.message
    assert launching.has_failed(dagster.site, row.run_id)
    (shop.folder / "public").unlink()
    dagster.run_job("housekeeping")
    assert dagster.shown("mirrored_sitemap")["URLs"] == 1
    shop.ids([2]) and dagster.generate()
    dagster.run_job("restore_previous", confirm=True)
    assert "/p/1" in "".join(file.read_text() for file in (shop.folder / "public").glob("sitemap-*.xml"))
    dagster.run_job("save_settings", serve_sitemaps=False)
    assert list((shop.folder / "public").glob("sitemap*.xml")) == []


def test_no_secret_reaches_dagster_or_the_store(shop, dagster_on_disk, capfd):
    os.environ["SHOP_URL"] = "postgresql://me:hunter2-password@127.0.0.1:9/shop"
    shop.save(indexnow_key="hunter2-key", indexnow_endpoint="http://127.0.0.1:9/").ids([1])
    assert dagster_on_disk.generate().status == "published"
    dagster_on_disk.run_job("save_settings", hreflang=False)
    shop.site(databases={"main": "${SHOP_URL}"})
    assert "could not be reached" in dagster_on_disk.generate().message
    commands = ((["check"], 1), (["status"], 0), (["settings", "show", "--json"], 0))
    shown = [shop.cli(*words, status=status) for words, status in commands]
    assert "hunter2" not in f"{shown}{capfd.readouterr()}"
    files = [file for file in (shop.folder / ".sitemap").rglob("*") if file.is_file()]
    assert [file.name for file in files if b"hunter2" in file.read_bytes()] == ["settings.json"]
