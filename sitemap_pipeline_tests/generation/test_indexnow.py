import json
from types import SimpleNamespace

import pytest

from sitemap_pipeline.generation import indexnow
from sitemap_pipeline.protocol import limits
from sitemap_pipeline_tests.support.proxy import http_server

KEY = "private-key-123"


@pytest.fixture
def engine(shop):
    """A mock that gives the answers in `script` first, then 200."""
    mock = SimpleNamespace(script=[], posts=[], slept=[])

    def answer(request):
        mock.posts.append(json.loads(request.body))
        return mock.script.pop(0) if mock.script else (200, {}, b"")

    def publish(rows):
        indexnow.before_flip(shop.home)
        shop.rows(rows).generate()
        return mock.announce()

    mock.publish, mock.announce = publish, lambda: indexnow.announce(shop.home, sleep=mock.slept.append)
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
    shop.save(indexnow_key="off") if off == "no key" else shop.site(environment="test")
    assert (engine.publish(["a"]), engine.publish(["b"]), engine.posts) == (None, None, [])


def test_a_request_is_for_one_host_and_has_a_limit(shop, engine, monkeypatch):
    monkeypatch.setattr(limits, "INDEXNOW_URLS", 2)
    shop.site(cultures={"en": {}, "fr": {"origin": "https://example.fr"}}, settings={"hreflang": False})
    engine.publish(["a"]), engine.publish(["a", "b", "c", "d"])
    assert sorted((post["host"], len(post["urlList"])) for post in engine.posts) == [
        (h, n) for h in ("example.com", "example.fr") for n in (1, 2)
    ]
    assert all(url.startswith(f"https://{post['host']}/") for post in engine.posts for url in post["urlList"])


@pytest.mark.parametrize("status", [400, 403, 422])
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
