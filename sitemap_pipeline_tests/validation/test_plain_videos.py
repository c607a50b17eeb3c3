"""The pattern of a plainly right video must never pass what lxml and the schema refuse."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline.protocol import xml
from sitemap_pipeline.validation.document import parse
from sitemap_pipeline.validation.grammar import URL
from sitemap_pipeline.validation.plain_videos import without_plain_videos

REQUIRED = {"thumbnail_loc": "https://a.com/t", "title": "歯車 &amp; ü", "description": "d"}
EVERY_TAG = REQUIRED | {
    "content_loc": "https://a.com:80/c?a&amp;b",
    "player_loc": "https://example.com/de/pag",
    "duration": "27999",
    "expiration_date": "2024-02-29",
    "rating": "4.5",
    "view_count": "0",
    "publication_date": "2024-02-29T23:59:59Z",
    "tag": "t",
    "family_friendly": "yes",
    'restriction relationship="allow"': "DE FR",
    "requires_subscription": "no",
    'uploader info="https://a.com/u"': "u",
    'platform relationship="deny"': "web tv",
    "live": "no",
}
PIECES = ["", "9", "e", "<", ">", " ", "&", "%", '"', ":", "\x00", "\ufffe", "]]>", "<!--", "&#1;", "99999999999", "["]


def video(tags):
    elements = (f"<video:{tag}>{text}</video:{tag.split()[0]}>" for tag, text in tags.items())
    return f"<video:video>{''.join(elements)}</video:video>"


def plain(candidates):
    """Those that the pattern accepts. lxml must find nothing wrong with them."""
    rests = pl.Series([f"</loc>{videos}</url>" for videos in candidates])
    left = without_plain_videos(pl.Series(["/page" for _ in candidates]), rests, URL)
    accepted = [videos for videos, rest in zip(candidates, left, strict=True) if rest == "</loc></url>"]
    if accepted:
        lines = "".join(f"<url><loc>https://example.com/de/page</loc>{videos}</url>\n" for videos in accepted)
        document = parse(xml.URLSET_START + lines.encode() + xml.URLSET_END, "file")
        assert (document.findings, document.entries.height) == ([], len(accepted))
    return accepted


def test_right_videos_are_plain():
    right = [
        video(EVERY_TAG),
        video(EVERY_TAG) + video(REQUIRED | {"player_loc": "https://a.com/p"}),
        video(REQUIRED | {"content_loc": "https://a.com/c", "title": "歯" * 100, "description": "d" * 2048}),
    ]
    assert plain(right) == right


@pytest.mark.parametrize(
    "wrong",
    [
        {"title": "t" * 101},
        {"description": "d" * 2049},
        {"duration": "28801"},
        {"rating": "5.1"},
        {"expiration_date": "2023-02-29"},
        {"tag": "t" + "</video:tag><video:tag>t" * 32},
        {"content_loc": "https://example.com/de/page"},
        {"player_loc": "https://example.com/de/page"},
        {"thumbnail_loc": "/t"},
    ],
)
def test_one_wrong_video_leaves_its_whole_line_to_lxml(wrong):
    right, bad = video(EVERY_TAG), video(EVERY_TAG | wrong)
    assert plain([bad, right + bad, bad + right, video(REQUIRED), right + "<lastmod/>"]) == []


@pytest.mark.parametrize("piece", PIECES)
def test_no_edit_in_one_place_gets_past_lxml(piece):
    whole = video(EVERY_TAG)
    assert plain([whole, *(whole[:at] + piece + whole[at + cut :] for at in range(len(whole)) for cut in (0, 1))])


@settings(max_examples=100)
@given(st.lists(st.sampled_from(list(EVERY_TAG)), max_size=4), st.integers(0, 16), st.integers(0, 16))
def test_no_choice_or_order_of_tags_gets_past_lxml(dropped, first, second):
    tags = list(EVERY_TAG)
    tags[first], tags[second] = tags[second], tags[first]
    orders = [video({tag: EVERY_TAG[tag] for tag in order if tag not in dropped}) for order in (tags, EVERY_TAG)]
    assert plain([video(EVERY_TAG), *orders])
