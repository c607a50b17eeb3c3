"""What the commands print. Results go to standard output, and progress, warnings and errors to standard error.

Users' text is always printed as text: control characters are escaped, and nothing is read as markup.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, TypeVar

from sitemap_pipeline.errors import SitemapError, printable

if TYPE_CHECKING:
    from sitemap_pipeline.inspection.status import TallyReport

T = TypeVar("T")

SHOWN_EXAMPLES = 3
_SECONDS_BETWEEN_COUNTS = 5


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def fail(error: SitemapError, *, as_json: bool) -> None:
    warn(f"Error: {error}")
    if as_json:
        print(json.dumps({"run_id": None, "status": "failed", "message": str(error)}))


def report(value: T, show: Callable[[T], None], *, as_json: bool) -> None:
    """Print a command's result as JSON, or else let `show` print it for people."""
    if as_json:
        print(json.dumps(value, indent=2))
    else:
        show(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. A column that holds a number is aligned on the right."""
    # Rich is imported only where it is used, since every command would otherwise wait for it.
    from rich.cells import cell_len

    values = [header, *rows]
    texts = [[_cell_text(value) for value in row] for row in values]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    is_numeric = [any(type(value) is int for value in column) for column in zip(*values, strict=True)]
    for row in texts:
        padded = []
        for column, text in enumerate(row):
            gap = " " * (widths[column] - cell_len(text))
            padded.append(gap + text if is_numeric[column] else text + gap)
        print("  ".join(padded).rstrip())


def _cell_text(value: object) -> str:
    if type(value) is int:
        return f"{value:,}"
    return printable(str(value or ""))


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 file" or "2,000 files"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Give a function that shows how far a run has come: as one live line on a terminal, and as few lines in a log.

    Meanwhile, whatever a user's own function prints goes to standard error too, so that it cannot spoil `--json`.
    """
    with redirect_stdout(sys.stderr):
        if not sys.stderr.isatty():
            yield _ProgressLog().write
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("starting", refresh_per_second=4) as status:
            yield lambda text: status.update(Text(printable(text)))


class _ProgressLog:
    """Writes every new stage, but a running count, such as "read 50,000 rows", only every few seconds."""

    def __init__(self) -> None:
        self._written_at = time.monotonic()

    def write(self, text: str) -> None:
        is_count = any(word.replace(",", "").isdigit() for word in text.split())
        if is_count and time.monotonic() - self._written_at <= _SECONDS_BETWEEN_COUNTS:
            return
        self._written_at = time.monotonic()
        warn(f"... {text}")


def show_source_problems(name: str, tally: "TallyReport") -> None:
    """Print what was left out of a source, and its bad values, each with a few examples."""
    for reason, count in (tally["left_out"] | tally["bad_values"]).items():
        examples = [each for each in tally["examples"] if each["reason"] == reason][:SHOWN_EXAMPLES]
        shown = [f'row {e["key"]} "{e["value"]}"' if e["value"] else f"row {e['key']}" for e in examples]
        line = f"  {name}: {count:,} x {reason}"
        say(f"{line} ({'; '.join(shown)})" if shown else line)
