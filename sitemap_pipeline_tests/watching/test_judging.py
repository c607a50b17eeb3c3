import gzip

import pytest

from sitemap_pipeline.watching.fetching import Fetcher
from sitemap_pipeline.watching.judging import judge_page
from sitemap_pipeline.watching.outcomes import Outcome
from sitemap_pipeline_tests.support.website import DEAD, GOOD, HTML, endless, page, redirect, slow, website

PATH = "/caf%C3%A9?size=2"
IN_LATIN_1 = 'content="text/html; charset=ISO-8859-1"'
NOINDEX = page('<meta name="robots" content="noindex">')


def canonical(url):
    return f'<link rel="canonical" href="{url}">'


def endless_video(stream):
    stream.write(b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n")
    while True:
        stream.write(bytes(10_000))


@pytest.fixture(scope="module")
def judge():
    with website() as web, Fetcher(["example.com"], agent="test", connect_to=web.address) as fetcher:

        def judge(answer, seconds=30):
            web.has([PATH], answer)
            judgement = judge_page(fetcher, f"https://example.com{PATH}", seconds=seconds)
            assert web.take_paths() == [PATH]
            return judgement

        yield judge


@pytest.mark.parametrize(
    "answer",
    [
        GOOD,
        endless_video,
        (200, HTML, b""),
        (200, HTML, b"<!-- nothing -->"),
        page(canonical(PATH)),
        page(canonical("https://EXAMPLE.com:443/café?size=2#top")),
        page(canonical("/caf%c3%a9?size=2")),
        page('<base href="https://example.com/other/">' + canonical(f"..{PATH}")),
        (200, {"Content-Type": "text/html; charset=ISO-8859-1"}, canonical("/café?size=2").encode("latin-1")),
        (200, HTML, f'<meta charset="windows-1252">{canonical("/café?size=2")}'.encode("cp1252")),
        (200, HTML, f'<meta http-equiv="Content-Type" {IN_LATIN_1}>{canonical("/café?size=2")}'.encode("latin-1")),
        (200, HTML, f"<body><p>A reader wrote {canonical('/spam')}".encode()),
        page('<meta name="robots" content="index, max-image-preview: none">'),
        page('<meta name="otherbot" content="noindex"><!-- <meta name="robots" content="noindex"> -->'),
        page('<meta http-equiv="refresh" content="300">'),
        page('<meta http-equiv="refresh" content="300; ">'),
        page('<meta http-equiv="refresh" content="300; url=">'),
        page('<noscript><meta http-equiv="refresh" content="0; url=/no-script"></noscript>'),
        page("", X_Robots_Tag="otherbot: nofollow, noindex"),
        page("", Link=f'</style.css>; rel=preload, <{PATH}>; rel="canonical"'),
    ],
)
def test_a_good_page(judge, answer):
    assert judge(answer).outcome is Outcome.GOOD


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (DEAD, "it answers 404"),
        ((410, {}, b""), "it answers 410"),
        (redirect("/new"), "it answers 301 and redirects to /new"),
        (redirect("/login", 302), "redirects to /login"),
        (page('<meta http-equiv="Refresh" content="0; URL=/new">'), "redirects to /new"),
        (page('<meta http-equiv="refresh" content="0; /new">'), "redirects to /new with"),
        (page("""<meta http-equiv="refresh" content="0.5;url='/new'">"""), "redirects to /new with"),
        (NOINDEX, "noindex"),
        ((200, HTML | {"Content-Encoding": "gzip"}, gzip.compress(NOINDEX[2])), "noindex"),
        (page('<META NAME="GoogleBot" CONTENT="NONE">'), "noindex"),
        (page("", X_Robots_Tag="otherbot: nofollow, googlebot: noindex"), "noindex"),
        (page("", X_Robots_Tag="unavailable_after: Friday, 25 Jun 2100 15:00:00 GMT, noindex"), "noindex"),
        ((200, {"Content-Type": "application/pdf", "X-Robots-Tag": "noindex"}, b"%PDF"), "noindex"),
        (page(canonical("/caf%C3%A9")), "it names /caf%C3%A9 as its canonical URL"),
        (page(canonical(f"http://example.com{PATH}")), "canonical"),
        (page("", Link='</other>; rel="canonical"'), "it names /other as"),
        (page(canonical("/a\u202e\nb")), "it names /a\\u202e b as"),
    ],
)
def test_a_bad_page(judge, answer, reason):
    judgement = judge(answer)
    assert judgement.outcome is Outcome.BAD
    assert reason in judgement.reason


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((500, {}, b""), "it answers 500"),
        ((403, {}, b""), "it answers 403"),
        (endless, "it does not end within 5 MiB"),
        (lambda stream: None, "it could not be fetched"),
        ((200, HTML | {"Content-Encoding": "gzip"}, gzip.compress(bytes(6 << 20))), "it could not be read"),
        ((200, {"Content-Type": "text/html; charset=unheard-of"}, b"<p>"), "it could not be read"),
        (page(canonical("http://[")), "it could not be read"),
    ],
    ids=range(7),
)
def test_an_answer_that_says_nothing_about_the_page(judge, answer, reason):
    judgement = judge(answer)
    assert judgement.outcome is Outcome.NO_ANSWER
    assert reason in judgement.reason


def test_a_server_that_trickles_its_headers_is_cut_off(judge):
    assert judge(slow, seconds=1).reason == "it took over 1 seconds"


@pytest.mark.parametrize("answer", [(429, {}, b""), (503, {"Retry-After": 60}, b"")])
def test_being_told_to_wait_is_no_failure(judge, answer):
    assert judge(answer).outcome is Outcome.TURNED_AWAY


def test_a_failed_connection_names_the_address_that_was_connected_to(judge):
    assert "it could not be fetched from 127.0.0.1:" in judge(lambda stream: None).reason
