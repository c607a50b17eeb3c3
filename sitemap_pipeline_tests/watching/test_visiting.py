import gzip
import threading
from dataclasses import replace
from functools import cache, partial

import pytest

from sitemap_pipeline.watching import visiting
from sitemap_pipeline.watching.fetching import Fetcher
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline.watching.robots_file import read_robots
from sitemap_pipeline_tests.support.services import wait_for
from sitemap_pipeline_tests.support.website import GOOD, page, redirect, robots, slow

PATHS = [f"/{number}" for number in range(40)]


def visit(web, urls, progress=lambda text: None, **pace):
    urls = [f"https://example.com{url}" if url.startswith("/") else url for url in urls]
    with Fetcher(["example.com"], agent=visiting.AGENT, connect_to=web.address) as fetcher:
        robots_of = cache(partial(read_robots, fetcher))
        found = visiting.Visits(fetcher, replace(visiting.PACE, **pace), robots_of, progress).judge(urls)
    return [found[url].outcome for url in urls]


def test_requests_name_us_and_the_host_and_carry_no_cookie(web):
    web.otherwise = page("", Set_Cookie="session=1")
    assert visit(web, ["/a", "/b"], at_once=1) == [Outcome.GOOD] * 2
    seen = {(headers["User-Agent"], headers["Host"], headers["Cookie"]) for _, headers, _ in web.requests}
    assert seen == {("sitemap-pipeline-pages", "example.com", None)}


@pytest.mark.parametrize("agent", ["*", "sitemap-pipeline", "sitemap-pipeline-pages"])
def test_robots_txt_is_obeyed(web, agent):
    web.has(["/rules"], robots(f"User-agent: {agent}\rDisallow: /private\r")).has(["/open", "/private"])
    web.has(["/robots.txt"], redirect("/rules"))
    assert visit(web, ["/private", "/open"]) == [Outcome.NOT_REQUESTED, Outcome.GOOD]
    assert web.take_paths() == ["/rules", "/open"]


@pytest.mark.parametrize(
    "answer",
    [
        (503, {}, b""),
        (429, {}, b""),
        redirect("https://other.example/robots.txt"),
        redirect("https://cdn.example.com/robots.txt"),
        redirect("/robots.txt"),
    ],
)
def test_no_page_is_requested_while_robots_txt_cannot_be_read(web, answer):
    assert visit(web.has(["/robots.txt"], answer), ["/a"]) == [Outcome.NOT_REQUESTED]
    assert {(path, headers["Host"]) for path, headers, _ in web.requests} == {("/robots.txt", "example.com")}


def test_a_robots_txt_that_comes_compressed_unasked_is_obeyed(web):
    rules = gzip.compress(b"User-agent: *\nDisallow: /private\n")
    web.has(["/robots.txt"], (200, {"Content-Encoding": "gzip"}, rules)).otherwise = GOOD
    assert visit(web, ["/private", "/open"]) == [Outcome.NOT_REQUESTED, Outcome.GOOD]
    web.has(["/robots.txt"], (200, {"Content-Encoding": "gzip"}, rules[:-12]))
    assert visit(web, ["/open"]) == [Outcome.NOT_REQUESTED]


def test_only_our_own_hosts_are_asked(web):
    others = ["https://other.example/", "https://notexample.com/", "https://user:pw@example.com/", "ftp://example.com/"]
    assert set(visit(web, others)) == {Outcome.NOT_REQUESTED}
    assert web.requests == []


def test_four_pages_are_requested_at_once_and_no_more(web):
    together, seats, crowded = threading.Barrier(4), threading.Semaphore(4), []

    def answer(stream):
        crowded.append(not seats.acquire(blocking=False))
        together.wait(30)
        seats.release()
        stream.write(b"HTTP/1.0 200 OK\r\n\r\n")

    assert set(visit(web.has(PATHS, answer), PATHS, page_seconds=30)) == {Outcome.GOOD}
    assert not any(crowded)


@pytest.mark.parametrize(("status", "requests"), [(429, 1), (502, visiting.MOST_UNANSWERED_IN_A_ROW)])
def test_a_site_that_has_had_enough_is_left_alone(web, status, requests):
    outcomes = visit(web.has(PATHS, (status, {}, b"")), PATHS, at_once=1)
    assert len(web.take_paths()) == requests
    assert set(outcomes[requests:]) == {Outcome.NOT_REQUESTED}


def test_a_crawl_delay_is_kept_even_if_pages_then_go_unchecked(web):
    web.has(["/robots.txt"], robots("User-agent: *\nCrawl-delay: 86400")).otherwise = GOOD
    assert visit(web, ["/a", "/b"]) == [Outcome.GOOD, Outcome.NOT_REQUESTED]


def test_no_request_starts_once_the_time_has_run_out(web):
    assert set(visit(web, PATHS, least_total_seconds=0, allowance_seconds=0)) == {Outcome.NOT_REQUESTED}
    assert web.requests == []


def test_a_cancelled_run_does_not_wait_for_its_slow_pages(web):
    def cancel_at_the_second_page(text):
        told.append(text)
        if len(told) == 2:
            wait_for(lambda: len(web.requests) == 2)
            raise KeyboardInterrupt

    def slow_until_cut_off(stream):
        try:
            slow(stream)
        finally:
            cut_off.set()

    told, cut_off = [], threading.Event()
    web.otherwise = slow_until_cut_off
    with pytest.raises(KeyboardInterrupt):
        visit(web, PATHS, progress=cancel_at_the_second_page, page_seconds=86_400)
    assert cut_off.wait(60)
