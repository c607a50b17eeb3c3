"""In an instance that others use too, only what is wholly the site's is deleted, cancelled or failed."""

import dagster as dg

from sitemap_pipeline.orchestration.definitions import definitions_of
from sitemap_pipeline.orchestration.history import Status, generation_tags


@dg.asset
def orders(): ...


def project(shop):
    own = dg.Definitions(assets=[orders], jobs=[dg.define_asset_job("everything")], executor=dg.in_process_executor)
    return dg.Definitions.merge(own, definitions_of(shop.home))


def test_housekeeping_keeps_a_run_that_holds_another_asset(shop, dagster):
    instance = dagster().instance
    shop.ids([1]).generate()
    project(shop).resolve_job_def("everything").execute_in_process(instance=instance)
    shop.clock.ahead = 40 * 86_400
    assert dagster().housekeep()["runs_deleted"] == 0
    assert instance.fetch_materializations(orders.key, limit=1).records


def test_a_run_that_is_slow_to_start_is_left_to_start(shop, dagster):
    job = definitions_of(shop.home).resolve_job_def("generate_sitemap")
    dagster().instance.create_run_for_job(job, status=Status.STARTING, tags=generation_tags(dagster().names))
    shop.clock.ahead = 600
    assert dagster().fail_dead_runs() == []


def test_another_job_is_not_cancelled_while_a_generation_is_active(shop, dagster):
    from types import SimpleNamespace

    instance = dagster().instance
    job = definitions_of(shop.home).resolve_job_def("generate_sitemap")
    instance.create_run_for_job(job, status=Status.STARTED, tags=generation_tags(dagster().names))
    theirs = instance.create_run_for_job(project(shop).resolve_job_def("everything"))
    try:
        instance.run_coordinator.submit_run(SimpleNamespace(dagster_run=theirs))
    except Exception as e:
        print(e)
    assert instance.get_run_by_id(theirs.run_id).status != Status.CANCELED
