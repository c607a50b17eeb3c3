"""Metrics, the access log and the alert rules."""

import asyncio
import errno
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from dotenv import dotenv_values
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.parser import text_string_to_metric_families

from sitemap_pipeline.cli import starting
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.serving import store_metrics
from sitemap_pipeline.serving.access_log import AccessLog
from sitemap_pipeline.serving.app import App
from sitemap_pipeline.serving.crawlers import FAMILIES, crawler_of
from sitemap_pipeline.serving.metrics_server import serving_metrics
from sitemap_pipeline.serving.server import Address, free_address
from sitemap_pipeline.serving.store_metrics import GAUGES, StoreMetrics
from sitemap_pipeline.serving.watched_app import WatchedApp
from sitemap_pipeline_tests.support import services
from sitemap_pipeline_tests.support.shop import EN_DE, Shop

GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
BINGBOT = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; bingbot/2.0) Chrome/116 Safari/537.36"
KEY = "0123456789abcdef"
DEPLOY = services.ROOT / "docs" / "deploy"


def query(port, expression):
    """The values of a Prometheus query by crawler and status, or nothing while it starts."""
    with suppress(httpx.HTTPError, ValueError):
        found = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression}).json()
        return {
            (each["metric"].get("crawler"), each["metric"].get("status")): float(each["value"][1])
            for each in found["data"]["result"]
        }
    return {}


