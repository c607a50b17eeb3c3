from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline import spill

HASHES = st.sampled_from([0, 1, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)


@settings(max_examples=60)
@given(st.lists(st.lists(HASHES, max_size=40), max_size=5), st.integers(0, 200), st.sampled_from([256, 1 << 20]))
def test_repeats_are_found_whatever_was_expected_and_wherever_they_were_held(lots, expected, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "BUCKET_BYTES", size)
        with spill.buckets(expected=expected) as seen:
            for lot in lots:
                seen.add(np.array(lot, np.uint64))
            found = seen.repeated().tolist()
    assert found == sorted(each for each, count in Counter(each for lot in lots for each in lot).items() if count > 1)
