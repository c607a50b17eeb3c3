"""Whatever address or credentials a store is given, the error names the cause and holds no secret."""

import os

import pytest

from sitemap_pipeline.errors import ConfigError, StoreError
from sitemap_pipeline.store.addresses import parse_address
from sitemap_pipeline.store.s3 import S3Store
from sitemap_pipeline_tests.support.proxy import http_server


@pytest.mark.parametrize(
    "address",
    [
        "s3://AKIA:hunter2@bucket/prefix",
        "s3://AKIA:hunter2/hunter2@bucket",
        "s3://hunter2@bucket",
        "s3://bucket/prefix?secret_key=hunter2",
        "s3://",
        "s3:///prefix",
        "s3:/bucket/prefix",
        "s3:bucket",
        "s3://my bucket",
        "https://hunter2@127.0.0.1/bucket",
        "~no-such-user/store",
    ],
)
def test_a_wrong_address_is_an_error_with_its_line(shop, address):
    with pytest.raises(ConfigError, match=r"sitemap\.yaml:\d+: .*store") as caught:
        shop.site(store=address)
    assert "hunter2" not in str(caught.value)


def test_a_nul_in_an_address_is_an_error_with_its_line(shop):
    with pytest.raises(ConfigError, match=r"sitemap\.yaml:\d+: .*NUL"):
        shop.site(store="a\0b")
    with pytest.raises(ConfigError, match="store must be a folder"):
        parse_address("a\0b", relative_to=shop.folder, what="store")


def errors_of_each_operation():
    store = S3Store("bucket")
    for operation in (lambda: store.get("a"), lambda: store.put("a", b""), lambda: list(store.list("a/"))):
        with pytest.raises(StoreError) as caught:
            operation()
        yield str(caught.value)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("AWS_ENDPOINT_URL", "http://hunter2@127.0.0.1:{port}", "AWS_ENDPOINT_URL"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:{port}/?token=hunter2", "AWS_ENDPOINT_URL"),
        ("AWS_ENDPOINT_URL", "user:hunter2@127.0.0.1:{port}", "AWS_ENDPOINT_URL"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:hunter2", "AWS_ENDPOINT_URL"),
        ("AWS_SESSION_TOKEN", "hunter2\nhunter2", "credentials"),
        ("AWS_SECRET_ACCESS_KEY", "", "credentials"),
    ],
)
def test_a_wrong_endpoint_or_credential_is_not_shown(monkeypatch, variable, value, cause):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with http_server(lambda request: None) as port:
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        os.environ[variable] = value.format(port=port)
        for message in errors_of_each_operation():
            assert cause in message and "hunter2" not in message


@pytest.mark.parametrize("page", [b"<!doctype html><p>Sign in", b"<html><body>Sign in</body></html>", b""])
def test_a_server_that_is_not_s3_is_never_taken_for_a_store(monkeypatch, page):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with http_server(lambda request: (200, {"content-type": "text/html"}, page)) as port:
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        assert all("AWS_ENDPOINT_URL" in message for message in errors_of_each_operation())