def scraped_requests(port):
    families = text_string_to_metric_families(httpx.get(f"http://127.0.0.1:{port}/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == "sitemap_requests_total"]
    return Counter({(sample.labels["crawler"], sample.labels["status"]): sample.value for sample in samples})


def counting_workers(process):
    """The workers that have a file of counts open, each with the total in it."""
    found = {}
    for child in psutil.Process(process.pid).children():
        for file in child.open_files():
            if file.path.endswith(".db"):
                metrics = MultiProcessCollector.merge([file.path])
                found[child] = sum(sample.value for metric in metrics for sample in metric.samples)
    return found


def test_prometheus_counts_every_request_to_two_workers_and_the_log_has_each(shop, tmp_path):
    prometheus = services.program("prometheus")
    shop.ids(range(7)).site(cultures=EN_DE).generate()
    port, metrics_port, prometheus_port = (services.free_port() for _ in range(3))
    target = {"job_name": "sitemap", "static_configs": [{"targets": [f"127.0.0.1:{metrics_port}"]}]}
    configuration = {"global": {"scrape_interval": "1s"}, "scrape_configs": [target]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(configuration))
    scraping = [prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    serving = [*services.COMMAND, "serve", "--port", port, "--workers", 2, "--metrics-port", metrics_port]
    made = Counter()

    def request_some():
        for agent, crawler, path, status in [
            (GOOGLEBOT, "googlebot", "/sitemap.xml", 200),
            (BINGBOT, "bingbot", "/robots.txt", 200),
            (f'mine-{made.total()}",status="200', "other", "/metrics", 404),
        ] * 4:
            assert client.get(path, headers={"User-Agent": agent}).status_code == status
            made[crawler, str(status)] += 1
        assert +scraped_requests(metrics_port) == made
        workers = counting_workers(server)
        return len(workers) == 2 and all(workers.values())

    with (
        (tmp_path / "access.log").open("w") as log,
        services.running([*scraping, f"--web.listen-address=127.0.0.1:{prometheus_port}"], cwd=tmp_path),
        services.running([*serving, "--access-log"], port=port, cwd=shop.folder, stdout=log) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"Connection": "close"}, timeout=60) as client,
    ):
        services.wait_for(request_some, what="that both workers have answered")
        services.wait_for(lambda: query(prometheus_port, "sitemap_requests_total > 0") == made)
        assert query(prometheus_port, 'sitemap_urls{source="items", culture="de"}') == {(None, None): 7}
        published_at = shop.site_store.publications.pointer().current.published_at
        assert query(prometheus_port, "sitemap_publication_timestamp_seconds") == {(None, None): published_at}
        assert {crawler for crawler, _ in query(prometheus_port, "sitemap_requests_total")} == set(FAMILIES)
        next(iter(counting_workers(server))).kill()
        assert +scraped_requests(metrics_port) == made
    lines = map(json.loads, (tmp_path / "access.log").read_text().splitlines())
    assert Counter((line["crawler"], str(line["status"])) for line in lines) == made


def test_the_alert_rules_pass_their_tests_and_use_only_metrics_that_exist():
    words = [services.program("promtool"), "test", "rules", "alerts.test.yaml"]
    done = subprocess.run(words, cwd=DEPLOY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(re.findall(r"sitemap_\w+", (DEPLOY / "alerts.yaml").read_text())) <= {*GAUGES, "sitemap_requests_total"}


def test_watching_loads_no_dagster_and_no_dataframe_library():
    program = "import sys, sitemap_pipeline.serving.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "prometheus_client" in loaded
    assert not {"dagster", "polars", "pyarrow", "numpy", "sqlalchemy"} & set(loaded)


def test_metrics_need_a_free_port_of_their_own(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "of their own" in shop.cli("serve", "--port", port, "--metrics-port", port, status=2).stderr
        refused = shop.cli("serve", "--port", services.free_port(), "--metrics-port", port, status=2)
    assert f"Cannot listen on 127.0.0.1:{port}" in refused.stderr


@pytest.mark.parametrize("host", ["127.0..1", "127.0.0.1"])
def test_a_host_that_is_not_this_machine_is_not_blamed_on_the_port(monkeypatch, host):
    def refuse(address, family):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(ConfigError, match=f"Cannot listen on {host}:8000: .* an address of this machine"):
        free_address(host, 8000)


def test_an_ipv6_address_is_shown_in_brackets():
    assert [str(Address(host, 80)) for host in ("::1", "127.0.0.1")] == ["[::1]:80", "127.0.0.1:80"]


def test_dev_needs_two_different_ports(shop, monkeypatch):
    monkeypatch.setattr("sitemap_pipeline.orchestration.dev.run_dev", lambda *given, **ports: None)
    port = services.free_port()
    with pytest.raises(ConfigError, match=f"--ui-port and --port are both {port}"):
        starting.dev([shop.file], port=port, ui_port=port)


@pytest.mark.parametrize(
    ("agent", "family"),
    [(b"Googlebot-Image/1.0", "googlebot"), (b"(compatible; YandexBot/3.0)", "yandexbot"), (b"\xff", "other")],
)
def test_a_crawler_is_named_by_its_family(agent, family):
    assert crawler_of(agent) == family


def gauges(metrics):
    return {(each.name, *each.labels.values()): each.value for metric in metrics.collect() for each in metric.samples}


def test_a_run_that_changes_nothing_counts_as_a_check_and_not_as_a_publication(shop):
    metrics = StoreMetrics([shop.site_store])
    assert gauges(metrics) == {("sitemap_store_up",): 1, ("sitemap_interval_seconds",): 86_400}
    shop.ids([1]).generate()
    before = gauges(metrics)
    shop.clock.ahead = 500
    shop.generate()
    changed = {name for (name, *labels), value in gauges(metrics).items() if before[name, *labels] != value}
    assert changed == {"sitemap_checked_timestamp_seconds"}


@pytest.mark.parametrize("fault", ["damaged", "gone", "hung"])
def test_a_failing_store_shows_beside_what_was_last_read(tmp_path, monkeypatch, fault):
    shops = [Shop(tmp_path / name).site(name=name).ids(range(3)).generate() for name in ("one", "two")]
    metrics, released = StoreMetrics([shop.site_store for shop in shops]), threading.Event()
    before = gauges(metrics)
    assert before["sitemap_urls", "one", "items", next(iter(shops[0].manifest.cultures))] == 3
    if fault == "damaged":
        shops[0].site_store.store.put("pointer.json", b"{")
    elif fault == "gone":
        shutil.rmtree(tmp_path / "one" / ".sitemap")
    else:
        monkeypatch.setattr(store_metrics, "PATIENCE_SECONDS", 1)
        monkeypatch.setattr(shops[0].site_store.store, "get", lambda key: released.wait() and None)
    assert gauges(metrics) == before | {("sitemap_store_up", "one"): 0}
    released.set()


def test_a_scrape_that_overlaps_another_does_not_report_a_sound_store_as_down(tmp_path, monkeypatch):
    hung, sound = (Shop(tmp_path / name).site(name=name) for name in ("hung", "sound"))
    metrics, asked, released = StoreMetrics([hung.site_store, sound.site_store]), threading.Event(), threading.Event()
    get = sound.site_store.store.get

    def hang(object_key):
        asked.set()
        released.wait()

    def get_slowly(object_key):
        time.sleep(0.1)
        return get(object_key)

    monkeypatch.setattr(store_metrics, "PATIENCE_SECONDS", 2)
    monkeypatch.setattr(hung.site_store.store, "get", hang)
    monkeypatch.setattr(sound.site_store.store, "get", get_slowly)
    with ThreadPoolExecutor(1) as other_prometheus:
        first = other_prometheus.submit(gauges, metrics)
        asked.wait()
        second = gauges(metrics)
    released.set()
    assert second == first.result()
    assert (second["sitemap_store_up", "hung"], second["sitemap_store_up", "sound"]) == (0, 1)


@pytest.mark.parametrize("name", ["o'brien", 'a "b" #c'])
def test_the_workers_are_told_the_folder_of_counts_whatever_its_name(shop, tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    with serving_metrics([shop.site_store], "127.0.0.1", services.free_port()) as env_file:
        assert dotenv_values(env_file) == {"PROMETHEUS_MULTIPROC_DIR": str(env_file.parent)}


@pytest.fixture
def logged(shop, capsys):
    app = App([shop.ids([1]).generate().save(indexnow_key=KEY).site_store])
    watched = WatchedApp(app, None, AccessLog(app.watchers))

    async def send(message):
        pass

    def logged(path, **headers):
        lines = [(name.replace("_", "-").encode(), value) for name, value in headers.items()]
        scope = {"type": "http", "method": "GET", "path": path, "headers": lines, "client": ("127.0.0.1", 1)}
        asyncio.run(watched(scope, None, send))
        (line,) = capsys.readouterr().out.splitlines()
        assert line.isascii() and line.isprintable() and len(line) < 4096
        return json.loads(line)

    return logged


def test_what_a_client_sends_stays_text_in_the_log(logged):
    text = '"}\n{"status": 200, \x1b[2J\x7f\u2028'
    line = logged(f"/{text}", user_agent=text.encode() + b"\xff")
    assert (line["status"], line["path"], line["user_agent"]) == (404, f"/{text}", f"{text}\ufffd")
    long = "\U0001f600".encode() * 9000
    assert logged("/" + "\x00" * 9000, user_agent=long, host=long, x_forwarded_for=long)["path"].startswith("/\x00")


def test_the_indexnow_key_is_masked_in_the_log(logged):
    line = logged(f"/{KEY}.txt", user_agent=f"checking {KEY}".encode())
    assert (line["status"], line["path"], line["user_agent"]) == (200, "/***.txt", "checking ***")
    assert logged(f"/docs/{KEY}")["path"] == "/docs/***"
    assert logged("/an-earlier-key.txt")["path"] == "/***.txt"
    assert logged("/robots.txt")["path"] == "/robots.txt"
