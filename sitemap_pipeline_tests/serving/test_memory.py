"""The app's memory while clients stall."""

import asyncio
import gzip
import tempfile
import tracemalloc
from random import Random

import pytest

from sitemap_pipeline.serving import responses
from sitemap_pipeline.serving.app import App
from sitemap_pipeline.serving.cache import ChunkCache

FILES = 10


class StalledReader:
    """A client that takes the first piece of a file, and the rest only once it is told to."""

    def __init__(self, app, name, accepted, go_on):
        self.pieces, self.is_whole, self.stalled, self._go_on = [], False, asyncio.Event(), go_on
        headers = [(b"host", b"example.com"), (b"accept-encoding", accepted)]
        scope = {"type": "http", "method": "GET", "path": f"/{name}", "headers": headers}
        self.request = asyncio.create_task(app(scope, None, self._take))

    async def _take(self, message):
        if message["type"] == "http.response.start":
            self.status = message["status"]
        else:
            self.pieces.append(message["body"])
            self.is_whole = not message.get("more_body")
            self.stalled.set()
            await self._go_on.wait()


@pytest.fixture
def stored(shop, monkeypatch):
    monkeypatch.setattr(responses, "PIECE_BYTES", 2048)
    random = Random(1)
    shop.site(settings={"urls_per_file": 300}).rows(random.randbytes(900).hex() for _ in range(300 * FILES))
    return shop.generate().stored()


async def stall_then_finish(app, names, accepted):
    """The readers, and the bytes of memory that they and the app held while all were stalled."""
    go_on, readers = asyncio.Event(), []
    await StalledReader(app, "robots.txt", accepted, go_on).stalled.wait()
    tracemalloc.start()
    for name in names:
        readers.append(StalledReader(app, name, accepted, go_on))
        await readers[-1].stalled.wait()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    go_on.set()
    await asyncio.gather(*(reader.request for reader in readers))
    return readers, held


@pytest.mark.parametrize(("accepted", "files_that_fit"), [(b"gzip", 2), (b"gzip", 0), (b"identity", 2)])
def test_stalled_readers_hold_no_file_in_memory_and_still_get_it_whole(shop, stored, accepted, files_that_fit):
    largest, names = max(map(len, stored.values())), [*stored, *stored, *stored]
    app = App([shop.site_store])
    app.cache = ChunkCache(files_that_fit * largest + 1)
    readers, held = asyncio.run(stall_then_finish(app, names, accepted))
    for_each_reader = 20_000 if accepted == b"gzip" else 110_000
    assert held < (files_that_fit + 1) * largest + len(names) * for_each_reader
    for name, reader in zip(names, readers, strict=True):
        assert b"".join(reader.pieces) == (stored[name] if accepted == b"gzip" else gzip.decompress(stored[name]))


def test_without_a_temporary_folder_a_displaced_download_is_never_ended_as_whole(shop, stored, tmp_path, monkeypatch):
    app = App([shop.site_store])
    app.cache = ChunkCache(max(map(len, stored.values())))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    first, second = list(stored)[:2]
    readers, _ = asyncio.run(stall_then_finish(app, [first, second, first], b"gzip"))
    assert [reader.is_whole for reader in readers] == [False, False, True]
    assert b"".join(readers[2].pieces) == stored[first]


@pytest.mark.parametrize("accepted", [b"gzip", b"identity"])
def test_stalled_downloads_are_limited_and_hold_up_no_other_answer(shop, stored, accepted):
    app, name = App([shop.site_store]), next(iter(stored))

    async def status_of(method, path):
        return (await app.answer(method, path, {b"host": b"example.com", b"accept-encoding": accepted})).status

    async def statuses():
        go_on, readers = asyncio.Event(), []
        for _ in range(300):
            readers.append(StalledReader(app, name, accepted, go_on))
            await readers[-1].stalled.wait()
        assert [reader.status for reader in readers] == [200] * 256 + [503] * 44
        others = [("HEAD", f"/{name}"), ("GET", "/robots.txt"), ("GET", "/sitemap.xml")]
        assert [await status_of(*request) for request in others] == [200, 200, 200]
        readers[0].request.cancel()
        await asyncio.wait([readers[0].request])
        assert await status_of("GET", f"/{name}") == 200

    asyncio.run(statuses())
