from collections import Counter
from math import ceil

from hypothesis import given
from hypothesis import strategies as st

from sitemap_pipeline.watching.sampling import choose

FILES = st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 12)), max_size=7)


@given(FILES, st.integers(1, 30), st.integers(0, 1000), st.booleans())
def test_a_sample_is_full_has_no_row_twice_and_leaves_out_no_group(files, count, turn, evenly):
    picks = choose(files, count, turn=turn, evenly=evenly)
    assert len(set(picks)) == len(picks) == min(count, sum(rows for _, rows in files))
    assert all(0 <= pick.row < files[pick.file][1] for pick in picks)
    assert len({files[pick.file][0] for pick in picks}) == min(count, len({group for group, rows in files if rows}))


@given(FILES, st.integers(1, 30), st.integers(0, 1000))
def test_turn_after_turn_reaches_every_row(files, count, first):
    total, groups = sum(rows for _, rows in files), len({group for group, rows in files if rows})
    turns = ceil(total / (count - groups)) if count > groups else ceil(groups / count) * (total + 1)
    seen = {pick for turn in range(first, first + turns) for pick in choose(files, count, turn=turn, evenly=False)}
    assert len(seen) == total


def test_a_small_group_gets_an_even_share_beside_fifty_million_rows():
    picks = choose([*[("products", 50_000)] * 1000, ("static", 10)], 20, turn=0, evenly=True)
    files = Counter(pick.file for pick in picks)
    assert files[1000] == 10
    assert len(files) == 11


def test_a_fault_in_every_second_row_is_about_half_of_a_sample():
    assert 30 < sum(pick.row % 2 for pick in choose([("a", 1000)], 100, turn=0, evenly=True)) < 70


def test_cultures_with_the_same_rows_are_sampled_at_different_ones():
    picks = choose([(culture, 10_000) for culture in range(5)], 50, turn=0, evenly=True)
    assert len({pick.row for pick in picks}) > 45
