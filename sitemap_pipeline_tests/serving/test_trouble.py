import shutil
import socket
import tempfile
import threading
import time
from contextlib import ExitStack

import pytest

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.generation import releasing
from sitemap_pipeline.serving import app, watcher
from sitemap_pipeline.serving.cache import ChunkCache
from sitemap_pipeline_tests.support.crawler import InProcess, crawl, on_port
from sitemap_pipeline_tests.support.faults import Hooked, contents
from sitemap_pipeline_tests.support.services import public_app, wait_for
from sitemap_pipeline_tests.support.shop import Shop

CLOSED = "User-agent: *\nDisallow: /\n"
CHUNK = "/sitemap-items-en-us-{}.xml".format


@pytest.fixture(scope="module")
def published_folder(tmp_path_factory):
    """A site with 30 chunks, published once. Each test works on a copy."""
    shop = Shop(tmp_path_factory.mktemp("published"))
    return shop.site(settings={"urls_per_file": 1}).ids(range(30)).generate().save(indexnow_key="abcd-1234").folder


@pytest.fixture
def store(shop, published_folder):
    shutil.copytree(published_folder, shop.folder, dirs_exist_ok=True)
    shop.store = Hooked(shop.site_store.store)
    return shop.site(settings={"urls_per_file": 1}).store


@pytest.fixture
def released():
    """What a store that hangs waits for."""
    event = threading.Event()
    yield event
    event.set()


def down(operation, key, when):
    raise StoreError("The store is down.")


def test_what_is_known_is_served_while_the_store_is_down(shop, store):
    get = InProcess(shop.site_store)
    known = {path: get(path).content for path in ("/robots.txt", "/sitemap.xml", CHUNK(1), "/readyz")}
    store.hook = down
    assert {path: get(path).content for path in known} == known
    assert [get(CHUNK(n)).status_code for n in (2, 99)] == [503, 503]


def test_with_nothing_known_only_the_site_files_robots_txt_is_served(shop, store):
    store.hook = down
    get = InProcess(shop.site(robots={"disallow": ["/cart"]}, settings={"cache_seconds": 60}).site_store)
    assert {get(path).status_code for path in ("/sitemap.xml", "/readyz", "/abcd-1234.txt", "/x")} == {503}
    assert get("/healthz").status_code == 200
    robots = get("/robots.txt")
    assert (robots.status_code, robots.headers["Cache-Control"]) == (200, "no-store")
    assert "Disallow: /cart\n" in robots.text
    assert get("/robots.txt", host="staging.example.com").text == CLOSED


@pytest.mark.parametrize("saved", [{"allow_crawling": False}, {"serve_sitemaps": False}, {"culture_subdomains": True}])
@pytest.mark.parametrize("outage", ["fails", "hangs", "is not mounted"])
def test_after_a_restart_in_an_outage_robots_txt_is_the_last_answer(shop, store, monkeypatch, released, saved, outage):
    urls = ["https://example.com/robots.txt", "https://en-us.example.com/robots.txt"]
    get = InProcess(shop.site_store)
    get("/robots.txt")
    shop.save(**saved).generate()
    last = [(get(url).status_code, get(url).text) for url in urls]
    if outage == "fails":
        store.hook = down
    elif outage == "hangs":
        monkeypatch.setattr(watcher, "PATIENCE_SECONDS", 0.05)
        store.hook = lambda *_: released.wait(60)
    else:
        shutil.rmtree(store.inner.root)
    restarted = InProcess(shop.site_store)
    assert [(restarted(url).status_code, restarted(url).text) for url in urls] == last
    assert restarted(CHUNK(1)).status_code == 503


def test_the_last_answer_is_kept_elsewhere_if_need_be_and_holds_no_key(shop, store, tmp_path, monkeypatch):
    (shop.folder / ".sitemap" / "served").write_text("This file stands where the folder would.")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    InProcess(shop.save(allow_crawling=False).site_store)("/robots.txt")
    store.hook = down
    assert InProcess(shop.site_store)("/robots.txt").text == CLOSED
    (kept,) = temporary.rglob("*.json")
    assert "abcd-1234" not in kept.read_text()
    kept.write_text("{")
    assert InProcess(shop.site_store)("/robots.txt").status_code == 200


def test_a_site_file_that_has_become_staging_beats_the_last_answer(shop, store):
    InProcess(shop.site_store)("/robots.txt")
    store.hook = down
    assert InProcess(shop.site(environment="staging").site_store)("/robots.txt").text == CLOSED


def test_one_sites_outage_leaves_the_other_and_its_own_robots_txt(shop, store, tmp_path):
    other = Shop(tmp_path / "other").site(name="other", settings={"canonical_origin": "https://other.example"})
    store.hook = down
    get = InProcess(other.ids([1]).generate().site_store, shop.site_store)
    assert crawl(get, "https://other.example") == {"https://other.example/p/1"}
    assert "Sitemap: https://example.com/sitemap.xml" in get("/robots.txt").text


@pytest.mark.parametrize("hanging", ["chunks/", ""])
def test_a_chunk_that_the_store_never_gives_is_a_503_and_comes_later(shop, store, monkeypatch, released, hanging):
    def hang(operation, key, when):
        if key.startswith(hanging):
            assert released.wait(20), "The request waited for the store."

    get = InProcess(shop.site_store)
    get("/sitemap.xml")
    with monkeypatch.context() as impatient:
        impatient.setattr(watcher, "PATIENCE_SECONDS", 0.1)
        impatient.setattr(app, "STORE_SECONDS", 0.3)
        store.hook = hang
        assert {reply.status_code for reply in get.together(map(CHUNK, range(1, 20)))} == {503}
        assert get("/robots.txt").status_code == 200
    released.set()
    assert len(crawl(get)) == 30


