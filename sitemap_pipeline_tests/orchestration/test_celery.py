"""Two real workers with folders of their own, on Redis, PostgreSQL and MinIO."""

import os
import signal
import subprocess
from contextlib import ExitStack

import psutil

from sitemap_pipeline.orchestration.dagster_home import open_instance
from sitemap_pipeline_tests.support import services
from sitemap_pipeline_tests.support.shop import Shop

LANGUAGES = ["en", "de", "fr", "es"]


def pages(rows):
    return {"query": f"select n id, repeat(md5(n::text), 8) slug from generate_series(1, {rows}) n"}


def test_two_workers_share_one_source_and_a_killed_one_leaves_the_old_set(tmp_path, postgres, bucket):
    def site(name, rows, **top):
        return Shop(tmp_path / name).site(pages(rows), cultures=LANGUAGES, databases={"main": postgres}, **top)

    local = site("local", 60_000).generate().stored()
    shop = site("site", 60_000, store=f"s3://{bucket}")
    with ExitStack() as stack:
        os.environ.update(DAGSTER_POSTGRES_URL=postgres, SITEMAP_CELERY_BROKER=stack.enter_context(services.redis()))
        workers = []
        for name in ("first", "second"):
            (folder := tmp_path / name).mkdir()
            own = {"cwd": folder, "env": os.environ | {"DAGSTER_HOME": str(folder), "TMPDIR": str(folder)}}
            words = [*services.COMMAND, "worker", "--site", shop.file]
            workers.append(stack.enter_context(services.running(words, stop=signal.SIGKILL, **own)))
        instance = stack.enter_context(open_instance(shop.site_store.site))

        def shares(run_id):
            events = (entry.dagster_event for entry in instance.all_logs(run_id) if entry.dagster_event)
            return [event for event in events if "write_and_check_files" in (event.step_key or "")]

        def busy_worker(run_id):
            started = {event.pid for event in shares(run_id) if event.is_step_start}
            for worker in workers:
                if started & {child.pid for child in psutil.Process(worker.pid).children()}:
                    return worker
            return None

        result = shop.cli("generate", "--json", timeout=300).json
        assert shop.stored() == local
        notes = [event.engine_event_data.metadata for event in shares(result["run_id"]) if event.is_engine_event]
        assert len({note["Celery worker"].value for note in notes if "Celery worker" in note}) == 2

        site("site", 60_000, store=f"s3://{bucket}", settings={"canonical_origin": "https://example.org"})
        words = [*services.COMMAND, "generate"]
        command = stack.enter_context(services.running(words, cwd=shop.folder, stdout=subprocess.DEVNULL))
        run_id = services.wait_for(lambda: [each for each in instance.get_run_ids() if each != result["run_id"]])[0]
        services.kill_tree(services.wait_for(lambda: busy_worker(run_id), 120))
        assert command.wait(180) == 1
        assert shop.stored() == local
