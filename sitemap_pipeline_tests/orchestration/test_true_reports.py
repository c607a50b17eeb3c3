"""What the history, the lock and `cancel` say of a run stays true in the rarer cases too."""

from uuid import uuid4

import dagster as dg
import pytest

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.cancelling import cancel_generations
from sitemap_pipeline.orchestration.component import SitemapScaffolder
from sitemap_pipeline.orchestration.history import STATUS_TAG, TRIGGER_TAG, RunStatus, generation_tags
from sitemap_pipeline.orchestration.run_reporter import RunReporter


def add_finished_run(dagster, trigger, outcome, status=RunStatus.SUCCESS):
    tags = generation_tags(dagster.site.names) | {TRIGGER_TAG: trigger, STATUS_TAG: outcome}
    dagster.instance.add_run(dg.DagsterRun("generate_sitemap", run_id=str(uuid4()), tags=tags, status=status))


def test_many_refreshes_that_found_nothing_push_no_run_out_of_the_history_table(dagster):
    add_finished_run(dagster, "scheduled", "unchanged")
    add_finished_run(dagster, "refresh", "", RunStatus.FAILURE)
    add_finished_run(dagster, "refresh", "published")
    for _ in range(210):
        add_finished_run(dagster, "refresh", "unchanged")
    dagster.watch()
    assert [(row["trigger"], row["status"]) for row in dagster.history_table()] == [
        ("refresh", "published"),
        ("refresh", "failed"),
        ("scheduled", "unchanged"),
    ]


@pytest.mark.parametrize(("outcome", "truth"), [("published", "has published already"), ("", "will publish nothing")])
def test_cancel_says_whether_a_run_that_is_slow_to_stop_has_published(shop, dagster, monkeypatch, outcome, truth):
    monkeypatch.setattr("sitemap_pipeline.orchestration.cancelling.CANCEL_SECONDS", 0)
    dagster.unfinished_run(**{STATUS_TAG: outcome})
    with pytest.raises(SitemapError, match=truth):
        cancel_generations(dagster.site)


def test_long_warnings_do_not_hide_a_failure_that_follows_the_publication(dagster):
    run_id = dagster.unfinished_run()
    reporter = RunReporter(dagster.instance, dagster.instance.get_run_by_id(run_id), None)
    reporter.warn("A long warning. " * 200)
    reporter.succeed("published")
    reporter.fail("mirroring", "The bucket is down.")
    row = dagster.site.history.row(run_id)
    assert row.status == "published" and row.message.startswith("The bucket is down. A long warning.")


def test_a_commands_run_that_run_monitoring_failed_keeps_the_lock_while_it_goes_on(shop, dagster):
    run_id = dagster.unfinished_run()
    with shop.site_store.lock.held(run_id):
        dagster.instance.report_run_failed(dagster.instance.get_run_by_id(run_id))
        assert dagster.site.active_run() == run_id
        with pytest.raises(SitemapError, match="Ctrl-C"):
            cancel_generations(dagster.site)
    assert dagster.site.active_run() is None


def test_the_scaffold_keeps_the_last_line_of_a_gitignore(tmp_path):
    (tmp_path / ".gitignore").write_text(".env")
    request = dg.ScaffoldRequest("sitemap_pipeline.SitemapComponent", tmp_path, "yaml", tmp_path, None)
    SitemapScaffolder().scaffold(request)
    assert (tmp_path / ".gitignore").read_text().split() == [".env", ".sitemap/"]
