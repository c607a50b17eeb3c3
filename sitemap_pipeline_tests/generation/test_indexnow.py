import json
from types import SimpleNamespace

import pytest

from sitemap_pipeline.generation import indexnow, indexnow_client
from sitemap_pipeline.mirror.updating import update_mirror
from sitemap_pipeline.protocol import limits
from sitemap_pipeline_tests.support.proxy import http_server

KEY = "private-key-123"


@pytest.fixture
def engine(shop, monkeypatch):
    """A mock that gives the answers in `script` first, then 200."""
    mock = SimpleNamespace(script=[], posts=[], slept=[], unverified=set())

    def answer(request):
        mock.posts.append(json.loads(request.body))
        if mock.posts[-1]["host"] in mock.unverified:
            return 403, {}, b""
        return mock.script.pop(0) if mock.script else (200, {}, b"")

    def publish(rows):
        indexnow.before_flip(shop.site_store)
        shop.rows(rows).generate()
        return mock.announce()

    mock.publish, mock.announce = publish, lambda: indexnow.announce(shop.site_store)
    monkeypatch.setattr(indexnow_client, "time", SimpleNamespace(sleep=mock.slept.append, time=shop.clock))
    mock.sent = lambda: [sorted(url.rpartition("/")[2] for url in post["urlList"]) for post in mock.posts]
    with http_server(answer) as port:
        shop.save(indexnow_key=KEY, indexnow_endpoint=f"http://127.0.0.1:{port}/indexnow")
        yield mock


def test_only_differences_are_sent_and_nothing_at_first(shop, engine):
    engine.publish(["same", "gone", "edited"])
    assert engine.posts == []
    assert engine.publish(["same", "new", {"slug": "edited", "priority": 1}]).sent == 3
    assert engine.announce().sent == 0
    assert engine.sent() == [["edited", "gone", "new"]]
    assert (engine.posts[0]["host"], engine.posts[0]["key"]) == ("example.com", KEY)


@pytest.mark.parametrize("off", ["no key", "staging"])
def test_it_is_off_without_a_key_and_on_staging(shop, engine, off):
    if off == "no key":
        shop.save(indexnow_key="off")
    else:
        endpoint = shop.site_store.settings.current().indexnow_endpoint
        shop.site(environment="test", store="its-own").save(indexnow_key=KEY, indexnow_endpoint=endpoint)
    assert (engine.publish(["a"]), engine.publish(["b"]), engine.posts) == (None, None, [])


def test_a_request_is_for_one_host_and_has_a_limit(shop, engine, monkeypatch):
    monkeypatch.setattr(limits, "INDEXNOW_URLS", 2)
    shop.site(cultures={"en": {}, "fr": {"origin": "https://example.fr"}}, settings={"hreflang": False})
    engine.publish(["a"]), engine.publish(["a", "b", "c", "d"])
    assert sorted((post["host"], len(post["urlList"])) for post in engine.posts) == [
        (h, n) for h in ("example.com", "example.fr") for n in (1, 2)
    ]
    assert all(url.startswith(f"https://{post['host']}/") for post in engine.posts for url in post["urlList"])


@pytest.mark.parametrize("status", [400, 422])
def test_a_final_answer_is_reported_and_not_retried(engine, status):
    engine.script = [(status, {}, b"")]
    engine.publish(["a"])
    assert str(status) in engine.publish(["a", "b"]).problem
    assert (engine.announce().sent, len(engine.posts)) == (0, 1)


def test_retry_after_is_honoured_now_or_in_a_later_run(shop, engine):
    engine.script = [(429, {"Retry-After": 7}, b""), (429, {"Retry-After": 600}, b""), (202, {}, b"")]
    engine.publish(["a"]), engine.publish(["a", "b"]), engine.announce()
    assert (engine.slept, len(engine.posts)) == ([7], 2)
    shop.clock.ahead = 601
    assert engine.announce().sent == 1


def test_what_could_not_be_sent_outlives_publications_and_sweeps(shop, engine):
    engine.publish(["a"])
    engine.script = [None, (503, {}, b""), (500, {}, b"")] * 4
    for rows in ("ab", "abc", "abcd", "abcde"):
        assert "sent later" in engine.publish(rows).problem
        shop.sweep(grace=0)
    engine.posts.clear()
    engine.announce()
    assert engine.sent() == [["b"], ["c", "d", "e"]]


def test_urls_wait_until_a_new_key_is_verified(engine):
    engine.script = [(403, {}, b"")]
    engine.publish(["a"])
    outcome = engine.publish(["a", "b"])
    assert ("403" in outcome.problem, outcome.refused, len(engine.posts)) == (True, 0, 1)
    assert engine.announce().sent == 1
    assert engine.sent() == [["b"], ["b"]]


def test_a_host_that_stays_unverified_holds_up_no_other_and_piles_nothing_up(shop, engine):
    shop.site(cultures={"fr": {"origin": "https://example.fr"}, "en": {}}, settings={"hreflang": False})
    engine.unverified = {"example.fr"}
    engine.publish("a")
    assert [engine.publish(rows).sent for rows in ("ab", "abc", "ab", "abc")] == [1, 1, 1, 1]
    assert len(shop.site_store.work.announced.read().outbox) == 1
    shop.sweep(grace=0)
    engine.unverified = set()
    assert engine.announce().sent == 2
    assert (engine.posts[-1]["host"], engine.sent()[-1]) == ("example.fr", ["b", "c"])


def test_a_pause_that_was_set_on_a_clock_that_was_ahead_is_not_waited_for(shop, engine):
    engine.script = [(429, {"Retry-After": 600}, b"")]
    engine.publish(["a"])
    shop.clock.ahead = 7200
    engine.publish(["a", "b"])
    shop.clock.ahead = 0
    assert engine.announce().sent == 1


def test_below_a_base_path_the_keys_location_is_sent(shop, engine):
    engine.publish(["a"])
    shop.site(base_path="/docs")
    engine.publish(["a"])
    [post] = engine.posts
    assert post["keyLocation"] == f"https://example.com/docs/{KEY}.txt"
    assert post["urlList"] == ["https://example.com/docs/p/a"]


def test_nothing_is_announced_before_the_publication_and_the_key_are_mirrored(shop, engine):
    shop.site(publish_to="out")
    engine.publish(["a"])
    update_mirror(shop.site_store)
    assert "mirror" in engine.publish(["a", "b"]).problem
    update_mirror(shop.site_store)
    shop.save(indexnow_key="another-key")
    assert "mirror" in engine.announce().problem and engine.posts == []
    update_mirror(shop.site_store)
    shop.generate().sweep(grace=0)
    assert engine.announce().sent == 1
