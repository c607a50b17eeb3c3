"""The rules across files: no URL twice, and every alternate returned.

They work on hashes, in bounded memory. Only when a hash is suspect are the files read again, to confirm and name it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import polars as pl

from sitemap_pipeline.protocol import xml
from sitemap_pipeline.spill import Hashes, buckets
from sitemap_pipeline.validation.findings import Finding, for_rows

F = TypeVar("F")

# Enough to show what is wrong, without reading a broken set of any size into memory.
MOST_SUSPECTS = 100_000

_NO_ALTERNATES = pl.lit(0, pl.UInt64).alias("alternates")


def check_set(
    summaries: Callable[[], Iterable[tuple[F, pl.DataFrame]]],
    reread: Callable[[F], pl.DataFrame],
    *,
    expected: int,
    whole: bool = True,
) -> Iterator[Finding]:
    """`summaries` gives each file with its summary, and `reread` a file's whole entries, with `file` and the hashes.
    In a set that is not `whole`, an alternate may be listed in a file that we were not given."""
    with buckets(expected=expected) as seen, buckets(width=2, expected=expected) as linked:
        for _, summary in summaries():
            seen.add(summary["url"].to_numpy())
            if "own" in summary.columns and (own := summary.filter(pl.col("own") > 0)).height:
                counts = own["own"].to_numpy().astype(np.uint64) << 32 | own["all_links"].to_numpy()
                linked.add(own["alternates"].to_numpy(), counts)
        repeated = pl.Series(seen.repeated()[:MOST_SUSPECTS]).implode()
        unreturned = pl.Series(np.concatenate([np.empty(0, np.uint64), *map(_unreturned, linked)])[:MOST_SUSPECTS])
    is_repeated, is_unreturned = pl.col("url").is_in(repeated), pl.col("alternates").is_in(unreturned.implode())
    if not repeated.list.len().item() and not len(unreturned):
        return

    def rows_where(condition: pl.Expr) -> pl.DataFrame:
        def matching(rows: pl.DataFrame) -> pl.DataFrame:
            return (rows if "alternates" in rows.columns else rows.with_columns(_NO_ALTERNATES)).filter(condition)

        files = [file for file, summary in summaries() if matching(summary).height]
        found = [matching(reread(file)).select("file", "line", "loc", "links", "url", "alternates") for file in files]
        return pl.concat(found) if found else pl.DataFrame()

    suspects = rows_where(is_repeated | is_unreturned)
    first = pl.format("{}:{}", pl.col("file").first(), pl.col("line").first()).over("loc")
    again = suspects.filter(is_repeated).with_columns(first=first).filter(~pl.col("loc").is_first_distinct())
    yield from for_rows("duplicate", "", again, "{loc} is listed at {first} already")
    links = suspects.filter(is_unreturned).with_columns(href=hrefs(pl.col("links"))).explode("href")
    returned = suspects.select("alternates", href="loc")
    one_way = links.join(returned, on=["alternates", "href"], how="anti", maintain_order="left")
    if not whole and (targets := rows_where(pl.col("url").is_in(one_way["href"].hash().implode()))).height:
        one_way = one_way.filter(pl.col("href").is_in(targets["loc"].implode()))
    elif not whole:
        one_way = one_way.clear()
    one_way = one_way.unique(["loc", "href"], maintain_order=True)
    yield from for_rows("hreflang-return", "", one_way, "{loc} names {href}, which does not list the same alternates")


def _unreturned(records: Hashes) -> Hashes:
    """Pages with the same alternates return all of them exactly when their links to themselves make up the set."""
    pages = pl.DataFrame({"alternates": records[:, 0], "own": records[:, 1] >> 32, "all": records[:, 1] & 0xFFFFFFFF})
    sets = pages.group_by("alternates").agg(pl.col("own").sum(), pl.col("all").first())
    return sets.filter(pl.col("own") != pl.col("all"))["alternates"].to_numpy()


def hrefs(links: pl.Expr) -> pl.Expr:
    characters = {entity: character for character, entity in xml.ENTITIES.items()}
    href = pl.element().str.slice(len(' href="')).str.replace_many(characters)
    return links.str.extract_all(' href="[^"]*').list.eval(href)
