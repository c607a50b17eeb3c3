"""No row vanishes: in each culture, the rows read are the pages listed plus the rows reported."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline.sources.counting import shows_examples
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.shop import ORIGIN, Shop

CULTURES = {
    "en": {"prefix": ""},
    "de": {"hreflang": ["de", "de-DE"]},
    "de-AT": {"prefix": "/at", "fallback": "de"},
    "fr": {"origin": "https://example.fr"},
    "ja": {"interface": False},
}
SLUGS = ["/", "/a", "/a/", "/a/b", "/de/a", "/private", "/draft", "/../x", None, "https://example.org/a"]
SLUGS += [f"{ORIGIN}/a", f"{ORIGIN}/de/a", "https://example.fr/a", "/" + "x" * 2026]
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.sampled_from([1, 2, 3, None]),
            "culture": st.sampled_from([None, None, "en", "de", "de", "de-AT", "fr", "ja", "ko", "x-default"]),
            "slug": st.sampled_from(SLUGS),
            "slug_de": st.sampled_from([None, "a", "b"]),
            "hidden": st.sampled_from([None, None, None, 1]),
            "hide_children": st.sampled_from([None, None, None, 1]),
        }
    ),
    min_size=4,
    max_size=14,
)
SOURCES = st.fixed_dictionaries(
    {
        "path": st.sampled_from(["{+slug}", {"default": "{+slug}", "de": "/{slug_de}"}]),
        "prefixed": st.sampled_from([None, False]),
        "exclude": st.just("/draft"),
    }
)
# One good row keeps the gate from refusing a source that is all bad.
GOOD = {"id": 9, "culture": None, "slug": "/?good", "slug_de": "gut"}


@settings(max_examples=30)
@given(ROWS, SOURCES, st.sampled_from(["keep", "never"]))
def test_each_row_is_listed_or_reported_in_each_culture(tmp_path, rows, source, trailing_slash):
    shop = Shop(tmp_path, MemoryStore())
    shop.site(source, cultures=CULTURES, trailing_slash=trailing_slash, robots={"disallow": ["/private", "/at/a"]})
    rows = [*rows, GOOD]
    pages, activity = shop.rows(rows).generate().pages(), shop.activities()["items"]
    assert activity.total.rows == len(rows) and activity.total.urls == len(pages)
    for culture in ("en", "de", "de-AT", "fr"):
        tally, own = activity.by_culture[culture], sum(row["culture"] in (None, culture) for row in rows)
        lent = sum(row["culture"] == "de" for row in rows) if culture == "de-AT" else 0
        assert own <= tally.rows <= own + lent
        assert tally.urls == sum(chunk.urls for chunk in shop.manifest.chunks if chunk.culture == culture)
        assert tally.rows == tally.urls + sum(tally.left_out.values())
        assert {example.reason for example in tally.examples} == set(filter(shows_examples, tally.left_out))
    for path, page in pages.items():
        urls = [href.removeprefix(ORIGIN) for href in page["links"].values()]
        assert not urls or path in urls
        assert all(pages[url]["links"] == page["links"] for url in urls)
