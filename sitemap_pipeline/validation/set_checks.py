"""Checks the two rules that span sitemap files: no URL is listed twice, and every alternate is returned.

An alternate is an hreflang link to a version of a page. It is returned if that version lists the same alternates.

The checks work on the files' summaries, in bounded memory. Only when a hash is suspect are the files read again, to
confirm the fault and to name its place. A summary is a table with one row for each `<url>` entry of a file:

    url          the hash of the entry's URL
    alternates   the hash of all its links together, which is the same for every version of a page
    own          how many of those links name the entry itself
    all_links    how many links it has

The last three columns may be missing if the file has no links.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from sitemap_pipeline.protocol import xml
from sitemap_pipeline.spill import Hashes, buckets
from sitemap_pipeline.validation.findings import Finding, for_rows

F = TypeVar("F")

# This is enough to show what is wrong, without reading a broken set of any size into memory.
MOST_SUSPECTS = 100_000

# Three counts share one 64-bit number, with 21 bits each. From the top, they are `own` of an entry that came, `own` of
# an entry that left, and `all_links`.
_CAME, _LEFT, _COUNT_MASK = 42, 21, (1 << 21) - 1
_ENTRY_COLUMNS = {
    "file": pl.String,
    "line": pl.UInt32,
    "loc": pl.String,
    "links": pl.String,
    "url": pl.UInt64,
    "alternates": pl.UInt64,
}


@dataclass(frozen=True)
class _Files(Generic[F]):
    summaries: Callable[[], Iterable[tuple[F, pl.DataFrame]]]
    reread: Callable[[F], pl.DataFrame]

    def entries_where(self, condition: pl.Expr) -> pl.DataFrame:
        """Return the entries whose hashes meet a condition. A file is read only if its summary has one."""
        files = [file for file, summary in self.summaries() if _matching(summary, condition).height]
        found = [_matching(self.reread(file), condition).select(*_ENTRY_COLUMNS) for file in files]
        return pl.concat(found) if found else pl.DataFrame(schema=_ENTRY_COLUMNS)


def check_across_files(
    summaries: Callable[[], Iterable[tuple[F, pl.DataFrame]]],
    reread: Callable[[F], pl.DataFrame],
    *,
    expected: int,
    whole: bool = True,
) -> Iterator[Finding]:
    """Check a set of about `expected` entries.

    `summaries` gives each file with its summary, and may be called several times. `reread` gives a file's entries,
    with `file` and the hashes. In a set that is not `whole`, an alternate may be listed in a file that we lack.
    """
    with buckets(expected=expected) as seen:
        for _, summary in summaries():
            seen.add(summary["url"].to_numpy())
        repeated = seen.repeated()[:MOST_SUSPECTS]
    unreturned = unreturned_alternates(((each, True) for _, each in summaries()), expected=expected)[:MOST_SUSPECTS]
    if not len(repeated) and not len(unreturned):
        return
    files = _Files(summaries, reread)
    is_repeated = pl.col("url").is_in(pl.Series(repeated).implode())
    is_unreturned = pl.col("alternates").is_in(pl.Series(unreturned).implode())
    suspects = files.entries_where(is_repeated | is_unreturned)

    first_place = pl.format("{}:{}", pl.col("file").first(), pl.col("line").first()).over("loc")
    again = suspects.filter(is_repeated).with_columns(first=first_place).filter(~pl.col("loc").is_first_distinct())
    yield from for_rows("duplicate", "", again, "{loc} is listed at {first} already")

    links = suspects.filter(is_unreturned).with_columns(href=hrefs(pl.col("links"))).explode("href")
    returned = suspects.select("alternates", href="loc")
    one_way = links.join(returned, on=["alternates", "href"], how="anti", maintain_order="left")
    if not whole:
        targets = files.entries_where(pl.col("url").is_in(one_way["href"].hash().implode()))
        one_way = one_way.filter(pl.col("href").is_in(targets["loc"].implode()))
    one_way = one_way.unique(["loc", "href"], maintain_order=True)
    yield from for_rows("hreflang-return", "", one_way, "{loc} names {href}, which does not list the same alternates")


def _matching(entries: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    """Filter a summary or a file's entries. One without links has no `alternates` column."""
    if "alternates" not in entries.columns:
        entries = entries.with_columns(alternates=pl.lit(0, pl.UInt64))
    return entries.filter(condition)


def unreturned_alternates(changes: Iterable[tuple[pl.DataFrame, bool]], *, expected: int) -> Hashes:
    """Return the `alternates` hashes of the pages whose links may no longer be returned after a change.

    The sitemaps must have kept the rule before the change. `changes` are summaries, each with True if its entries came
    and False if they left. To check sitemaps from scratch, give all their entries as having come.

    Pages with the same alternates return them all exactly when their links to themselves add up to `all_links`. With
    links to en, de and x-default, the English page has 2 to itself and the German one has 1, which makes all 3. So
    these pages stay right if as many such links came as left, or if all of them came, or if all of them left.
    """
    with buckets(width=2, expected=expected) as records:
        for summary, came in changes:
            if "own" in summary.columns:
                linked = summary.filter(pl.col("own") > 0)
                own = linked["own"].to_numpy().astype(np.uint64) << (_CAME if came else _LEFT)
                records.add(linked["alternates"].to_numpy(), own | linked["all_links"].to_numpy())
        return np.concatenate([_unreturned(bucket) for bucket in records])


def _unreturned(records: Hashes) -> Hashes:
    counts = records[:, 1]
    pages = pl.DataFrame(
        {
            "alternates": records[:, 0],
            "came": counts >> _CAME,
            "left": counts >> _LEFT & _COUNT_MASK,
            "all": counts & _COUNT_MASK,
        }
    )
    sets = pages.group_by("alternates").agg(pl.col("came", "left").sum(), pl.col("all").first())
    came, left, every = pl.col("came"), pl.col("left"), pl.col("all")
    stays_right = (came == left) | ((came == every) & (left == 0)) | ((left == every) & (came == 0))
    return sets.filter(~stays_right)["alternates"].to_numpy()


def hrefs(links: pl.Expr) -> pl.Expr:
    """Take the XML text of an entry's links, and select the URLs that they name, unescaped, as a list."""
    characters = {entity: character for character, entity in xml.ENTITIES.items()}
    href = pl.element().str.slice(len(' href="')).str.replace_many(characters)
    return links.str.extract_all(' href="[^"]*').list.eval(href)
