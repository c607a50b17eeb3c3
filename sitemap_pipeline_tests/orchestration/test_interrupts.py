import signal

import pytest

from sitemap_pipeline.orchestration.interrupts import deferring_interrupts


def test_an_interrupt_arrives_after_the_block():
    done, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), deferring_interrupts():
            signal.raise_signal(signal.SIGINT)
            done.append("the block")
    finally:
        signal.signal(signal.SIGINT, before)
    assert done == ["the block"]
