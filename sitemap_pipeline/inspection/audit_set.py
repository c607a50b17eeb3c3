"""Keeps the entries of an audit's files on disk, and applies the rules across files to them.

Sites often list a page once more in a file for news, for videos or for images, and that is no duplicate. So each URL
has a "role" in each file: news, video, image or none. Only a URL that comes twice in the same role is reported.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from sitemap_pipeline.spill import buckets
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.set_checks import check_across_files

# In one file, a URL has the role of its first entry. The column `url` is the URL's hash.
_ROLE = pl.coalesce(pl.when(pl.col("news_date").is_not_null()).then(pl.lit("news")), "media").first().over("url")
# This is a hash of the URL and its role together.
_URL_IN_ROLE = pl.when(_ROLE.is_null()).then("url").otherwise(pl.col("url") ^ _ROLE.hash())


class AuditedSet:
    """Holds the entries of all the sitemaps that an audit has read. `add` each sitemap's, and then `check` them."""

    def __init__(self, folder: Path) -> None:
        self.tables: list[Path] = []
        """A Parquet file of entries for each sitemap."""
        self._folder = folder
        self._entries = 0
        self._has_roles = False

    def add(self, entries: pl.DataFrame) -> None:
        self.tables.append(self._folder / f"{len(self.tables)}.parquet")
        entries.write_parquet(self.tables[-1], compression="lz4", statistics=False)
        self._entries += entries.height
        self._has_roles = self._has_roles or bool(entries["news_date"].count() or entries["media"].count())

    def count_urls(self) -> int:
        """Counts the different URLs, one bucket of hashes at a time so that memory stays small."""
        count = 0
        with buckets(expected=self._entries) as seen:
            for table in self.tables:
                seen.add(pl.read_parquet(table, columns=["url"])["url"].to_numpy())
            for records in seen:
                hashes = np.sort(records[:, 0])
                repeats = int(np.count_nonzero(hashes[1:] == hashes[:-1]))
                count += len(hashes) - repeats
        return count

    def check(self, *, whole: bool) -> Iterator[Finding]:
        """Yields duplicates and links that are not returned.

        If the set is not `whole`, an alternate that it does not list is no fault: it may be in an unread file.
        """
        findings = check_across_files(self._summaries, pl.read_parquet, expected=self._entries, whole=whole)
        if not self._has_roles:
            yield from findings
            return
        # The links were checked by URL. Duplicates are looked for again, by URL and role.
        yield from (finding for finding in findings if finding.rule != "duplicate")
        yield from check_across_files(self._summaries_by_role, _entries_by_role, expected=self._entries)

    def _summaries(self) -> Iterator[tuple[Path, pl.DataFrame]]:
        for table in self.tables:
            yield table, pl.read_parquet(table, columns=["url", "alternates", "own", "all_links"])

    def _summaries_by_role(self) -> Iterator[tuple[Path, pl.DataFrame]]:
        """Yields each table's URLs without their links, so that only duplicates are found."""
        for table in self.tables:
            yield table, pl.scan_parquet(table).select(url=_URL_IN_ROLE).collect()


def _entries_by_role(table: Path) -> pl.DataFrame:
    return pl.read_parquet(table).with_columns(url=_URL_IN_ROLE)
