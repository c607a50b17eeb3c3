import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline import spill
from sitemap_pipeline.inspection.diff import diff
from sitemap_pipeline.inspection.explain import explain
from sitemap_pipeline.inspection.preview import check_site
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.faults import contents
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS, ORIGIN, Shop


@pytest.fixture
def stocked(shop):
    sources = {"static": {"pages": ["/p/twice"]}, "items": ITEMS | {"exclude": ["/p/draft"]}}
    shop.site(sources=sources, cultures=EN_DE | {"fr": {"interface": False}}, robots={"disallow": ["/de/p/no"]})
    return shop.rows(
        ["bücher", "twice", "draft", "no", {"slug": "tree", "hidden": 1, "hide_children": 1}, "tree/leaf", ".."]
    ).generate()


def test_explain_names_the_file_the_line_and_the_row(stocked):
    found = explain(stocked.site_store, "https://EXAMPLE.com/de/p/bücher#top")
    assert (found["listed"], found["source"], found["culture"], found["key"]) == (True, "items", "de", "1")
    assert stocked.files()[found["file"].rpartition("/")[2]].splitlines()[found["line"] - 1] == found["entry"]
    assert [(row["source"], row["left_out"]) for row in explain(stocked.site_store, "/p/twice")["rows"]] == [
        ("static", None),
        ("items", "duplicate"),
    ]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("/de/p/draft", 'Row 3 of source "items" is left out: excluded'),
        ("/de/p/no", "disallowed by robots.txt"),
        ("/p/tree", "left out: hidden"),
        ("/p/tree/leaf", "below a page with hide_children"),
        ("/p/..", "rejected: a . or .. segment"),
        ("/p/No/", "One makes https://example.com/p/no"),
        ("/fr/p/no", "Its culture, fr, is switched off"),
        ("https://example.org/p/no", "The set is on https://example.com"),
        ("/nothing", "No row of any published source"),
    ],
)
def test_explain_says_why_a_url_is_left_out(stocked, url, reason):
    found = explain(stocked.site_store, url)
    assert not found["listed"] and reason in found["reason"]


def test_explain_finds_a_url_whose_escapes_are_in_lower_case(shop):
    assert explain(shop.rows(["b%c3%bccher"]).generate().site_store, "/p/bücher")["listed"]


PAGES = st.dictionaries(st.integers(0, 12), st.sampled_from([None, 0.5]), min_size=1)


@settings(max_examples=25)
@given(PAGES, PAGES, st.booleans())
def test_diff_agrees_with_comparing_the_pages(tmp_path, monkeypatch, old, new, with_summaries):
    monkeypatch.setattr(spill, "BUCKET_BYTES", 100)
    shop = Shop(tmp_path, MemoryStore()).site(settings={"urls_per_file": 3})
    for pages in (old, new | {99: None}):
        shop.rows({"id": n, "slug": f"{n}&", "priority": priority} for n, priority in pages.items()).generate()
    if not with_summaries:
        shop.site_store.store.delete([each.key for each in shop.site_store.store.list("summaries/")])
    found = diff(shop.site_store, limit=None)
    expected = {
        "added": new.keys() - old | {99},
        "removed": old.keys() - new,
        "changed": {n for n in old if new.get(n, old[n]) != old[n]},
    }
    assert {kind: set(found[kind]) for kind in expected} == {
        kind: {f"{ORIGIN}/p/{n}&" for n in ids} for kind, ids in expected.items()
    }
    assert (
        found["counts"]
        == shop.site_store.publications.current().entry.changes.model_dump()
        == {k: len(v) for k, v in expected.items()}
    )


def test_check_previews_every_source_and_stores_nothing(shop):
    sources = {"broken": ITEMS | {"query": "select * from missing"}, "items": ITEMS}
    report, status = check_site(
        shop.site(sources=sources, settings={"canonical_origin": "http://intranet"}).ids(range(5000)).site_store
    )
    assert (status, [source["ok"] for source in report["sources"]]) == (1, [False, True])
    assert (report["sources"][1]["rows_read"], report["sources"][1]["first_urls"][0]) == (1000, "http://intranet/p/0")
    assert "no such table: missing" in report["errors"][0] and "an intranet host" in report["warnings"][0]
    assert set(contents(shop.site_store.store)) <= {".swap.lock"}


def test_check_previews_a_url_once(shop):
    (source,) = check_site(shop.rows(["a", "a"]).site_store)[0]["sources"]
    assert (source["first_urls"], source["left_out"]) == (["https://example.com/p/a"], {"duplicate": 1})
