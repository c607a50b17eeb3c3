"""Reads a page's small optional values. Each function gives its text in normal form, or None if it is not valid."""

import re
from decimal import Decimal
from typing import get_args

from sitemap_pipeline.config.source import Frequency

FREQUENCIES: tuple[str, ...] = get_args(Frequency)

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "x", "1", "1.0", "\x01"), "yes"),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0", "\x00"), "no"),
}


def changefreq(text: str) -> str | None:
    """Read one of the protocol's frequencies, in any case."""
    return text.lower() if text.lower() in FREQUENCIES else None


def decimal(text: str, *, most: int) -> str | None:
    """Read a number from 0 to `most`. `,50` and `5e-1` both give `0.5`, and `1` gives `1.0`."""
    if not re.fullmatch(r"\+?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE]-?[0-9]{1,2})?", text):
        return None
    number = Decimal(text.replace(",", "."))
    if number > most:
        return None
    written = f"{round(number, 17):f}".rstrip("0")
    return f"{written}0" if written.endswith(".") else written


def priority(text: str) -> str | None:
    """Read a number from 0 to 1."""
    return decimal(text, most=1)


def flag(text: str) -> str | None:
    """Read a spelling of true or false as `yes` or `no`. A 0 or a 1 may come as a byte, or with zeros before it."""
    return _FLAGS.get(re.sub(r"^0+(?=[01]$)", "", text.lower()))
