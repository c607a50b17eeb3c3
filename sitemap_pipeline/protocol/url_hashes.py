"""64-bit hashes of URLs, made so that cultures which share their paths also share the work and the stored bytes.

A site's bases are its origins, with and without each culture's prefix, and each has a number. A URL is cut after the
longest base that it starts with. Its hash is the hash of the rest, XOR the base's number:

    https://example.com/p/1       hash("/p/1") ^ 1
    https://example.com/de/p/1    hash("/p/1") ^ 2

So the hash depends on the URL alone, and one list of `hash(path)` serves both cultures. Such a list is called relative
to its base: XOR with that base's number gives the URLs' hashes.
"""

from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from hashlib import sha256

import numpy as np
import polars as pl

from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.spill import Hashes

BASE_BITS = 10
"""A base's number changes only this many of a hash's lowest bits."""


@cache
def hash_signature() -> str:
    """Tell one way of hashing from another. Polars promises none, so a stored hash counts only under its signature."""
    text = pl.Series(["é" + "sitemap" * length for length in (0, 1, 2, 5, 20, 40, 400)] + [None])
    rows = pl.DataFrame({"text": text, "list": text.str.split("a")}).with_columns(
        number=7, fraction=0.5, flag=True, day=date(2024, 3, 5), time=datetime(2024, 3, 5, 6)
    )
    hashes = [*text.hash(0), *text.hash(1), *rows.hash_rows()]
    return sha256(repr(hashes).encode()).hexdigest()[:16]


class UrlHasher:
    """Hashes the URLs of one set. Hashes from two hashers can be compared only if their `signature` is the same."""

    def __init__(self, cultures: Iterable[Culture]) -> None:
        bases = {base for culture in cultures for base in (culture.origin, culture.base)}
        self._numbers = {base: number for number, base in enumerate(sorted(bases), 1)}
        self.signature = sha256(repr([hash_signature(), *self._numbers]).encode()).hexdigest()[:16]

    def number(self, base: str) -> int:
        """Return a base's number, or 0 for one that is not the site's."""
        return self._numbers.get(base, 0)

    def longer_bases(self, base: str, paths: pl.Series) -> list[str]:
        """List the longer bases under which some of the URLs `base + path` lie, shortest first."""
        longer = (each for each in self._numbers if each != base and each.startswith(base))
        return [each for each in longer if paths.str.starts_with(f"{each[len(base) :]}/").any()]

    def of_paths(self, base: str, paths: pl.Series, *, seed: int = 0) -> Hashes:
        """Hash the URLs `base + path`, relative to a base of the site or to "". Each seed gives other hashes."""
        hashes = paths.hash(seed).to_numpy(writable=True)
        for longer in self.longer_bases(base, paths):
            rest = longer[len(base) :]
            is_below = paths.str.starts_with(f"{rest}/")
            below = paths.filter(is_below).str.strip_prefix(rest).hash(seed).to_numpy()
            hashes[is_below.to_numpy()] = below ^ np.uint64(self.number(longer) ^ self.number(base))
        return hashes

    def of_urls(self, urls: pl.Series, *, likely_base: str = "") -> Hashes:
        """Hash whole URLs. It is quicker if all of them are under `likely_base`."""
        base = likely_base if self.number(likely_base) and urls.str.starts_with(f"{likely_base}/").all() else ""
        return self.of_paths(base, urls.str.strip_prefix(base)) ^ np.uint64(self.number(base))
