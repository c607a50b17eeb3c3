"""Opening Dagster's state: it works, or the message names the cause and holds no secret."""

import os
import subprocess

import dagster as dg
import pytest

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.dagster_home import open_instance
from sitemap_pipeline_tests.support.in_dagster import ShopInDagster
from sitemap_pipeline_tests.support.services import COMMAND, ROOT, Missing, free_port, program
from sitemap_pipeline_tests.support.shop import Shop

FIRST_RELEASE = """
storage:
  custom: {module: sitemap_pipeline.orchestration.storage, class: StorageFromEnvironment}
run_coordinator:
  module: sitemap_pipeline.orchestration.coordinator
  class: OneGenerationCoordinator
  config: {dequeue_interval_seconds: 1}
concurrency:
  pools: {granularity: run, default_limit: 1}
"""


@pytest.mark.parametrize("password", ["hun@ter2", "hun@x:ter2", "hun:ter2", "hun/ter2", "hun#?ter2", "hun@[ter2"])
def test_a_password_that_is_not_encoded_is_never_shown(shop, password):
    os.environ["DAGSTER_POSTGRES_URL"] = f"postgresql://me:{password}@127.0.0.1:{free_port()}/dagster"
    with pytest.raises(SitemapError, match="DAGSTER_POSTGRES_URL") as caught:
        open_instance(shop.site_store.site)
    assert "hun" not in str(caught.value) and "ter2" not in str(caught.value)


@pytest.mark.parametrize("url", ["me:hunter2", "mysql://me:hunter2@127.0.0.1/x", "postgresql://me:hunter2/dagster"])
def test_an_address_that_is_not_postgresqls_is_named(shop, url):
    os.environ["DAGSTER_POSTGRES_URL"] = url
    with pytest.raises(SitemapError, match="DAGSTER_POSTGRES_URL is not") as caught:
        open_instance(shop.site_store.site)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("folder", ["my%20site", "which?", "a%2Fb"])
def test_a_folder_that_sqlite_urls_cannot_name_is_explained(tmp_path, folder):
    site = Shop(tmp_path / folder).site(sources={"static": {"pages": ["/"]}}, databases={}).site_store.site
    with pytest.raises(SitemapError, match="Set DAGSTER_HOME to a folder without"):
        open_instance(site)
    assert [each.name for each in tmp_path.iterdir()] == [folder]
    os.environ["DAGSTER_HOME"] = str(tmp_path / "100% plain #1")
    with open_instance(site) as instance:
        assert instance.get_run_records() == []


def test_a_home_that_became_read_only_is_named(shop):
    open_instance(shop.ids([1]).site_store.site).dispose()
    private = [program("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    read_only = "mount --bind -o ro .sitemap .sitemap"
    if subprocess.run([*private, read_only], cwd=shop.folder).returncode:
        raise Missing("this system allows no private mounts")
    words = [*private, f'{read_only} && "$@" generate', "sh", *COMMAND]
    done = subprocess.run(words, cwd=shop.folder, capture_output=True, text=True)
    assert "cannot be written: Read-only file system" in done.stderr and "Traceback" not in done.stderr


def test_a_new_home_gets_the_top_level_configuration(shop, dagster_on_disk):
    for name in ("dagster.yaml", "workspace.yaml"):
        assert (shop.folder / ".sitemap" / name).read_text() == (ROOT / name).read_text()
    assert dagster_on_disk.instance.get_settings("retention")["schedule"]["purge_after_days"]["skipped"] == 2
    assert isinstance(dagster_on_disk.instance.run_coordinator, dg.QueuedRunCoordinator)


def test_a_home_of_the_first_release_keeps_its_history_whoever_opens_it(shop):
    """Its dagster.yaml names two classes of ours, and each of its runs has a tag for each count."""
    folder = shop.folder / ".sitemap"
    folder.mkdir()
    counts = {"sitemap/urls": "7", "sitemap/files": "2", "sitemap/status": "published", "sitemap/stage": "done"}
    with dg.DagsterInstance.local_temp(str(folder)) as instance:
        old = ShopInDagster(shop, instance).unfinished_run(dg.DagsterRunStatus.SUCCESS, **counts)
    (folder / "dagster.yaml").write_text(FIRST_RELEASE)
    os.environ["DAGSTER_HOME"] = str(folder)
    for instance in (dg.DagsterInstance.get(), open_instance(shop.ids([1]).site_store.site)):
        with instance:
            dagster = ShopInDagster(shop, instance)
            assert isinstance(instance.run_coordinator, dg.QueuedRunCoordinator)
            assert dagster.generate().urls == 1
            oldest = dagster.site.history.rows()[-1]
            assert (oldest.run_id, oldest.status, oldest.urls, oldest.files) == (old, "published", 7, 2)
