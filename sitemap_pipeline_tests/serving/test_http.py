import gzip
import re
import time
from dataclasses import replace
from email.utils import formatdate, parsedate_to_datetime

import pytest

from sitemap_pipeline.serving import responses
from sitemap_pipeline_tests.support.crawler import InProcess
from sitemap_pipeline_tests.support.shop import ITEMS

CHUNK = "/sitemap-items-en-us-1.xml"


@pytest.fixture
def get(shop):
    return InProcess(shop.ids([1, 2]).generate().site_store)


def lastmods(get):
    return dict(re.findall(r"(/sitemap[^<]*)</loc><lastmod>([^<]*)", get("/sitemap.xml").text))


def test_before_a_first_publication_only_robots_txt_works(shop):
    get = InProcess(
        shop.site(robots={"disallow": ["/bücher"], "extra_sitemaps": ["https://example.com/blog/ü.xml"]}).site_store
    )
    assert [get(path).status_code for path in ("/sitemap.xml", CHUNK, "/healthz", "/readyz", "/other")] == [
        503,
        503,
        200,
        200,
        404,
    ]
    assert get("/sitemap.xml").headers["Retry-After"] == "60"
    assert get("/robots.txt").text == (
        "User-agent: *\nDisallow: /b%C3%BCcher\nAllow: /\n\n"
        "Sitemap: https://example.com/sitemap.xml\nSitemap: https://example.com/blog/%C3%BC.xml\n"
    )


@pytest.mark.parametrize("path", ["/sitemap.xml", "/sitemap-items.xml", CHUNK])
@pytest.mark.parametrize(
    ("accepted", "zipped"),
    [
        ("gzip", True),
        ("br, GZIP;q=0.5", True),
        ("*", True),
        ("", False),
        ("gzip;q=0", False),
        ("*, gzip; q=0.0", False),
        ("br", False),
    ],
)
def test_gzip_is_sent_only_on_request(get, path, accepted, zipped):
    plain, reply = get(path), get(path, accept_encoding=accepted)
    assert (
        (reply.headers.get("Content-Encoding") == "gzip") == zipped == (reply.headers["ETag"] != plain.headers["ETag"])
    )
    assert reply.content == plain.content and int(plain.headers["Content-Length"]) == len(plain.content)
    assert reply.headers["Vary"] == "Accept-Encoding" and "xml" in reply.headers["Content-Type"]


@pytest.mark.parametrize("accepted", ["gzip", "identity"])
def test_a_large_file_arrives_whole_in_pieces(shop, monkeypatch, accepted):
    monkeypatch.setattr(responses, "PIECE_BYTES", 256)
    (stored,) = shop.ids(range(2000)).generate().stored().values()
    assert InProcess(shop.site_store)(CHUNK, accept_encoding=accepted).content == gzip.decompress(stored)


def test_conditional_requests_and_head(get):
    time.sleep(1)
    first = get(CHUNK)
    etag, modified = first.headers["ETag"], first.headers["Last-Modified"]
    for tags in (etag, f'"x", W/{etag}', "*"):
        again = get(CHUNK, if_none_match=tags)
        assert (again.status_code, again.content) == (304, b"")
        assert all(again.headers[name] == first.headers[name] for name in ("ETag", "Vary", "Cache-Control"))
    assert get(CHUNK, if_modified_since=modified).status_code == 304
    assert get(CHUNK, if_modified_since=modified, if_none_match='"x"').status_code == 200
    assert get(CHUNK, if_none_match=etag, accept_encoding="gzip").status_code == 200
    assert get(CHUNK, if_modified_since="yesterday").status_code == 200
    head = get(CHUNK, "HEAD")
    assert (head.content, head.headers["Content-Length"], head.headers["ETag"]) == (
        b"",
        first.headers["Content-Length"],
        etag,
    )
    assert get(CHUNK, "POST").status_code == 405


def test_changes_within_a_second_and_restores_are_told_apart(shop, get):
    held = get(CHUNK).headers["Last-Modified"]
    for change in (lambda: shop.ids([3]).generate(), shop.restore, shop.restore):
        change()
        reply = get(CHUNK, if_modified_since=held)
        before, after, date = map(parsedate_to_datetime, (held, reply.headers["Last-Modified"], reply.headers["Date"]))
        assert reply.status_code == 200 and before <= after <= date
        held = reply.headers["Last-Modified"]


def test_a_header_on_several_lines_is_one_list(get):
    def reply(*lines):
        return get.loop.run_until_complete(get.client.get(CHUNK, headers=lines))

    time.sleep(1)
    first = get(CHUNK).headers
    for tags in ([first["ETag"], '"x"'], ['"x"', first["ETag"]]):
        assert reply(*(("If-None-Match", tag) for tag in tags)).status_code == 304
    assert reply(("Accept-Encoding", "gzip"), ("Accept-Encoding", "br")).headers["Content-Encoding"] == "gzip"
    assert reply(
        ("If-Modified-Since", "Mon, 01 Jan 2001 00:00:00 GMT"), ("If-Modified-Since", first["Date"])
    ).is_success


