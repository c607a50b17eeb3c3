"""A tally says what became of some of a source's rows: how many gave URLs, and why the others did not."""

from collections import Counter
from typing import Self

from sitemap_pipeline.publication.records import Value

EVERY_CULTURE = ""
"""Tallies are kept by culture. This stands in for the culture of a row that names none, and so is in all."""
UNKNOWN_CULTURE = "?"
"""This stands in for the culture of a row that names one which the site does not have."""
REJECTED = "rejected: "
"""A reason starts with this if the row is at fault, as against one that the site's owner wants left out."""
EXAMPLES_PER_REASON = 5


class Example(Value):
    """One row that was left out or had a bad value, in a form that is safe to print."""

    key: str
    reason: str
    value: str = ""

    def __str__(self) -> str:
        text = f"row {self.key}: {self.reason}"
        return f"{text} ({self.value})" if self.value else text


class Tally(Value):
    """The counts for a part, a culture or a whole source. Adding two tallies gives that of their rows together."""

    rows: int = 0
    urls: int = 0
    left_out: dict[str, int] = {}
    """The number of rows that gave no URL, by reason."""
    bad_values: dict[str, int] = {}
    """The number of listed rows that lost a value, such as a date that could not be read, by reason."""
    examples: list[Example] = []
    newest_change: str | None = None
    """The latest `lastmod` among the listed rows."""

    @property
    def rejected(self) -> int:
        return sum(count for reason, count in self.left_out.items() if reason.startswith(REJECTED))

    def __add__(self, other: Self) -> "Tally":
        seen: Counter[str] = Counter()
        examples = []
        for example in dict.fromkeys(self.examples + other.examples):
            seen[example.reason] += 1
            if seen[example.reason] <= EXAMPLES_PER_REASON:
                examples.append(example)
        return Tally(
            rows=self.rows + other.rows,
            urls=self.urls + other.urls,
            left_out=Counter(self.left_out) + Counter(other.left_out),
            bad_values=Counter(self.bad_values) + Counter(other.bad_values),
            examples=examples,
            newest_change=max(self.newest_change or "", other.newest_change or "") or None,
        )
