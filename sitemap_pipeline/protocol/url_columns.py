"""The URL rules for whole columns. Only rows that a scan flags pay for encoding."""

import re
import string
from collections.abc import Callable, Iterator

import polars as pl

from sitemap_pipeline.protocol import urls, xml
from sitemap_pipeline.protocol.robots import Ranked

_PIECE_BYTES = 1 << 20


def where_flagged(values: pl.Series, flagged: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    if not flagged.any():
        return values
    if flagged.sum() == len(values):
        return change(values)
    return values.clone().scatter(flagged.arg_true(), change(values.filter(flagged)))


def by_distinct(values: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """Call Python once for each distinct value."""
    distinct = values.drop_nulls().unique()
    converted = pl.Series([convert(value) for value in distinct], dtype=pl.String)
    return values.replace_strict(distinct, converted, default=None, return_dtype=pl.String)


def encode(values: pl.Series, safe: str) -> pl.Series:
    unsafe = f"[^{urls.characters(safe)}]"
    kept = re.sub(unsafe, "", string.printable).encode() + b"%"

    def encode_all(flagged: pl.Series) -> pl.Series:
        flagged = where_flagged(flagged, flagged.str.contains("%", literal=True), _encode_stray_percent)
        odd = flagged.str.join().cast(pl.Binary).item().translate(None, kept).decode()
        escapes = {character: urls.encode(character, safe) for character in set(odd)}
        return flagged.str.replace_many(escapes) if escapes else flagged

    return where_flagged(values, values.str.contains(unsafe), encode_all)


def _encode_stray_percent(values: pl.Series) -> pl.Series:
    # Polars has no look-ahead: encode every percent sign, then undo those that began an escape.
    return values.str.replace_all("%", "%25", literal=True).str.replace_all("%25([0-9A-Fa-f]{2})", "%${1}")


def split(references: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The origin, and the encoded path with its query. The origin is null if absent and empty if invalid."""
    references = where_flagged(
        references, references.str.contains("#", literal=True), lambda some: some.str.replace("(?s)#.*", "")
    )
    written = references.clear(len(references))
    if references.str.contains("//", literal=True).any():
        written = references.str.extract(urls.ABSOLUTE, 0)
        references = references.str.strip_prefix(written.fill_null(""))
    origins = by_distinct(written, lambda origin: urls.normal_origin(origin) or "")
    paths = where_flagged(references, ~references.str.starts_with("/"), lambda some: "/" + some)
    return origins, encode(paths, urls.IN_REFERENCE)


def escape(values: pl.Series) -> pl.Series:
    """Escape encoded URLs for XML."""
    return where_flagged(values, values.str.contains("[&']"), lambda some: some.str.replace_many(xml.ENTITIES))


def unescape(values: pl.Series) -> pl.Series:
    characters = {entity: character for character, entity in xml.ENTITIES.items()}
    flagged = values.str.contains("&", literal=True)
    return where_flagged(values, flagged, lambda some: some.str.replace_many(characters))


def joined(values: pl.Series, before: str, after: str) -> Iterator[bytes]:
    """Each value between two texts, in pieces small enough to stay in the processor's cache."""
    step = 1 + len(values) * _PIECE_BYTES // (int(values.estimated_size()) + len(values) * len(before + after) + 1)
    for first in range(0, len(values), step):
        text = pl.lit(values[first : first + step]).str.join(after + before).cast(pl.Binary)
        yield from (before.encode(), pl.select(text).item(), after.encode())


def matches_any(paths: pl.Series, regexes: list[str]) -> pl.Series:
    found = pl.repeat(False, len(paths), eager=True)
    # In groups, to stay under the size limit of one regex.
    for start in range(0, len(regexes), 50):
        found |= paths.str.contains(f"^(?:{'|'.join(regexes[start : start + 50])})").fill_null(False)
    return found


def disallowed(paths: pl.Series, rules: Ranked) -> pl.Series:
    verdict = pl.repeat(False, len(paths), eager=True)
    for allows, regexes in reversed(rules):
        if not allows:
            verdict |= matches_any(paths, regexes)
        elif verdict.any():
            verdict &= ~matches_any(paths, regexes)
    return verdict
