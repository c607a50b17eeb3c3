"""Our schemas accept and refuse what the official ones do."""

import pytest
from lxml import etree

from sitemap_pipeline.protocol import parsing
from sitemap_pipeline_tests.support.old_sitemaps import AT, image, index, loc, news, urlset, video

OTHER = b'<note xmlns="https://example.com/notes"/>'
SHOW = "<video:tvshow><video:show_title>S</video:show_title><video:video_type>{}</video:video_type></video:tvshow>"

ACCEPTED = [
    news(before="<news:access>Registration</news:access><news:genres>Blog,  OpEd</news:genres>"),
    news(after="<news:keywords>a</news:keywords><news:stock_tickers>NYSE:A, NYSE:B</news:stock_tickers>"),
    news().replace(">N<", "><"),
    video(duration=0),
    video(title="", content_loc=None),
    video(category="c" * 256),
    video('<video:price currency="EUR" type="rent" resolution="HD">1,99</video:price>'),
    video(f'<video:player_loc allow_embed="Yes" autoplay="ap=1">{AT}/p</video:player_loc>'),
    video('<video:restriction relationship="deny"/>'),
    video('<video:restriction relationship="deny">GB  IE</video:restriction>'),
    video(SHOW.format("clip") + '<video:id type="tms:series">1</video:id>'),
]
REFUSED = [
    news(before="<news:genres>Gossip</news:genres>"),
    news(before="<news:access>Free</news:access>"),
    news(after="<news:stock_tickers>A</news:stock_tickers>"),
    image("/i", "<image:caption><b/></image:caption>"),
    image("/i", "<image:license>%zz</image:license>"),
    video(category="c" * 257),
    video('<video:price currency="euro">1</video:price>'),
    video('<video:price type="own">1</video:price>'),
    video(f'<video:player_loc allow_embed="true">{AT}/p</video:player_loc>'),
    video(f'<video:player_loc width="1">{AT}/p</video:player_loc>'),
    video(f'<video:content_segment_loc duration="28801">{AT}/s</video:content_segment_loc>'),
    video('<video:platform relationship="deny">web  tv</video:platform>'),
    video('<video:uploader name="U">U</video:uploader>'),
    video(SHOW.format("film")),
    video("<video:id>1</video:id>"),
]


def is_valid(data):
    return parsing.schema().validate(etree.fromstring(data))


@pytest.mark.parametrize("extension", ACCEPTED + REFUSED, ids=lambda text: text[-70:-14])
def test_an_extension_is_judged_as_the_official_schemas_judge_it(extension):
    assert is_valid(urlset(loc("/a") + extension)) == (extension in ACCEPTED)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (index("/a.xml").replace(b"</sitemap>", OTHER + b"</sitemap>"), True),
        (index("/a.xml").replace(b"<sitemap>", OTHER + b"<sitemap>"), True),
        (index("/a.xml").replace(b"</sitemap>", b"</sitemap>" + OTHER), False),
        (urlset(loc("/a")).replace(b"<url>", OTHER + b"<url>"), True),
        (urlset("<loc>http://a.b/</loc>"), False),
    ],
    ids=range(5),
)
def test_a_file_is_judged_as_the_official_schemas_judge_it(data, expected):
    assert is_valid(data) == expected
