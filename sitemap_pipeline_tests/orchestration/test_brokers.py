"""Celery on a real Redis over TLS, and the addresses that other brokers get."""

import os
import signal
import subprocess

import pytest

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.orchestration.celery_app import CeleryAddresses
from sitemap_pipeline_tests.support.services import COMMAND, free_port, program, running


def test_a_run_goes_through_redis_over_tls(shop, postgres):
    certificate, key, port = shop.folder / "redis.crt", shop.folder / "redis.key", free_port()
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([program("openssl"), *request], check=True, capture_output=True)
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", 0, "--tls-port", port, "--save", ""]
    redis += ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    os.environ["DAGSTER_POSTGRES_URL"] = postgres
    os.environ["SITEMAP_CELERY_BROKER"] = f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}"
    with running(redis, port=port), running([*COMMAND, "worker"], cwd=shop.ids([1]).folder, stop=signal.SIGKILL):
        assert shop.cli("generate", "--json", timeout=200).json["status"] == "published"


def test_tls_checks_the_certificate_and_rabbitmqs_results_go_to_dagsters_database():
    os.environ["DAGSTER_POSTGRES_URL"] = "postgres://me@127.0.0.1/dagster"
    assert CeleryAddresses.of("rediss://127.0.0.1/0").broker == "rediss://127.0.0.1/0?ssl_cert_reqs=required"
    assert CeleryAddresses.of("amqp://127.0.0.1//").backend == "db+postgresql+psycopg2://me@127.0.0.1/dagster"


@pytest.mark.parametrize("broker", ["redis://me:hunter2/x@127.0.0.1/0", "me:hunter2@127.0.0.1", "kafka://127.0.0.1"])
def test_a_broker_that_cannot_be_used_is_named_without_its_password(broker):
    os.environ["DAGSTER_POSTGRES_URL"] = "postgres://me@127.0.0.1/dagster"
    with pytest.raises(ConfigError, match="SITEMAP_CELERY_BROKER must be") as caught:
        CeleryAddresses.of(broker)
    assert "hunter2" not in str(caught.value)
