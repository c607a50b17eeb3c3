import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from sitemap_pipeline.sources import keys, sorting


@given(st.lists(st.lists(st.text("abc", max_size=3), max_size=30), max_size=8))
def test_pages_that_spill_to_disk_come_back_in_order_with_each_key_in_one_frame(monkeypatch, batches):
    monkeypatch.setattr(sorting, "LOAD_BYTES", 300)
    monkeypatch.setattr(sorting, "BLOCKS_PER_LOAD", 4)
    frames = list(sorting.sorted_by_key(pl.DataFrame({"key": batch}, schema={"key": pl.String}) for batch in batches))
    found = [frame["key"].to_list() for frame in frames]
    assert [key for some in found for key in some] == sorted(key for batch in batches for key in batch)
    assert sum(len(set(some)) for some in found) == len({key for batch in batches for key in batch})


@given(st.lists(st.integers(0, 2**63 - 1), min_size=1))
def test_numbers_sort_as_numbers_whatever_their_type(numbers):
    as_numbers, as_text = (
        keys.sortable([c], fallback=c.cast(pl.String)) for c in (pl.Series(numbers), pl.Series(map(str, numbers)))
    )
    assert as_numbers.equals(as_text)
    assert [int(keys.shown(key)) for key in as_numbers.sort()] == sorted(numbers)
