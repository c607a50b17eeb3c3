"""Read a source once, in full or by its cursor, and give the snapshot of its pages."""

from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import Source
from sitemap_pipeline.errors import ConfigError, SourceError
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.protocol.url_hashes import hash_signature
from sitemap_pipeline.publication.records import digest_of_json
from sitemap_pipeline.publication.timeline import is_in_future
from sitemap_pipeline.publication.work import Tally
from sitemap_pipeline.sources.cursors import CursorWatch, changes_reader
from sitemap_pipeline.sources.feed import Reader, batches
from sitemap_pipeline.sources.frames import column_name
from sitemap_pipeline.sources.merging import Merge, date_horizon
from sitemap_pipeline.sources.pages import Normaliser
from sitemap_pipeline.sources.parts import Parts
from sitemap_pipeline.sources.readers import query_of, reader
from sitemap_pipeline.sources.snapshot import Part, Snapshot
from sitemap_pipeline.sources.sql import database_address

# Raise this with any change to the pages that the same rows give.
NORMALISER_VERSION = 2

_NOT_SHAPING = {"description", "deps", "timeout", "max_drop_percent", "cultures", "refresh_minutes", "incremental"}


def recipe(site: Site, name: str, cultures: Mapping[str, Culture]) -> str:
    """Digest all that decides which pages a source's rows give. `cultures` are all of the site's."""
    source = site.sources[name]
    return digest_of_json(
        {
            "version": NORMALISER_VERSION,
            "source": source.model_dump(exclude=_NOT_SHAPING),
            "cursor": source.incremental.cursor if source.incremental else None,
            "query": query_of(site, name),
            "database": database_address(site, site.database_of(name)) if source.is_sql else None,
            "site": site.model_dump(include={"cultures", "base_path", "trailing_slash", "x_default"}),
            "cultures": [asdict(culture) for culture in cultures.values()],
        }
    )


@dataclass(frozen=True)
class SourceRead:
    """One read of one source. Call `in_full` or `changes_only` for its snapshot, which the caller stores."""

    site: Site
    name: str
    cultures: Mapping[str, Culture]
    """All of the site's cultures."""
    parts: Parts
    published: Snapshot | None
    """The source's snapshot in the current publication. Whatever of it still holds is kept."""
    settings: Settings
    now: float
    progress: Callable[[str], None]

    def in_full(self, rows: Reader | None = None, *, most_rows: int | None = None) -> Snapshot:
        """Read every row, or the first `most_rows`. `rows` gives them, where the source cannot by itself."""
        merge = self._merge()
        watch = CursorWatch(self.site, self.name, self._moment) if self._source.incremental else None
        read = rows or reader(self.site, self.name, self.settings)
        parts = self._merged(merge.full_read, self._batches(read, watch, most_rows=most_rows))
        return self._snapshot(merge, parts, watch, full_read_at=self.now if watch else None)

    def changes_only(self, rows: Reader | None = None) -> Snapshot:
        """Read the rows past the cursor, if the published snapshot allows that, and else every row."""
        parent = self._parent
        if parent is None or parent.cursor is None or not self._may_use_cursor(parent):
            return self.in_full(rows)
        merge, watch = self._merge(), CursorWatch(self.site, self.name, self._moment, parent.cursor)
        read = changes_reader(self.site, self.name, parent.cursor, batch_size=self.settings.batch_size)
        parts = self._merged(merge.cursor_read, self._batches(read, watch))
        return self._snapshot(merge, parts, watch, full_read_at=parent.full_read_at)

    def _may_use_cursor(self, parent: Snapshot) -> bool:
        incremental, full_read_at = self._source.incremental, parent.full_read_at
        if incremental is None or full_read_at is None or is_in_future(full_read_at, self.now):
            return False
        horizon = date_horizon(self.now)
        return (
            self.now - full_read_at < incremental.full_every_hours * 3600
            and (parent.hashing, parent.written_by) == (hash_signature(), pl.__version__)
            and all(part.holds_at(horizon) and self.parts.objects.is_whole(part.key) for part in parent.parts)
        )

    def _batches(
        self, read: Reader, watch: CursorWatch | None, *, most_rows: int | None = None
    ) -> Generator[pl.DataFrame, None, None]:
        count = 0

        def report() -> None:
            self.progress(f"{self.name}: {count:,} rows read")

        with closing(batches(read, timeout=self._source.timeout, waiting=report)) as all_batches:
            for batch in all_batches:
                rows = batch if most_rows is None else batch.head(most_rows - count)
                self._demand_dating_columns(rows)
                if watch:
                    watch.see(rows)
                count += rows.height
                report()
                yield rows
                if count == most_rows:
                    break

    def _demand_dating_columns(self, rows: pl.DataFrame) -> None:
        for column in self._source.lastmod_from:
            if column_name(column) not in self._normaliser.named(rows).columns:
                raise ConfigError(
                    f'{self.site.where("sources", self.name, "lastmod_from")}: source "{self.name}" takes lastmod from '
                    f"the column {column}, but its rows have {', '.join(rows.columns)}.\n"
                    "Select that column, or change lastmod_from."
                )

    def _merged(
        self,
        merge: Callable[[Generator[pl.DataFrame, None, None]], list[Part]],
        rows: Generator[pl.DataFrame, None, None],
    ) -> list[Part]:
        try:
            with closing(rows):
                return merge(rows)
        except (SourceError, OSError) as error:
            where = self.site.where("sources", self.name)
            raise SourceError(f'{where}: source "{self.name}" could not be read: {error}') from None

    def _merge(self) -> Merge:
        published, dated_parts = self.published, None
        is_dated_alike = published and published.dating and published.dating == self._dating
        if published and is_dated_alike and all(self.parts.objects.is_whole(part.key) for part in published.parts):
            dated_parts = published.parts
        return Merge(self.parts, self._source, self._normaliser, self.now, self._parent, dated_parts, self._tick)

    def _tick(self) -> None:
        self.progress(f"{self.name}: storing pages")

    def _snapshot(
        self, merge: Merge, parts: list[Part], watch: CursorWatch | None, *, full_read_at: float | None
    ) -> Snapshot:
        tallies: dict[str, Tally] = defaultdict(Tally)
        for part in parts:
            for culture, tally in part.tallies.items():
                tallies[culture] += tally
        return Snapshot(
            recipe=self._recipe,
            parts=parts,
            tallies=dict(sorted(tallies.items())),
            hashing=hash_signature(),
            written_by=pl.__version__,
            hiding_pages=merge.save_hiding_pages(),
            dating=self._dating,
            cursor=watch.position() if watch else None,
            full_read_at=full_read_at,
        )

    @property
    def _source(self) -> Source:
        return self.site.sources[self.name]

    @property
    def _moment(self) -> datetime:
        return datetime.fromtimestamp(self.now, UTC)

    @cached_property
    def _recipe(self) -> str:
        return recipe(self.site, self.name, self.cultures)

    @cached_property
    def _normaliser(self) -> Normaliser:
        return Normaliser(self.site, self.name, self.cultures, now=self._moment)

    @cached_property
    def _parent(self) -> Snapshot | None:
        """The published snapshot, if this read can be merged into it."""
        published = self.published
        if published is None or published.recipe != self._recipe:
            return None
        return published if not published.hiding_pages or self.parts.objects.is_whole(published.hiding_pages) else None

    @cached_property
    def _dating(self) -> str | None:
        """Without a `key`, a page's key is its path, so another template would make every page look new."""
        source = self._source
        if not source.lastmod_from:
            return None
        return digest_of_json([source.lastmod_from, source.key or source.path, source.columns])
