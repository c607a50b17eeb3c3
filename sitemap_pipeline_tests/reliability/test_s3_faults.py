"""Real MinIO, behind a proxy that misbehaves."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from sitemap_pipeline.errors import Conflict, Refused, StoreError
from sitemap_pipeline.store.s3 import S3Store
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.proxy import forward, http_server
from sitemap_pipeline_tests.support.shop import Shop


def error(status, code):
    return (
        status,
        {"content-type": "application/xml"},
        f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode(),
    )


@pytest.fixture
def s3(tmp_path, bucket, minio_server):
    """Set `answer` to what should happen to a request; `passed` sends one on."""
    proxy = SimpleNamespace(passed=lambda request: forward(request, minio_server))
    proxy.answer = proxy.passed
    with http_server(lambda request: proxy.answer(request)) as port:
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        proxy.shop = Shop(tmp_path, S3Store(bucket, timeout=2)).ids([1]).generate().ids([2])
        yield proxy


def is_flip(request):
    return request.method == "PUT" and request.path.endswith("/pointer.json")


@pytest.mark.parametrize("header", ["if-match", "if-none-match"])
def test_a_store_that_ignores_conditions_is_refused(s3, header):
    def ignoring(request):
        if request.method == "PUT" and header in request.headers:
            return 200, {"etag": '"x"'}, b""
        return s3.passed(request)

    s3.answer = ignoring
    for action in (s3.shop.generate, lambda: s3.shop.save(hreflang=False)):
        with pytest.raises(StoreError, match="ignores conditional writes"):
            action()
    assert s3.shop.paths() == ["/p/1"]


@pytest.mark.parametrize("fault", ["409", "503", "dropped after", "timed out after"])
def test_a_passing_fault_at_the_flip_publishes_once(s3, fault):
    def once(request):
        if not is_flip(request):
            return s3.passed(request)
        s3.answer = s3.passed
        if fault in ("409", "503"):
            return error(int(fault), "ConditionalRequestConflict" if fault == "409" else "SlowDown")
        s3.passed(request)
        return time.sleep(2.5 * (fault == "timed out after"))

    s3.answer = once
    assert s3.shop.generate().paths() == ["/p/2"]
    assert s3.shop.home.publications.pointer().sequence == 2


@pytest.mark.parametrize(("status", "code"), [(403, "AccessDenied"), (503, "SlowDown")])
def test_a_lasting_fault_leaves_the_old_set(s3, status, code):
    s3.answer = lambda request: error(status, code) if "/chunks/1-" in request.path else s3.passed(request)
    with pytest.raises(StoreError, match=code):
        s3.shop.generate()
    assert s3.shop.paths() == ["/p/1"]
    s3.answer = s3.passed
    assert s3.shop.generate().paths() == ["/p/2"]


def test_a_403_is_not_taken_for_nothing_published(s3):
    s3.answer = lambda request: error(403, "AccessDenied") if "settings.json" in request.path else s3.passed(request)
    with pytest.raises(StoreError, match="s3:ListBucket"):
        s3.shop.generate()
    assert InProcess(s3.shop.home)("/robots.txt").status_code == 503


def test_the_public_app_needs_only_to_read(s3):
    s3.answer = lambda request: s3.passed(request) if request.method == "GET" else error(403, "AccessDenied")
    assert crawl(InProcess(s3.shop.home)) == {"https://example.com/p/1"}


def test_publishers_and_restorers_racing_with_no_lock_leave_a_whole_set(tmp_path, store):
    shops = [Shop(tmp_path / str(n), store).site(settings={"urls_per_file": 1}) for n in range(3)]
    shops[0].rows(["0-a", "0-b"]).generate().rows(["1-a", "1-b"]).generate()
    flips, start = [], threading.Barrier(3)

    def race(number):
        for turn in range(6):
            shop = shops[number].rows([f"{number}{turn}-a", f"{number}{turn}-b"])
            start.wait(60)
            with suppress(Conflict, Refused):
                if ((number, turn % 2) == (0, 0) and shop.restore()) or shop.generate().changed:
                    flips.append(number)
            shop.sweep(grace=60)
            first, second = shop.paths()
            assert first[:-1] == second[:-1]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(race, range(3)))
    assert 0 < len(flips) <= shops[0].home.publications.pointer().sequence - 2
