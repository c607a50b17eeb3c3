import dagster as dg
import pytest

from sitemap_pipeline.orchestration.dagster_home import open_instance
from sitemap_pipeline_tests.support.in_dagster import ShopInDagster


@pytest.fixture
def dagster(shop):
    """The shop with a Dagster instance in memory, on which a run takes a third of the time."""
    with dg.DagsterInstance.ephemeral() as instance:
        yield ShopInDagster(shop, instance)


@pytest.fixture
def dagster_on_disk(shop):
    """The shop in a Dagster home of its own, as the commands prepare it."""
    with open_instance(shop.site_store.site) as instance:
        yield ShopInDagster(shop, instance)
