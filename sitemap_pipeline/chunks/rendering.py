"""Write planned chunks as gzip bytes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

import polars as pl
from isal import isal_zlib

from sitemap_pipeline.chunks.entries import Entries, Group, text_of
from sitemap_pipeline.chunks.options import Options
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.protocol import url_columns, xml
from sitemap_pipeline.publication.manifest import Chunk

GZIP_LEVEL = 1

_SLICE_BYTES = 4 << 20
_BLOCK_BYTES = 128 << 10


def in_batches(chunks: Sequence[Chunk]) -> Iterator[list[Chunk]]:
    """Group one source's chunks whose keys overlap, so that their pages are read and written out once."""
    batch: list[Chunk] = []
    for chunk in sorted(chunks, key=lambda chunk: chunk.first_key):
        overlaps = batch and chunk.first_key <= min(each.last_key for each in batch)
        # Small files also go together, or each would read a whole part for its few rows.
        if batch and not overlaps and (sum(each.urls for each in batch) > 20_000 or len(batch) > 200):
            yield batch
            batch = []
        batch.append(chunk)
    if batch:
        yield batch


def render(source: SourcePages, chunks: Sequence[Chunk], options: Options) -> list[bytes]:
    files = [_Gzip() for _ in chunks]
    step = max(1, _SLICE_BYTES // max(chunk.size // chunk.urls for chunk in chunks))
    numbers = {number for chunk in chunks for number in source.numbers_between(chunk.first_key, chunk.last_key)}
    for window in map(source.window, sorted(numbers)):
        maker = options.maker(window)
        spans = [
            (bisect_left(window.keys, chunk.first_key), bisect_right(window.keys, chunk.last_key)) for chunk in chunks
        ]
        entries = {each: maker.entries(each[0], news=each[1]) for each in {(c.culture, c.news) for c in chunks}}
        for start in range(min(first for first, _ in spans), max(end for _, end in spans), step):
            texts = _Texts(slice(start, start + step))
            for chunk, (first, end), file in zip(chunks, spans, files, strict=True):
                own, rows = entries[chunk.culture, chunk.news], slice(max(first, start), min(end, start + step))
                if (listed := own.listed[rows]).any():
                    lines = texts.of(own)[rows.start - start : rows.stop - start]
                    lines = lines if listed.all() else lines.filter(listed)
                    # All that differs between cultures with the same rows is what stands between them.
                    file.write(url_columns.joined(lines, own.start, xml.ENTRY_END))
    return [file.finish() for file in files]


class _Texts:
    def __init__(self, rows: slice) -> None:
        self._rows = rows
        self._groups: dict[Group, pl.Series] = {}
        self._last: tuple[tuple[Group, ...], pl.Series] | None = None

    def of(self, entries: Entries) -> pl.Series:
        if self._last is None or self._last[0] != entries.groups:
            for group in entries.groups:
                if group not in self._groups:
                    self._groups[group] = text_of(group, self._rows)
            texts = [self._groups[group] for group in entries.groups]
            whole = pl.select(pl.concat_str(map(pl.lit, texts))).to_series() if len(texts) > 1 else texts[0]
            self._last = entries.groups, whole
        return self._last[1]


class _Gzip:
    """Compresses in blocks of one size, because the output may depend on how the input is divided."""

    def __init__(self) -> None:
        self._compressor = isal_zlib.compressobj(GZIP_LEVEL, wbits=31)
        self._pending = bytearray(xml.URLSET_START)
        self._output: list[bytes] = []

    def write(self, texts: Iterable[bytes]) -> None:
        for text in (memoryview(each) for each in texts):
            while len(text) >= (room := _BLOCK_BYTES - len(self._pending)):
                block = self._pending + text[:room] if self._pending else text[:room]
                self._output.append(self._compressor.compress(block))
                self._pending.clear()
                text = text[room:]
            self._pending += text

    def finish(self) -> bytes:
        self._output += self._compressor.compress(self._pending + xml.URLSET_END), self._compressor.flush()
        return b"".join(self._output)
