"""Reads a source's rows from a Parquet file. The columns keep their types."""

from pathlib import Path

import polars as pl

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed
from sitemap_pipeline.sources.frames import column_names


def read_parquet(feed: Feed, path: Path) -> None:
    """Emits the file's rows in batches. The first is empty, so that a file without rows still shows its columns."""
    try:
        rows = pl.scan_parquet(path, glob=False)
        feed.emit(_renamed(rows.head(0).collect()))
        for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
            feed.emit(_renamed(batch))
    except pl.exceptions.PolarsError as error:
        raise SourceError(f"{path.name} is not readable Parquet: {str(error).splitlines()[0]}") from None


def _renamed(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.rename(dict(zip(batch.columns, column_names(batch.columns), strict=True)))
