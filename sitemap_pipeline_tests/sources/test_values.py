import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.shop import EN_DE, Shop

VIDEO = {"thumbnail_loc": "/t.jpg", "title": "A title", "description": "Text", "content_loc": "/v.mp4"}
NEWS = {"news": {"name": "The Daily & Co"}}


def page(shop, source=None, **columns):
    return shop.site(source).rows([{"id": 7, "slug": "a", **columns}]).generate().pages()["/p/a"]


def reported(shop):
    return [(example.key, example.reason) for example in shop.activity().examples]


def hours_ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize(
    ("given", "timezone", "written"),
    [
        ("2024-03-05", "America/New_York", "2024-03-05"),
        ("2024-03-05 09:00:00-0500", None, "2024-03-05T14:00:00Z"),
        ("2024-01-10 09:00:00", "America/New_York", "2024-01-10T14:00:00Z"),
        (1709629200, None, "2024-03-05T09:00:00Z"),
        (None, None, None),
        ("", None, None),
    ],
)
def test_lastmod_is_a_w3c_date(shop, given, timezone, written):
    assert page(shop, {"timezone": timezone}, LastMod=given).get("lastmod") == written
    assert reported(shop) == []


@pytest.mark.parametrize("given", ["0001-01-01", "0000-00-00", "1940-06-01", "next week", "2999-01-01"])
def test_an_impossible_lastmod_is_left_out_and_reported(shop, given):
    assert "lastmod" not in page(shop, lastmod=given)
    assert reported(shop)[0][0] == "7"


def test_lastmod_may_be_a_day_ahead_and_no_more(shop):
    assert "lastmod" in page(shop, lastmod=hours_ago(-23))
    assert "lastmod" not in page(shop, lastmod=hours_ago(-25))


def test_an_ambiguous_date_names_the_option(shop):
    assert "lastmod" not in page(shop, lastmod="03/04/2024")
    assert "day or the month first; set date_format" in reported(shop)[0][1]
    assert page(shop, {"date_format": "%d/%m/%Y"}, lastmod="03/04/2024")["lastmod"] == "2024-04-03"


@pytest.mark.parametrize(
    ("given", "written"), [(0, "0.0"), (0.25, "0.25"), (1, "1.0"), ("0,125", "0.125"), (None, "0.5")]
)
def test_a_priority_is_kept_exactly(shop, given, written):
    assert page(shop, {"priority": 0.5}, priority=given)["priority"] == written


@pytest.mark.parametrize("given", ["high", 7, -0.1])
def test_a_bad_priority_is_left_out_and_reported(shop, given):
    found = page(shop, priority=given, changefreq="Weekly ")
    assert (found.get("priority"), found["changefreq"]) == (None, "weekly")
    assert reported(shop) == [("7", "priority is not a number from 0.0 to 1.0")]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("//cdn.example.com/a.jpg", ["https://cdn.example.com/a.jpg"]),
        ("/i.jpg?w=1&h=2", ["https://example.com/i.jpg?w=1&h=2"]),
        (
            ["a b.jpg", None, "http://cdn.example.com/😀"],
            ["https://example.com/a%20b.jpg", "http://cdn.example.com/%F0%9F%98%80"],
        ),
        ([{"loc": "/a.jpg"}], ["https://example.com/a.jpg"]),
        ([], []),
        ("null", []),
    ],
)
def test_images_become_absolute(shop, given, written):
    assert page(shop, images=given)["images"] == written
    assert reported(shop) == []


def test_a_relative_image_is_on_its_cultures_origin(shop):
    shop.site(cultures={"en": {}, "fr": {"origin": "https://example.fr"}}).rows([{"slug": "a", "images": "/a.jpg"}])
    found = [each["images"] for each in shop.generate().pages().values()]
    assert found == [["https://example.com/a.jpg"], ["https://example.fr/a.jpg"]]


@pytest.mark.parametrize(
    ("given", "kept"), [('["/a.jpg"', 0), (["data:x", "/a.jpg"], 1), ([f"/{n}" for n in range(1001)], 1000)]
)
def test_bad_images_are_reported_and_the_url_stays(shop, given, kept):
    assert len(page(shop, images=given)["images"]) == kept
    assert reported(shop)[0][0] == "7"