def test_a_run_on_a_clock_that_is_ahead_serves_no_future_time_and_no_wrong_304(shop):
    shop.clock.ahead = 86_400
    get = InProcess(shop.ids([1]).generate().site_store)
    held = {path: get(path).headers["Last-Modified"] for path in (CHUNK, "/sitemap.xml")}
    assert all(parsedate_to_datetime(date).timestamp() <= time.time() for date in held.values())
    assert "lastmod" not in get("/sitemap.xml").text
    shop.clock.ahead = 0
    shop.ids([1, 2]).generate()
    for path, date in held.items():
        assert get(path, if_modified_since=date).status_code == 200


def test_a_date_in_the_future_gets_no_304(get):
    assert get(CHUNK, if_modified_since=formatdate(time.time() + 3600, usegmt=True)).status_code == 200


def test_a_lastmod_appears_once_its_time_has_come(shop, monkeypatch):
    shop.clock.ahead = 3600
    get = InProcess(shop.ids([1]).generate().site_store)
    early = get("/sitemap.xml")
    later = time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    assert "lastmod" not in early.text
    assert "lastmod" in get("/sitemap.xml", if_modified_since=early.headers["Last-Modified"]).text


def test_a_deletion_or_a_restore_moves_only_its_chunks_lastmod_forward(shop):
    shop.clock.ahead = -20
    get = InProcess(shop.site(settings={"urls_per_file": 2}).ids(range(4)).generate().site_store)
    first = lastmods(get)
    shop.clock.ahead = -10
    shop.ids(range(3)).generate()
    second = lastmods(get)
    shop.clock.ahead = 0
    shop.restore()
    third, other = lastmods(get), "/sitemap-items-en-us-2.xml"
    assert first[CHUNK] == second[CHUNK] == third[CHUNK]
    assert first[other] < second[other] < third[other]


def test_a_name_lost_to_rechunking_keeps_its_bytes_until_a_url_leaves(shop):
    lost = "/sitemap-items-en-us-2.xml"
    get = InProcess(shop.site(settings={"urls_per_file": 1}).ids([1, 2]).generate().site_store)
    before = get(lost).content
    shop.save(urls_per_file=10).generate().ids([1, 2, 3]).generate().sweep(grace=0)
    assert InProcess(shop.site_store)(lost).content == before
    assert lost not in get("/sitemap.xml").text

    shop.ids([1, 3]).generate().sweep(grace=0)
    assert get(lost).content == get(CHUNK).content
    assert "/p/2<" not in get(lost).text
    shop.restore()
    assert get(lost).status_code == 404


def test_a_source_that_came_back_empty_keeps_no_file(shop):
    get = InProcess(shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}).ids([1]).generate().site_store)
    assert get(CHUNK).status_code == 200
    shop.ids([]).generate()
    assert [get(path).status_code for path in (CHUNK, "/sitemap-items.xml")] == [404, 404]


def test_after_that_hour_it_is_gone(shop):
    shop.clock.ahead = -3610
    shop.site(settings={"urls_per_file": 1}).ids([1, 2]).generate().ids([1]).generate()
    assert InProcess(shop.site_store)("/sitemap-items-en-us-2.xml").status_code == 404


@pytest.mark.parametrize("change", [{"sources": "static"}, {"cultures": "de"}])
def test_what_was_switched_off_is_gone_as_soon_as_that_is_published(shop, change):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}, cultures=["en-US", "de"]).ids([1]).generate()
    get = InProcess(shop.save(**change).site_store)
    assert get(CHUNK).status_code == 200
    shop.generate()
    assert get(CHUNK).status_code == 404


@pytest.mark.parametrize("accepted", ["gzip", "identity"])
@pytest.mark.parametrize("path", [CHUNK, "/sitemap.xml", "/robots.txt"])
def test_head_has_the_headers_of_get_before_a_file_was_read(shop, path, accepted):
    shop.clock.ahead = -100
    get = InProcess(shop.ids([1, 2]).generate().site_store)
    head = get(path, "HEAD", accept_encoding=accepted).headers
    assert not get.app.cache.in_memory
    whole = get(path, accept_encoding=accepted).headers
    assert dict(head) | {"date": ""} == dict(whole) | {"date": ""}


def test_head_reads_a_chunk_whose_gzip_size_an_older_manifest_lacks(shop, get):
    assert get("/readyz").is_success
    files = get.app.watchers[0].policy.published.files["https://example.com"]
    files[CHUNK] = replace(files[CHUNK], gzip_size=None)
    (stored,) = shop.stored().values()
    assert get(CHUNK, "HEAD", accept_encoding="gzip").headers["Content-Length"] == str(len(stored))
