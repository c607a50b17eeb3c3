"""This module applies the rules of `urls` to whole Polars columns.

Most values need no change, so each function first flags those that might, and does the costly work only on them.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from sitemap_pipeline.protocol import urls, xml
from sitemap_pipeline.protocol.robots import Ranked, normal

_PIECE_BYTES = 1 << 20
# More than this, joined into one, could pass the size limit of a regex.
_REGEXES_AT_ONCE = 50
# This maps every spelling of an escape to its normal one: `%2f` to `%2F`, and `%41` to `A`.
_ESCAPES = {f"%{high}{low}": normal(f"%{high}{low}") for high in string.hexdigits for low in string.hexdigits}


def where_flagged(values: pl.Series, flagged: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Return the values with the flagged ones changed. `change` is given only those."""
    if not flagged.any():
        return values
    if flagged.sum() == len(values):
        return change(values)
    return values.clone().scatter(flagged.arg_true(), change(values.filter(flagged)))


def by_distinct(values: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """Convert a column with a Python function, which is called once for each distinct value."""
    distinct = values.drop_nulls().unique()
    converted = pl.Series([convert(value) for value in distinct], dtype=pl.String)
    return values.replace_strict(distinct, converted, default=None, return_dtype=pl.String)


def encode(values: pl.Series, safe: str) -> pl.Series:
    """Percent-encode each value as `urls.encode` does."""
    return where_flagged(values, values.str.contains(_unsafe(safe)), partial(_encode_all, safe=safe))


def _unsafe(safe: str) -> str:
    """Return a regex for one character that may need encoding."""
    return f"[^{urls.characters(safe)}]"


def _encode_all(values: pl.Series, safe: str) -> pl.Series:
    """Find the few distinct characters that need encoding, and replace them all in one pass."""
    values = where_flagged(values, values.str.contains("%", literal=True), _encode_stray_percent)
    # Deleting the plain bytes from all values joined leaves just the characters that need encoding.
    plain_bytes = re.sub(_unsafe(safe), "", string.printable).encode() + b"%"
    others = values.str.join().cast(pl.Binary).item().translate(None, plain_bytes).decode()
    escapes = {character: urls.encode(character, safe) for character in set(others)}
    return values.str.replace_many(escapes) if escapes else values


def _encode_stray_percent(values: pl.Series) -> pl.Series:
    # Polars has no look-ahead: encode every percent sign, then undo those that began an escape.
    return values.str.replace_all("%", "%25", literal=True).str.replace_all("%25([0-9A-Fa-f]{2})", "%${1}")


def split(references: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return each URL's origin, and its encoded path with its query. An origin is null if absent, and empty if
    invalid.
    """
    references = where_flagged(
        references, references.str.contains("#", literal=True), lambda some: some.str.replace("(?s)#.*", "")
    )
    if shared := _shared_origin(references):
        origins = pl.repeat(urls.normal_origin(shared) or "", len(references), eager=True)
        return origins, encode(references.str.strip_prefix(shared), urls.IN_REFERENCE)
    written = references.clear(len(references))
    if references.str.contains("//", literal=True).any():
        written = references.str.extract(urls.ABSOLUTE, 0)
        references = references.str.strip_prefix(written.fill_null(""))
    origins = by_distinct(written, lambda origin: urls.normal_origin(origin) or "")
    paths = where_flagged(references, ~references.str.starts_with("/"), lambda some: "/" + some)
    return origins, encode(paths, urls.IN_REFERENCE)


def comparable(paths: pl.Series) -> pl.Series:
    """Give encoded paths one spelling of their escapes: in upper case, and none for an unreserved character."""
    return where_flagged(paths, paths.str.contains("%", literal=True), lambda some: some.str.replace_many(_ESCAPES))


def _shared_origin(references: pl.Series) -> str | None:
    """Return the origin as written, if all start with the same one and a path. They then need no regex each."""
    if references.is_empty() or references.has_nulls():
        return None
    first = re.match(urls.ABSOLUTE, references[0])
    return first[0] if first and references.str.starts_with(f"{first[0]}/").all() else None


def escape(values: pl.Series) -> pl.Series:
    """Escape encoded URLs for XML."""
    return where_flagged(values, values.str.contains("[&']"), lambda some: some.str.replace_many(xml.ENTITIES))


def unescape(values: pl.Series) -> pl.Series:
    """Undo `escape`."""
    characters = {entity: character for character, entity in xml.ENTITIES.items()}
    flagged = values.str.contains("&", literal=True)
    return where_flagged(values, flagged, lambda some: some.str.replace_many(characters))


def joined(values: pl.Series, before: str, after: str) -> Iterator[bytes]:
    """Yield the bytes of each value between two texts, in pieces small enough to stay in the processor's cache."""
    total_bytes = int(values.estimated_size()) + len(values) * len(before + after)
    step = 1 + len(values) * _PIECE_BYTES // (total_bytes + 1)
    for first in range(0, len(values), step):
        text = pl.lit(values[first : first + step]).str.join(after + before).cast(pl.Binary)
        yield from (before.encode(), pl.select(text).item(), after.encode())


def matches_any(paths: pl.Series, regexes: list[str]) -> pl.Series:
    """Tell which paths start with a match of one of these regexes."""
    found = pl.repeat(False, len(paths), eager=True)
    for start in range(0, len(regexes), _REGEXES_AT_ONCE):
        found |= paths.str.contains(f"^(?:{'|'.join(regexes[start : start + _REGEXES_AT_ONCE])})").fill_null(False)
    return found


def disallowed(paths: pl.Series, rules: Ranked) -> pl.Series:
    """Tell which paths robots.txt forbids. The weakest rules are applied first, so that stronger ones overrule them."""
    verdict = pl.repeat(False, len(paths), eager=True)
    for allows, regexes in reversed(rules):
        if not allows:
            verdict |= matches_any(paths, regexes)
        elif verdict.any():
            verdict &= ~matches_any(paths, regexes)
    return verdict
