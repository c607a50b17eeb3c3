import time
from uuid import uuid4

import pytest

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.generation.head_start import head_start
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline_tests.support.services import wait_for


@pytest.fixture
def querying(shop, postgres):
    return lambda query: shop.site({"query": query}, databases={"main": postgres}, cultures=["en", "de"]).home


@pytest.mark.parametrize(("saved", "is_used"), [({}, True), ({"cultures": ["de"]}, False)])
def test_an_early_read_is_used_only_under_the_same_settings(querying, saved, is_used):
    home = querying("select 1 id, 'a' slug")
    with head_start(home, [], []) as reads:
        wait_for(lambda: list(home.store.list("snapshots/")))
        assert not home.work.latest("items").read().snapshots
        home.settings.save(saved)
        began = time.time()
        snapshot = Run.begin(home, str(uuid4()), head_start=reads).read("items")["de"]
    assert (snapshot.read_at < began) == is_used


def test_its_failure_is_the_runs(querying):
    home = querying("select 1 / 0 id, 'a' slug")
    with head_start(home, [], []) as reads, pytest.raises(SourceError, match="division by zero"):
        Run.begin(home, str(uuid4()), head_start=reads).read("items")


def test_nothing_is_read_early_while_another_run_is_active(querying):
    home = querying("select 1 id, 'a' slug")
    with home.lock.held("other"), head_start(home, [], []):
        time.sleep(0.5)
    assert not list(home.store.list("snapshots/"))
