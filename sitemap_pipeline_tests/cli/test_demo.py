import os
import signal
import sqlite3
from contextlib import closing

import pytest
from usp.tree import sitemap_tree_for_homepage

from sitemap_pipeline_tests.support.crawler import crawl, on_port
from sitemap_pipeline_tests.support.dagster_ui import BIN, Ui
from sitemap_pipeline_tests.support.services import (
    COMMAND,
    ROOT,
    free_port,
    is_listening,
    public_app,
    running,
    wait_for,
)
from sitemap_pipeline_tests.support.shop import Shop


@pytest.mark.parametrize("kind", ["folder", "minio"])
def test_the_demo_is_served_whole(shop, request, kind):
    if kind == "minio":
        os.environ["SITEMAP_STORE"] = f"s3://{request.getfixturevalue('bucket')}/demo"
    assert "exists already" in shop.cli("init", "--demo", status=2).stderr
    shop.cli("init", "demo", "--demo")
    shop.folder /= "demo"
    result = shop.cli("generate", "--json").json
    with public_app(shop.folder) as port:
        urls = crawl(on_port(port))
        report = shop.cli("audit", "https://example.com", "--connect-to", f"127.0.0.1:{port}", "--json").json
    assert 45_000 < len(urls) == result["urls"] == report["urls"] < 55_000 and report["findings"] == []
    with closing(sqlite3.connect(shop.folder / "catalogue.db")) as database:
        private = {str(number) for (number,) in database.execute("select id from products where not is_public")}
    assert private and not private & {url.rpartition("-")[2] for url in urls if "/products/" in url}


def test_another_sitemap_parser_finds_the_same_urls(shop):
    shop.cli("init", "demo", "--demo")
    shop.folder /= "demo"
    with public_app(shop.folder) as port:
        origin = f"http://127.0.0.1:{port}"
        shop.cli("settings", "set", f"canonical_origin={origin}")
        assert "is localhost" in shop.cli("generate").stderr
        assert {page.url for page in sitemap_tree_for_homepage(origin).all_pages()} == crawl(on_port(port), origin)


def test_the_starter_site_file_publishes(shop):
    shop.cli("init", "new")
    assert shop.cli("generate", "--site", "new/sitemap.yaml", "--json").json["urls"] == 2


def test_dev_runs_several_sites_keeps_its_history_and_stops_whole(shop):
    other = Shop(shop.folder / "blog").site(name="blog", settings={"canonical_origin": "https://blog.example"})
    run_id = shop.ids([1]).cli("generate", "--json").json["run_id"]
    port, ui_port = free_port(), free_port()
    words = [*COMMAND, "dev", "--site", shop.file, "--site", other.ids([2]).file, "--port", port, "--ui-port", ui_port]
    # As `&` does in a script.
    with running(words, port=ui_port, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)) as dev:
        ui = Ui(ui_port)
        wait_for(lambda: {"pages/items", "blog/pages/items"} <= ui.assets())
        assert ui.run(run_id)["status"] == ui.wait(ui.launch("blog_generate_sitemap")) == "SUCCESS"
        assert crawl(on_port(port), "https://blog.example") == {"https://blog.example/p/2"}
        dev.terminate()
        assert dev.wait(60) == 0
        assert not is_listening(port) and not is_listening(ui_port)


def test_plain_dagster_dev_works_in_the_checkout(shop):
    port, environment = free_port(), os.environ | {"SITEMAP_SITE": str(shop.ids([1]).file)}
    with running([BIN / "dagster", "dev", "-h", "127.0.0.1", "-p", port], port=port, cwd=ROOT, env=environment):
        wait_for(Ui(port).assets)
        assert Ui(port).wait(Ui(port).launch("generate_sitemap")) == "SUCCESS"
    assert shop.paths() == ["/p/1"]
