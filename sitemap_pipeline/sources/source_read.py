"""Read a source once, in full or by its cursor, and give the snapshot of its pages."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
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
from sitemap_pipeline.sources.cursors import CursorWatch, changes_reader
from sitemap_pipeline.sources.feed import Reader, batches
from sitemap_pipeline.sources.finishing import Finisher
from sitemap_pipeline.sources.frames import column_name, present
from sitemap_pipeline.sources.merging import Merge, Merged
from sitemap_pipeline.sources.pages import Normaliser
from sitemap_pipeline.sources.part_store import PartStore
from sitemap_pipeline.sources.readers import query_of, reader
from sitemap_pipeline.sources.snapshot import Snapshot
from sitemap_pipeline.sources.sql import database_address
from sitemap_pipeline.sources.tally import Tally

# Raise this with any change to the pages that the same rows give.
NORMALISER_VERSION = 2

_NOT_SHAPING = {"description", "deps", "timeout", "max_drop_percent", "cultures", "refresh_minutes", "incremental"}


def recipe_of(site: Site, name: str, cultures: Mapping[str, Culture]) -> str:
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


class _NeedsFullRead(Exception):
    """What a cursor returned cannot be merged safely."""


@dataclass(frozen=True)
class SourceRead:
    """One read of one source. Call `in_full` or `changes_only` for its snapshot, which the caller stores."""

    site: Site
    name: str
    cultures: Mapping[str, Culture]
    """All of the site's cultures."""
    part_store: PartStore
    published: Snapshot | None
    """The source's snapshot in the current publication. Whatever of it still holds is kept."""
    settings: Settings
    now: float
    progress: Callable[[str], None]

    def in_full(self, rows: Reader | None = None, *, most_rows: int | None = None) -> Snapshot:
        """Read every row, or the first `most_rows`. `rows` gives them, where the source cannot by itself."""
        watch = CursorWatch(self.site, self.name, self._moment) if self._source.incremental else None
        read = rows or reader(self.site, self.name, self.settings)
        with self._naming_the_source(), closing(self._batches(read, watch, most_rows)) as all_rows:
            merged = self._merge().full_read(all_rows)
        return self._snapshot(merged, watch, full_read_at=self.now if watch else None)

    def changes_only(self, rows: Reader | None = None) -> Snapshot:
        """Read the rows past the cursor where that is safe, and else every row."""
        parent = self._parent
        if parent is None or parent.cursor is None or not self._may_use_cursor(parent):
            return self.in_full(rows)
        watch = CursorWatch(self.site, self.name, self._moment, parent.cursor)
        read = changes_reader(self.site, self.name, parent.cursor, batch_size=self.settings.batch_size)
        try:
            with self._naming_the_source(), closing(self._batches(read, watch, None)) as changed_rows:
                merged = self._merge().cursor_read(self._fit_to_merge(changed_rows))
        except _NeedsFullRead:
            return self.in_full(rows)
        return self._snapshot(merged, watch, full_read_at=parent.full_read_at)

    def _may_use_cursor(self, parent: Snapshot) -> bool:
        incremental, full_read_at = self._source.incremental, parent.full_read_at
        if incremental is None or full_read_at is None or is_in_future(full_read_at, self.now):
            return False
        return (
            self.now - full_read_at < incremental.full_every_hours * 3600
            and (parent.hashing, parent.written_by) == (hash_signature(), pl.__version__)
            and all(
                part.holds_at(self.now) and self.part_store.objects.is_intact(part.object_key) for part in parent.parts
            )
        )

    def _fit_to_merge(self, changed_rows: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Pass a cursor's rows on, and raise _NeedsFullRead as soon as they show that merging them would be wrong."""
        has_rows = False
        for rows in changed_rows:
            key_columns = self._normaliser.named(rows).select(map(column_name, self._source.key))
            # A row with no key is known by its path. If that has changed, nothing tells which page it replaces.
            if rows.height and pl.select(pl.all_horizontal(present(c).is_null() for c in key_columns).any()).item():
                raise _NeedsFullRead
            has_rows = has_rows or rows.height > 0
            yield rows
        # The row that the cursor stands at always comes again. If none did, the table was emptied or put back.
        if not has_rows:
            raise _NeedsFullRead

    def _batches(
        self, read: Reader, watch: CursorWatch | None, most_rows: int | None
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

    @contextmanager
    def _naming_the_source(self) -> Iterator[None]:
        try:
            yield
        except (SourceError, OSError) as error:
            where = self.site.where("sources", self.name)
            raise SourceError(f'{where}: source "{self.name}" could not be read: {error}') from None

    def _merge(self) -> Merge:
        dated_parts = None
        if self._dating and self.published and self.published.dating == self._dating:
            dated_parts = self.published.parts
        finisher = Finisher(self.part_store, self.now, bool(self._source.lastmod_from), dated_parts)
        return Merge(self._source, self._normaliser, finisher, self._parent, self._tick)

    def _tick(self) -> None:
        self.progress(f"{self.name}: storing pages")

    def _snapshot(self, merged: Merged, watch: CursorWatch | None, *, full_read_at: float | None) -> Snapshot:
        tallies: dict[str, Tally] = defaultdict(Tally)
        for part in merged.parts:
            for culture, tally in part.tallies.items():
                tallies[culture] += tally
        return Snapshot(
            recipe=self._recipe,
            parts=merged.parts,
            tallies=dict(sorted(tallies.items())),
            hashing=hash_signature(),
            written_by=pl.__version__,
            hiding_pages=merged.hiding_pages,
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
        return recipe_of(self.site, self.name, self.cultures)

    @cached_property
    def _normaliser(self) -> Normaliser:
        return Normaliser(self.site, self.name, self.cultures, now=self._moment)

    @cached_property
    def _parent(self) -> Snapshot | None:
        """The published snapshot, if this read can be merged into it."""
        published = self.published
        if published is None or published.recipe != self._recipe:
            return None
        return (
            published
            if not published.hiding_pages or self.part_store.objects.is_intact(published.hiding_pages)
            else None
        )

    @cached_property
    def _dating(self) -> str | None:
        """Without a `key`, a page's key is its path, so another template would make every page look new."""
        source = self._source
        if not source.lastmod_from:
            return None
        return digest_of_json([source.lastmod_from, source.key or source.path, source.columns])
