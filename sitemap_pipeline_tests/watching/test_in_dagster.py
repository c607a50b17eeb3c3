import dagster as dg
import pytest

from sitemap_pipeline.orchestration.dagster_home import open_instance
from sitemap_pipeline.orchestration.definitions import site_definitions
from sitemap_pipeline.orchestration.launching import GenerationRequest, generate
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline_tests.support.website import DEAD, GOOD

PATHS = [f"/p/{number}" for number in range(10)]


@pytest.fixture
def instance(shop):
    with open_instance(shop.site_store.site) as instance:
        yield instance


def run(shop, instance, **request):
    return generate(SiteInstance(shop.site_store, instance), GenerationRequest(**request))


def materialize(shop, instance, *assets, **options):
    job = site_definitions(shop.site_store).resolve_job_def("generate_sitemap")
    selection = list(map(dg.AssetKey, assets))
    return job.execute_in_process(instance=instance, asset_selection=selection, raise_on_error=False, **options)


def health_records(instance):
    return instance.fetch_materializations(dg.AssetKey("page_health"), limit=10).records


def test_a_wrong_template_is_not_published_however_the_steps_are_started(shop, web, instance):
    web.has(PATHS)
    shop.ids(range(10)).generate().site({"path": "/product/{slug}"}, page_checks=web.checks())
    for request in ({"dry_run": True}, {"allow_drop": True}):
        row = run(shop, instance, **request)
        assert (row.status, row.stage) == ("failed", "validating")
        assert "pages_answer refused the set" in row.message
    events = instance.get_records_for_run(row.run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION).records
    results = [record.event_log_entry.dagster_event.event_specific_data for record in events]
    assert [result.check_name for result in results if not result.passed] == ["pages_answer"]
    assert not materialize(shop, instance, "published_sitemap").success
    web.otherwise = GOOD
    assert not materialize(shop, instance, "validated_sitemap", "published_sitemap").success
    assert shop.paths() == PATHS


def test_leaving_the_check_out_of_a_run_does_not_let_a_set_past_it(shop, web):
    shop.ids(range(10)).site(page_checks=web.checks())
    definitions = site_definitions(shop.site_store)
    check = dg.AssetCheckKey(dg.AssetKey("validated_sitemap"), "pages_answer")
    whole = dg.AssetSelection.assets("published_sitemap").upstream()

    def job_of(selection):
        jobs = dg.Definitions(jobs=[dg.define_asset_job("own", selection)])
        return dg.Definitions.merge(definitions, jobs).resolve_job_def("own")

    assert check in job_of(whole).asset_layer.asset_graph.asset_check_keys
    with pytest.raises((dg.DagsterInvalidSubsetError, dg.DagsterInvalidDefinitionError)):
        job_of(whole - dg.AssetSelection.checks(check))


def test_page_health_follows_a_publication_with_a_number_and_a_table(shop, web, instance):
    web.has(PATHS).has(["/p/7"], DEAD)
    row = run(shop.ids(range(10)).site(page_checks=web.checks()), instance)
    assert row.status == "published"
    assert "1 of 10 published pages failed, such as https://example.com/p/7 (row 7): it answers 404" in row.message
    (record,) = health_records(instance)
    metadata = record.asset_materialization.metadata
    assert metadata["Good pages in items (%)"] == dg.MetadataValue.float(90.0)
    assert [(each.data["key"], each.data["problem"]) for each in metadata["Bad pages"].records] == [
        ("7", "it answers 404")
    ]
    assert shop.paths() == PATHS

    web.take_paths()
    assert run(shop, instance, changes_only=True).status == "unchanged"
    assert (web.take_paths(), len(health_records(instance))) == ([], 1)
    shop.clock.ahead = 3601
    run(shop, instance, changes_only=True)
    assert (len(web.take_paths()), len(health_records(instance))) == (10, 2)


def test_without_page_checks_no_page_is_requested(shop, web, instance):
    shop.ids(range(10)).site(settings={"canonical_origin": f"http://{web.address}"})
    assert run(shop, instance).status == "published"
    assert web.requests == []
    graph = site_definitions(shop.site_store).resolve_asset_graph()
    assert dg.AssetKey("page_health") not in graph.get_all_asset_keys()
    assert "pages_answer" not in {check.name for check in graph.asset_check_keys}
