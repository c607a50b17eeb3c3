"""A video's URLs and text follow the same rules as a page's, though most take a shorter way."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitemap_pipeline.protocol import xml
from sitemap_pipeline.protocol.dates import DateReader
from sitemap_pipeline.sources.videos import VideoReader

VIDEO = {"thumbnail_loc": "/t.jpg", "title": "A title", "description": "Text", "content_loc": "/v.mp4"}
URL_PIECES = ["/", "/a", ".", "a-", "_", "~", "ü", "https://A.example", "http://", "..", ":80"]


def read(**tags):
    return VideoReader(DateReader()).page(json.dumps(VIDEO | tags), ())


@pytest.mark.parametrize("url", ["/a/../t.jpg", "/./t.jpg", "a/%2e%2E/t.jpg"])
def test_dot_segments_are_resolved(url):
    assert read(thumbnail_loc=url) == read()


@pytest.mark.parametrize("url", ["NULL", "undefined", "N/A", "#top"])
def test_a_word_for_nothing_is_no_location(url):
    assert read(content_loc=url) == (None, "a video has no valid content_loc or player_loc")


@given(st.lists(st.sampled_from(URL_PIECES), min_size=1, max_size=5).map("".join))
def test_a_plain_url_is_written_like_any_other(url):
    assert read(player_loc=url) == read(player_loc=f"{url}#fragment")


@given(st.text(" a\t\x00\x85\xa0\u2003\u200b\ufffe😀", max_size=6))
def test_plain_text_is_cleaned_like_any_other(text):
    assert read(uploader=text) == read(uploader=xml.clean(text))
