import pytest
from sitemap_pipeline.orchestration.upkeep import Upkeep

from sitemap_pipeline.orchestration.dagster_home import open_instance


@pytest.fixture
def dagster(shop):
    """Gives the site, as it is now, in its own Dagster home."""
    with open_instance(shop.home.site) as instance:
        yield lambda: Upkeep(shop.home, instance)
