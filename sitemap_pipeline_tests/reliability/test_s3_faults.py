"""Real MinIO, behind a proxy that misbehaves."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import boto3
import pytest

from sitemap_pipeline.errors import Conflict, Refused, StoreError
from sitemap_pipeline.store import s3 as s3_module
from sitemap_pipeline.store.s3 import Patience, S3Store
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
        proxy.store = S3Store(bucket, patience=Patience(seconds=2, attempts=3))
        proxy.shop = Shop(tmp_path, proxy.store).ids([1]).generate().ids([2])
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


def test_a_store_that_wants_an_etag_without_quotes_works(s3):
    """Ceph answers 412 to the right ETag in quotes."""

    def like_ceph(request):
        if '"' in request.headers.get("if-match", ""):
            return error(412, "PreconditionFailed")
        return s3.passed(request)

    s3.answer = like_ceph
    assert s3.shop.generate().paths() == ["/p/2"]
    s3.store.put("cell", b"1")
    stale = s3.store.get("cell").version
    s3.store.swap("cell", b"2", expected=stale)
    with pytest.raises(Conflict):
        s3.store.swap("cell", b"3", expected=stale)


@pytest.mark.parametrize(("status", "code"), [(412, "PreconditionFailed"), (501, "NotImplemented")])
def test_the_probe_says_so_when_no_swap_can_succeed(s3, status, code):
    s3.answer = lambda request: error(status, code) if "if-match" in request.headers else s3.passed(request)
    with pytest.raises(StoreError, match="conditional writes"):
        s3.store.probe()
    assert list(s3.store.list("probes/")) == []


def test_a_store_that_limits_the_writes_to_a_key_works(s3, monkeypatch):
    """Cloudflare R2 answers 429 to a second write within a second. Here, only a sleep lets time pass."""
    written_lately = set()
    monkeypatch.setattr(time, "sleep", lambda seconds: written_lately.clear() if seconds >= 1 else None)

    def like_r2(request):
        if request.method in ("PUT", "DELETE"):
            if request.path in written_lately:
                return error(429, "TooManyRequests")
            written_lately.add(request.path)
        return s3.passed(request)

    s3.answer = like_r2
    assert s3.shop.save(hreflang=False).generate().paths() == ["/p/2"]


def test_a_missing_kms_permission_is_named(s3):
    s3.answer = lambda request: error(400, "KMS.AccessDeniedException")
    with pytest.raises(StoreError, match="kms:Decrypt"):
        s3.store.get("pointer.json")


def test_a_versioned_bucket_works(s3, bucket):
    versioning = {"Status": "Enabled"}
    boto3.Session().client("s3").put_bucket_versioning(Bucket=bucket, VersioningConfiguration=versioning)
    assert s3.shop.generate().paths() == ["/p/2"]
    s3.store.put("cell", b"1")
    s3.store.delete(["cell"])
    s3.store.swap("cell", b"2", expected=None)
    assert list(s3.store.list("probes/")) == []


def test_an_impatient_store_gives_a_hung_request_up_after_two_tries(s3, monkeypatch):
    monkeypatch.setattr(s3_module, "IMPATIENT", Patience(seconds=0.2, attempts=s3_module.IMPATIENT.attempts))
    requests, released = [], threading.Event()

    def hang(request):
        requests.append(request)
        released.wait(60)

    s3.answer = hang
    with pytest.raises(StoreError, match="did not answer"):
        s3.store.impatient().get("pointer.json")
    released.set()
    assert len(requests) == 2


@pytest.mark.parametrize("fault", ["409", "503", "dropped after", "timed out after"])
def test_a_passing_fault_at_the_flip_publishes_once(s3, fault):
    def once(request):
        if not is_flip(request):
            return s3.passed(request)
        s3.answer = s3.passed
        if fault in ("409", "503"):
            return error(int(fault), "ConditionalRequestConflict" if fault == "409" else "SlowDown")
        s3.passed(request)
        return time.sleep(2.5 if fault == "timed out after" else 0)

    s3.answer = once
    assert s3.shop.generate().paths() == ["/p/2"]
    assert s3.shop.site_store.publications.pointer().current.number == 2


@pytest.mark.parametrize(("status", "code"), [(403, "AccessDenied"), (503, "SlowDown")])
def test_a_lasting_fault_leaves_the_old_set(s3, status, code):
    s3.answer = lambda request: error(status, code) if "/chunks/2-" in request.path else s3.passed(request)
    with pytest.raises(StoreError, match=code):
        s3.shop.generate()
    assert s3.shop.paths() == ["/p/1"]
    s3.answer = s3.passed
    assert s3.shop.generate().paths() == ["/p/2"]


def test_a_403_is_not_taken_for_nothing_published(s3):
    s3.answer = lambda request: error(403, "AccessDenied") if "settings.json" in request.path else s3.passed(request)
    with pytest.raises(StoreError, match="s3:ListBucket"):
        s3.shop.generate()
    get = InProcess(s3.shop.site_store)
    assert [get(path).status_code for path in ("/sitemap.xml", "/readyz", "/robots.txt")] == [503, 503, 200]


def test_the_public_app_needs_only_to_read(s3):
    s3.answer = lambda request: s3.passed(request) if request.method == "GET" else error(403, "AccessDenied")
    assert crawl(InProcess(s3.shop.site_store)) == {"https://example.com/p/1"}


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
    assert 0 < len(flips) <= shops[0].site_store.publications.pointer().current.number - 2
