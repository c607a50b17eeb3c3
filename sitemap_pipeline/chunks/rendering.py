"""Write planned chunks as gzip bytes.

The chunks of different cultures that cover the same keys are written together. Their entries often differ only in the
base URL at the start, so the rest of each entry is put together once for all of them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

import polars as pl
from isal import isal_zlib

from sitemap_pipeline.chunks.entries import Entries, Group, text_of
from sitemap_pipeline.chunks.options import Options
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.windows import Window
from sitemap_pipeline.protocol import url_columns, xml
from sitemap_pipeline.publication.manifest import Chunk

GZIP_LEVEL = 1

# Small files share a batch until it has this many URLs or files, or each would load a whole part for its few rows.
_BATCH_URLS = 20_000
_BATCH_FILES = 200
# The text of this many bytes of entries is in memory at a time, for each batch.
_SLICE_BYTES = 4 << 20
_GZIP_BLOCK_BYTES = 128 << 10


def in_batches(chunks: Sequence[Chunk]) -> Iterator[list[Chunk]]:
    """Group one source's chunks into batches for `render`. Chunks whose keys overlap are in the same one."""
    batch: list[Chunk] = []
    for chunk in sorted(chunks, key=lambda chunk: chunk.first_key):
        is_full = sum(each.urls for each in batch) > _BATCH_URLS or len(batch) > _BATCH_FILES
        if is_full and chunk.first_key > min(each.last_key for each in batch):
            yield batch
            batch = []
        batch.append(chunk)
    if batch:
        yield batch


def render(source: SourcePages, chunks: Sequence[Chunk], options: Options) -> list[bytes]:
    """Return the gzip bytes of each chunk of one batch. Each window that they need is loaded once."""
    files = [_GzipFile() for _ in chunks]
    numbers = {number for chunk in chunks for number in source.numbers_between(chunk.first_key, chunk.last_key)}
    for number in sorted(numbers):
        _write_window(source.window(number), chunks, files, options)
    return [file.finish() for file in files]


def _write_window(window: Window, chunks: Sequence[Chunk], files: Sequence["_GzipFile"], options: Options) -> None:
    """Add to each chunk's file the entries that this window has for it, a slice of slots at a time."""
    maker = options.maker(window)
    series = {(chunk.culture, chunk.news) for chunk in chunks}
    entries_of = {(culture, news): maker.entries(culture, news=news) for culture, news in series}
    spans = [range(bisect_left(window.keys, c.first_key), bisect_right(window.keys, c.last_key)) for c in chunks]
    step = max(1, _SLICE_BYTES // max(chunk.size // chunk.urls for chunk in chunks))
    for start in range(min(span.start for span in spans), max(span.stop for span in spans), step):
        texts = _SliceTexts(slice(start, start + step))
        for chunk, span, file in zip(chunks, spans, files, strict=True):
            entries = entries_of[chunk.culture, chunk.news]
            first, stop = max(span.start, start), min(span.stop, start + step)
            listed = entries.listed[first:stop]
            if listed.any():
                lines = texts.of(entries)[first - start : stop - start]
                lines = lines if listed.all() else lines.filter(listed)
                file.write(url_columns.joined(lines, entries.start, xml.ENTRY_END))


class _SliceTexts:
    """The text of the entries in one slice of a window's slots, from after the base URL to before the end tag.

    Each group of pieces is written once, and so is the whole text of cultures that have the same groups.
    """

    def __init__(self, slots: slice) -> None:
        self._slots = slots
        self._group_texts: dict[Group, pl.Series] = {}
        self._last_groups: tuple[Group, ...] = ()
        self._last_text = pl.Series(dtype=pl.String)

    def of(self, entries: Entries) -> pl.Series:
        if entries.groups != self._last_groups:
            for group in entries.groups:
                if group not in self._group_texts:
                    self._group_texts[group] = text_of(group, self._slots)
            texts = [self._group_texts[group] for group in entries.groups]
            self._last_text = pl.select(pl.concat_str(map(pl.lit, texts))).to_series() if len(texts) > 1 else texts[0]
            self._last_groups = entries.groups
        return self._last_text


class _GzipFile:
    """A sitemap file that is compressed as its entries are written.

    The compressor gets blocks of one size, because its output may depend on how the input is divided.
    """

    def __init__(self) -> None:
        self._compressor = isal_zlib.compressobj(GZIP_LEVEL, wbits=31)
        self._pending = bytearray(xml.URLSET_START)
        self._output: list[bytes] = []

    def write(self, texts: Iterable[bytes]) -> None:
        for whole_text in texts:
            text = memoryview(whole_text)
            while len(self._pending) + len(text) >= _GZIP_BLOCK_BYTES:
                room = _GZIP_BLOCK_BYTES - len(self._pending)
                block = self._pending + text[:room] if self._pending else text[:room]
                self._output.append(self._compressor.compress(block))
                self._pending.clear()
                text = text[room:]
            self._pending += text

    def finish(self) -> bytes:
        self._output.append(self._compressor.compress(self._pending + xml.URLSET_END))
        self._output.append(self._compressor.flush())
        return b"".join(self._output)