@pytest.mark.parametrize("accepted", ["gzip", "identity"])
def test_head_reads_no_chunk(shop, store, accepted):
    get = InProcess(shop.site_store)
    head = get(CHUNK(1), "HEAD", accept_encoding=accepted)
    assert not [key for _, key in store.log if key.startswith("chunks/")]
    whole = get(CHUNK(1), accept_encoding=accepted)
    assert (head.status_code, head.headers["ETag"]) == (200, whole.headers["ETag"])
    assert head.headers.get("Content-Length") in (None, whole.headers["Content-Length"])


def test_a_folder_that_vanishes_does_not_reset_the_settings(shop):
    get = InProcess(shop.ids([1]).generate().save(allow_crawling=False).site_store)
    closed = get("/robots.txt").text
    shutil.rmtree(shop.site_store.store.root)
    assert get("/robots.txt").text == closed


def test_a_store_that_hangs_holds_no_request_for_long(shop, store, monkeypatch):
    monkeypatch.setattr(watcher, "PATIENCE_SECONDS", 0.3)
    get, released = InProcess(shop.site_store), threading.Event()
    wait_for(lambda: get("/sitemap.xml").status_code == 200)
    store.hook = lambda *_: released.wait(60)
    assert [get(path).status_code for path in ("/robots.txt", "/sitemap.xml")] == [200, 200]
    released.set()


@pytest.mark.parametrize("harm", ["delete", "replace"])
def test_a_damaged_chunk_is_never_served_as_good(shop, store, harm):
    first, second = shop.manifest.chunks[:2]
    store.delete([first.object_key]) if harm == "delete" else store.put(
        first.object_key, store.get(second.object_key).data
    )
    get = InProcess(shop.site_store)
    assert get(CHUNK(1)).status_code == 503
    assert shop.generate().written == 1
    assert "/p/0<" in wait_for(lambda: (reply := get(CHUNK(1))).status_code == 200 and reply.text)


def test_many_requests_for_one_cold_chunk_cause_one_read(shop, store):
    assert {reply.status_code for reply in InProcess(shop.site_store).together([CHUNK(1)] * 50)} == {200}
    assert sum(key.startswith("chunks/") for _, key in store.log) == 1


def test_the_cache_keeps_to_its_byte_limit(shop, store):
    get = InProcess(shop.site_store)
    get.app.cache = ChunkCache(1000)
    assert len(crawl(get)) == 30
    assert 0 < sum(map(len, get.app.cache.in_memory.values())) <= 1000


@pytest.mark.real_time
def test_unknown_names_and_hosts_share_a_few_reads(shop, store):
    get = InProcess(shop.site_store)
    get("/robots.txt")
    store.log.clear()
    urls = [
        f"https://host{n}.test{path}"
        for n in range(200)
        for path in (CHUNK(100 + n), f"/sitemap-{n}.xml", "/robots.txt")
    ]
    assert {reply.status_code for reply in get.together(urls)} == {200, 404}
    assert len(store.log) <= 12 and {key for _, key in store.log} <= {"pointer.json", "settings.json"}


@pytest.mark.real_time
def test_a_name_from_a_newer_index_works_at_once(shop, store):
    get = InProcess(shop.site_store)
    shop.ids(range(31))
    run = shop.validated()
    assert get(CHUNK(31)).status_code == 404
    releasing.publish_set(run, shop.receipt)
    assert get(CHUNK(31)).status_code == 200


def test_no_request_reaches_any_other_key_and_nothing_is_written(shop, store):
    get, keys = InProcess(shop.site_store), list(contents(store.inner))
    store.log.clear()
    for key in keys:
        for path in (f"/{key}", f"/sitemap/%2e%2e/{key}", f"/sitemap-..%2f{key}%00.xml"):
            assert get(path).text == "Not found\n"
    assert len(crawl(get)) == 30
    assert {operation for operation, _ in store.log} == {"get"}


def test_slow_clients_block_no_one(shop):
    shop.rows(f"{n:x}" * 100 for n in range(50_000)).generate()
    with public_app(shop.file) as port, ExitStack() as stalled:
        get = on_port(port)
        whole = len(get(CHUNK(1)).content)
        for _ in range(30):
            client = stalled.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(f"GET {CHUNK(1)} HTTP/1.1\r\nHost: example.com\r\n\r\n".encode())
        time.sleep(2)
        assert len(get(CHUNK(1)).content) == whole


@pytest.mark.real_time
def test_each_switch_reaches_both_workers_within_five_seconds(shop):
    def answers(path):
        return {
            (reply.status_code, "Disallow: /" in reply.text, "/p/2" in reply.text)
            for reply in (fresh(path) for _ in range(12))
        }

    def fresh(path):
        return get(path, Connection="close")

    shop.site(environment="test").ids([1]).generate().ids([2])
    with public_app(shop.file, workers=2) as port:
        get = on_port(port)
        for change, path, expected in [
            ({"allow_staging_hosts": False}, CHUNK(1), (410, False, False)),
            ({"allow_staging_hosts": True}, CHUNK(1), (200, False, False)),
            ({"allow_crawling": False}, "/robots.txt", (200, True, False)),
            ({"serve_sitemaps": False}, CHUNK(1), (410, False, False)),
            ({"serve_sitemaps": True, "delivery_mode": "live"}, CHUNK(1), (200, False, True)),
            ({"delivery_mode": "published"}, CHUNK(1), (200, False, False)),
        ]:
            shop.save(**change)
            time.sleep(1.5)
            assert answers(path) == {expected}, change
