"""The rows of the main table. Each says what was measured, what it stands beside, and whether it meets its target."""

from typing import NamedTuple

from benchmarks.harness import Timing, mib

HEADER = ("work", "ours", "memory", "beside", "theirs", "ratio", "must reach", "holds")
GIB = 1 << 30


class Row(NamedTuple):
    work: str
    ours: str
    memory: str = ""
    beside: str = ""
    theirs: str = ""
    ratio: str = ""
    must_reach: str = ""
    holds: str = ""


def verdict(holds: bool) -> str:
    return "yes" if holds else "NO"


def faster(work: str, ours: Timing, peer: str, theirs: Timing, least: float) -> Row:
    """We must be at least so many times as fast as a peer, within 1 GiB."""
    ratio = theirs.seconds / ours.seconds
    holds = verdict(ratio >= least and ours.peak_bytes <= GIB)
    return Row(work, _seconds(ours), mib(ours), peer, _seconds(theirs), f"{ratio:.2f}x faster", f"{least}x", holds)


def within(work: str, ours: Timing, other: str, theirs: Timing, most: float) -> Row:
    """We must take at most so many times as long as another run, within 1 GiB."""
    ratio = ours.seconds / theirs.seconds
    holds = verdict(ratio <= most and ours.peak_bytes <= GIB)
    target = f"{most} or less"
    return Row(work, _seconds(ours), mib(ours), other, _seconds(theirs), f"{ratio:.2f} of the time", target, holds)


def share(work: str, count: int, whole: int, most_percent: float) -> Row:
    """A number of bytes must be at most this share of the publication's."""
    percent = 100 * count / whole
    sizes = f"{count / 1e6:,.2f} MB", "", "the publication", f"{whole / 1e6:,.0f} MB"
    return Row(work, *sizes, f"{percent:.3f}%", f"{most_percent}% or less", verdict(percent <= most_percent))


def _seconds(timing: Timing) -> str:
    return f"{timing.seconds:.1f} s"