def test_a_video_is_written_in_the_schemas_order_with_clean_text(shop):
    video = {
        "live": False,
        "platform": {"relationship": "deny", "value": "TV"},
        "tags": ["a", "<b>"],
        "rating": 4.5,
        "uploader": {"name": "Us", "info": "/us"},
        "family_friendly": True,
        "publication_date": "2024-03-05 09:00",
        "restriction": {"relationship": "allow", "countries": ["ie", "GB"]},
        "duration": 9 * 3600,
    }
    (found,) = page(shop, videos=[video | VIDEO | {"title": "a\x00b\x1cc 😀 & <d>"}])["videos"]
    assert list(found.items()) == [
        ("thumbnail_loc", "https://example.com/t.jpg"),
        ("title", "abc 😀 & <d>"),
        ("description", "Text"),
        ("content_loc", "https://example.com/v.mp4"),
        ("rating", "4.5"),
        ("publication_date", "2024-03-05T09:00:00Z"),
        ("tag", "<b>"),
        ("family_friendly", "yes"),
        ("restriction", "IE GB"),
        ("uploader", "Us"),
        ("platform", "tv"),
        ("live", "no"),
    ]
    assert reported(shop) == [("7", "a video's duration is not valid")]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ([VIDEO | {"title": " "}], 0),
        ([VIDEO | {"content_loc": "https://example.com/p/a"}], 0),
        ("v.mp4", 0),
        ([VIDEO] * 101, 100),
        ([VIDEO | {"x": "y" * (2 << 20)}], 0),
    ],
    ids=["no title", "the page itself", "not JSON", "too many", "too large"],
)
def test_a_bad_video_is_reported_and_the_url_stays(shop, given, kept):
    assert len(page(shop, videos=given)["videos"]) == kept
    assert reported(shop)[0][0] == "7"


def test_an_article_is_in_a_news_file_for_48_hours_with_no_row_changed(shop):
    rows = [{"slug": hours, "news_title": "a\x00b\x1c 😀 <i>", "news_date": hours_ago(hours)} for hours in (40, 60)]
    news = shop.site(NEWS, cultures=["zh-Hant"]).rows(rows).generate().files()["sitemap-items-zh-hant-news-1.xml"]
    assert "/p/40<" in news and "/p/60<" not in news
    assert "The Daily &amp; Co</news:name><news:language>zh-tw<" in news and ">ab 😀 &lt;i&gt;<" in news
    assert shop.manifest.urls == 2
    shop.clock.ahead = 9 * 3600
    assert list(shop.generate().files()) == ["sitemap-items-zh-hant-1.xml"]


def test_1001_fresh_articles_make_two_news_files(shop):
    shop.site(NEWS).rows({"slug": n, "news_title": "T", "news_date": hours_ago(1)} for n in range(1001)).generate()
    assert [chunk.urls for chunk in shop.manifest.chunks if chunk.news] == [501, 500]


def test_articles_need_a_publication_name(shop):
    with pytest.raises(ConfigError, match="Add news: "):
        page(shop, news_title="T", news_date=hours_ago(1))


TEXT = st.text(st.sampled_from("/:.%&<\"'\\ \n\x00\x01\x02\ufffea1#?[{") | st.characters(codec="utf-8"), max_size=8)
ANY = st.none() | st.booleans() | st.integers(-5, 99_999) | st.floats() | TEXT | TEXT.map("https://{}".format)
JSON = st.recursive(
    ANY,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["value", "info", "relationship", "loc"]), inner)
    ),
)
TAGS = [
    *VIDEO,
    "player_loc",
    "duration",
    "rating",
    "tag",
    "restriction",
    "uploader",
    "platform",
    "live",
    "expiration_date",
]
ROW = st.fixed_dictionaries(
    dict.fromkeys(("slug", "lastmod", "priority", "changefreq", "news_title"), ANY)
    | {
        "images": ANY | JSON.map(json.dumps),
        "videos": st.dictionaries(st.sampled_from(TAGS), JSON).map(lambda odd: json.dumps([VIDEO | odd])),
    }
)


@settings(max_examples=60)
@given(st.lists(ROW, max_size=6), st.sampled_from(["/p/{slug}", "{+slug}", "/q?a={slug}"]))
def test_whatever_rows_hold_the_set_passes_the_gate(tmp_path, rows, path):
    shop = Shop(tmp_path, MemoryStore()).site({"path": path, **NEWS}, cultures=EN_DE)
    shop.rows([{"slug": "fine", "news_title": None}, *(row | {"news_date": hours_ago(1)} for row in rows)]).generate()
    assert sum(path.endswith("fine") for path in shop.paths()) == 2
