"""Results go to standard output; progress, warnings and errors to standard error. Users' text is never markup."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any, TypeVar

from sitemap_pipeline.errors import SitemapError, printable

if TYPE_CHECKING:
    from sitemap_pipeline.inspection.status import TallyReport

T = TypeVar("T")

SHOWN_EXAMPLES = 3
_LINE_SECONDS = 5


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def fail(error: SitemapError, *, as_json: bool) -> None:
    warn(f"Error: {error}")
    if as_json:
        print(json.dumps({"run_id": None, "status": "failed", "message": str(error)}))


def report(value: T, show: Callable[[T], None], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(value, indent=2))
    else:
        show(value)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.cells import cell_len

    given = [header, *rows]
    cells = [[f"{cell:,}" if type(cell) is int else printable(str(cell or "")) for cell in row] for row in given]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(type(cell) is int for cell in column) for column in zip(*given, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True))
        print("  ".join(padded).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A live line on a terminal, and few lines in a log. What a user's own function prints goes with it."""
    with redirect_stdout(sys.stderr):
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            with Console(stderr=True).status("starting", refresh_per_second=4) as status:
                yield lambda text: status.update(Text(printable(text)))
            return
        last = time.monotonic()

        def line(text: str) -> None:
            nonlocal last
            is_stage = not any(word.replace(",", "").isdigit() for word in text.split())
            if is_stage or time.monotonic() - last > _LINE_SECONDS:
                last = time.monotonic()
                warn(f"... {text}")

        yield line


def show_source_problems(name: str, tally: "TallyReport") -> None:
    """Print what was left out of a source, and its bad values, each with a few examples."""
    for reason, count in (tally["left_out"] | tally["bad_values"]).items():
        examples = [each for each in tally["examples"] if each["reason"] == reason][:SHOWN_EXAMPLES]
        shown = [f'row {e["key"]} "{e["value"]}"' if e["value"] else f"row {e['key']}" for e in examples]
        line = f"  {name}: {count:,} x {reason}"
        say(f"{line} ({'; '.join(shown)})" if shown else line)
