import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from sitemap_pipeline.publication.lock import RunLock
from sitemap_pipeline_tests.support.services import COMMAND, Missing, free_port, program, running
from sitemap_pipeline_tests.support.shop import ENDLESS


@contextmanager
def stuck_run(shop, query=ENDLESS, **top):
    shop.ids([1]).generate().site({"query": query}, **top)
    with running([*COMMAND, "generate"], cwd=shop.folder, stderr=subprocess.PIPE, text=True) as process:
        assert any("reading items" in line for line in process.stderr)
        yield process, RunLock(shop.site_store.store).holder()
    shop.site().ids([2])


def test_a_days_work(shop):
    assert "https://example.com/p/1" in shop.ids([1]).cli("check").stdout
    assert shop.cli("status", "--json").json["current"] is None
    assert "1 URL in 1 file" in shop.cli("generate").stdout
    assert "two publications are needed" in shop.cli("restore", status=1).stderr
    failed = shop.rows([{"name": "\x1b[2J"}]).cli("generate", "--json", status=1).json
    assert failed["status"] == "failed" and "uses {slug}" in failed["message"]
    tried = shop.ids([2]).cli("generate", "--dry-run", "--json").json
    assert (tried["status"], tried["changes"]) == ("checked", {"added": 1, "removed": 1, "changed": 0})
    assert shop.cli("retry", failed["run_id"][:8], "--json").json["status"] == "published"
    assert (
        shop.cli("diff").stdout
        == "+ https://example.com/p/2\n- https://example.com/p/1\n1 added, 1 removed, 0 changed.\n"
    )
    assert "row 2" in shop.cli("explain", "/p/2").stdout
    shop.cli("export", "out")
    assert shop.cli("audit", "out/sitemap.xml").stdout == "1 URL in 2 files: 0 errors, 0 warnings.\n"
    assert "Nothing was restored" in shop.cli("restore", status=2, input="").stderr and shop.paths() == ["/p/2"]
    shop.cli("restore", "--to", 1, input="y\n")
    status = shop.cli("status", "--json").json
    assert (shop.paths(), status["current"]["restored"], status["sources"][0]["rows_read"]) == (["/p/1"], True, 1)
    assert [(run["trigger"], run["status"], run["stage"]) for run in shop.cli("history", "--json").json] == [
        ("restore", "restored", "done"),
        ("retry", "published", "done"),
        ("manual", "checked", "done"),
        ("manual", "failed", "reading items"),
        ("manual", "published", "done"),
    ]
    assert shop.cli("history", "--clear", "--json").json == []


def test_a_dry_run_lists_urls_and_one_that_is_refused_still_counts_them(shop):
    shop.ids(range(200)).generate().ids(range(1, 200))
    assert "- https://example.com/p/0\n0 added, 1 removed" in shop.cli("generate", "--dry-run").stdout
    refused = shop.ids([1]).cli("generate", "--dry-run", "--json", status=1).json
    assert (refused["status"], refused["changes"]["removed"], len(shop.paths())) == ("failed", 199, 200)


def test_settings_from_the_command_line(shop):
    shop.site(cultures=["en", "de", "fr"]).cli("settings", "set", "cultures=de,fr", "hreflang=no")
    assert "from 1 to 50,000" in shop.cli("settings", "set", "hreflang=yes", "urls_per_file=0", status=2).stderr
    shown = shop.cli("settings", "reset", "cultures", "--json").json
    assert (shown["cultures"], shown["hreflang"], shown["saved"]) == ("interface", False, ["hreflang"])


@pytest.mark.parametrize("words", [["--help"], ["settings", "show"]])
def test_quick_commands_load_neither_dagster_nor_polars(shop, words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *words],
        cwd=shop.folder,
        capture_output=True,
        text=True,
        check=True,
    )
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in modules and not {"dagster", "polars"} & modules


def test_bad_configuration_exits_2_with_one_json_value(shop):
    shop.file.write_text("sources:\n  a: {pages: [/], \x1bc: 1}\n".replace("\x1bc", '"\\ec"'))
    done = shop.cli("generate", "--json", status=2)
    assert "sitemap.yaml:2: unknown key" in done.json["message"] and "\x1b" not in done.stderr


def test_an_unreachable_store_is_named(shop):
    assert "The store s3://bucket/ could not be read" in shop.site(store="s3://bucket").cli("generate", status=1).stderr


def test_unreachable_dagster_storage_is_named_without_its_password(shop):
    os.environ["DAGSTER_POSTGRES_URL"] = f"postgres://me:hunter2@127.0.0.1:{free_port()}/dagster"
    message = shop.cli("generate", status=1).stderr
    assert "DAGSTER_POSTGRES_URL" in message and "hunter2" not in message


@pytest.mark.parametrize("how", ["cancel", signal.SIGINT, signal.SIGTERM])
def test_a_run_stops_inside_a_long_query(shop, how):
    with stuck_run(shop) as (process, run_id):
        if how == "cancel":
            assert run_id in shop.cli("generate", status=3).stderr
            assert shop.cli("cancel", "--json").json["cancelled"] == [run_id]
        else:
            process.send_signal(how)
        assert process.wait(30) == 1 and "Traceback" not in process.stderr.read()
    assert (shop.cli("history", "--json").json[0]["status"], shop.paths()) == ("cancelled", ["/p/1"])


def test_so_does_one_inside_a_postgresql_query(shop, postgres):
    with stuck_run(shop, "select 1 id, pg_sleep(600)::text slug", databases={"main": postgres}) as (process, run_id):
        assert shop.cli("cancel", "--json").json["cancelled"] == [run_id]
        assert process.wait(30) == 1 and "Traceback" not in process.stderr.read()


def test_after_sigkill_the_next_run_needs_no_manual_step(shop):
    with stuck_run(shop) as (process, _):
        process.kill()
    assert shop.cli("generate", "--json").json["status"] == "published"
    assert [run["status"] for run in shop.cli("history", "--json").json] == ["published", "failed"]


def test_a_full_disk_leaves_the_old_set(shop):
    """The store is copied onto a small file system that only these commands see."""
    shop.site(store="small").ids([1]).generate().rows(f"{n * 7919 % 10007:x}-{n}" * 9 for n in range(20_000))
    mount = "cp -r small kept && mount -t tmpfs -o size=200k none small && cp -r kept/. small"
    private = [program("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, "mount -t tmpfs none ."], cwd=shop.folder).returncode:
        raise Missing("this system allows no private mounts")
    script = f'{mount} && ! "$@" generate && "$@" export out && mount -o remount,size=50m small && "$@" generate'
    done = subprocess.run([*private, script, "sh", *COMMAND], cwd=shop.folder, capture_output=True, text=True)
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr
    assert "with 1 URL" in done.stdout and "Published: 20,000 URLs" in done.stdout


def test_a_port_that_is_in_use_is_refused(shop):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        assert "Choose another port" in shop.cli("serve", "--port", taken.getsockname()[1], status=2, timeout=60).stderr
