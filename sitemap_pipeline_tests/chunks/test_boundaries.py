import gzip
from random import Random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitemap_pipeline.chunks.boundaries import Cutter, Rows, numbered
from sitemap_pipeline.protocol import limits
from sitemap_pipeline.publication.indexes import indexes_of
from sitemap_pipeline.sources import part_cutting
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS, Shop

LANGUAGES = "en de fr es it pt nl sv da fi pl cs hu ro bg el tr ru uk ja ko zh th vi id ms hi he ar no".split()  # noqa: SIM905


def cut(ids, previous, most_urls, *, step=5, size=lambda number: 100):
    cutter, ids = Cutter(previous, most_urls=most_urls), sorted(ids)
    for some in (ids[start : start + step] for start in range(0, len(ids), step)):
        cutter.add(Rows.of(pl.Series([f"{n:03}" for n in some]), np.array(list(map(size, some)))))
    return numbered(cutter.finish())


@given(st.sets(st.integers(0, 60)), st.lists(st.integers(0, 60), max_size=40), st.integers(1, 9))
def test_one_row_changes_at_most_two_chunks_and_none_is_thin(ids, toggles, most):
    before = cut(ids, [], most)
    for toggled in toggles:
        ids = ids ^ {toggled}
        after = cut(ids, before, most)
        assert len({chunk.number for chunk in set(before) ^ set(after)}) <= 2
        assert sum(chunk.urls for chunk in after) == len(ids) and all(chunk.urls <= most for chunk in after)
        assert len({chunk.number for chunk in after}) == len(after)
        if len(ids) <= most:
            assert [chunk.number for chunk in after] == [1] * bool(ids)
        else:
            assert all(2 * chunk.urls >= most for chunk in after)
        assert cut(ids, after, most, step=2) == after == cut(ids, before, most, step=100)
        before = after


@given(st.lists(st.sets(st.integers(0, 300)), max_size=4), st.integers(20, 200))
def test_files_stay_under_the_byte_limit_and_settle_at_once(generations, most):
    def size(number):
        return limits.BYTES_PER_FILE // (16 + number % 7 * 20)

    before = []
    for ids in generations:
        before = cut(ids, before, most, size=size)
        assert all(chunk.size <= limits.BYTES_PER_FILE and chunk.urls <= most for chunk in before)
        assert sum(chunk.urls for chunk in before) == len(ids)
        assert cut(ids, before, most, size=size, step=64) == before


def test_4_urls_then_5_at_2_a_file(shop):
    shop.site(settings={"urls_per_file": 2})
    assert [chunk.urls for chunk in shop.ids(range(4)).generate().manifest.chunks] == [2, 2]
    assert [chunk.urls for chunk in shop.ids(range(5)).generate().manifest.chunks] == [2, 2, 1]
    assert shop.written == 1


def test_a_source_with_no_rows_has_no_file_and_no_index_entry(shop):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}).generate()
    names = [each.name for each in (*indexes_of(shop.manifest), *shop.manifest.chunks)]
    assert names == ["sitemap.xml", "sitemap-static.xml", "sitemap-static-en-us-1.xml"]


def test_21000_pages_with_30_long_alternates_are_split_under_the_byte_limit(shop):
    run = shop.site(cultures=LANGUAGES).rows(f"{'long-' * 8}{n}" for n in range(21_000)).generate()
    chunks = [chunk for chunk in run.manifest.chunks if chunk.culture == "de"]
    assert len(chunks) > 1 and sum(chunk.urls for chunk in chunks) == 21_000
    assert max(len(gzip.decompress(shop.site_store.store.get(chunk.object_key).data)) for chunk in chunks) <= 52_428_800


def test_the_same_rows_in_another_order_give_the_same_gzip_bytes(tmp_path, monkeypatch):
    def build(name, ids):
        rows = ({"id": n, "slug": f"{n:x}-{n * n}" * 4} for n in ids)
        return Shop(tmp_path / name).site(cultures=EN_DE).rows(rows).generate().stored()

    first = build("first", range(9000))
    monkeypatch.setattr(part_cutting, "PART_ROWS", 777)
    assert build("second", Random(1).sample(range(9000), 9000)) == first


def test_only_the_chunks_that_changed_are_written(shop):
    rows = [{"slug": n, "lastmod": "2024-01-01"} for n in range(40)]
    shop.site(cultures=EN_DE, settings={"urls_per_file": 10}).rows(rows).generate()
    rows[15]["lastmod"] = "2024-01-02"
    assert shop.rows(rows).generate().written == 2


@pytest.mark.parametrize(
    "change", [{"canonical_origin": "https://example.org"}, {"hreflang": False}, {"culture_subdomains": True}]
)
def test_a_setting_that_shapes_the_bytes_rebuilds_them(shop, change):
    before = shop.site(cultures=EN_DE).ids([1]).generate().stored()
    assert not set(shop.save(**change).generate().stored().values()) & set(before.values())


def test_a_set_too_large_for_one_index_has_several(shop, monkeypatch):
    monkeypatch.setattr(limits, "ENTRIES_PER_FILE", 2)
    get = InProcess(shop.ids(range(9)).generate().site_store)
    assert get("/robots.txt").text.count("Sitemap: ") == 3
    assert len(crawl(get)) == 9
