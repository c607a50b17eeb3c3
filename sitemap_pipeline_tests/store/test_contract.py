from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from sitemap_pipeline.errors import Conflict
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.store.folder import FolderStore
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline.store.s3 import S3Store


@pytest.fixture(params=["folder", "minio", "memory"])
def any_store(request, tmp_path):
    if request.param == "memory":
        return MemoryStore()
    return FolderStore(tmp_path) if request.param == "folder" else S3Store(request.getfixturevalue("bucket"), "a/")


def test_bytes_are_kept_by_key(any_store):
    assert any_store.get("a/one") is None
    for key in ("a/one", "a/two", "ab/three"):
        any_store.put(key, key.encode())
    any_store.delete(["a/two", "a/never"])
    assert any_store.get("a/one").data == b"a/one"
    assert [each.key for each in any_store.list("a/")] == ["a/one"]
    assert list(any_store.list("none/")) == []


def test_a_listing_gives_the_size_and_a_version_that_follows_the_bytes(any_store):
    any_store.put("a/deep/one", b"first")
    [first] = any_store.list("a/")
    assert (first.key, first.size) == ("a/deep/one", 5)
    assert list(any_store.list("")) == [first]
    any_store.put("a/deep/one", b"other")
    [second] = any_store.list("a/")
    assert second.version != first.version


def test_a_swap_needs_the_version_that_is_there(any_store):
    any_store.swap("cell", b"1", expected=None)
    first = any_store.get("cell").version
    any_store.swap("cell", b"2", expected=first)
    for stale in (None, first):
        with pytest.raises(Conflict):
            any_store.swap("cell", b"3", expected=stale)
    assert any_store.get("cell").data == b"2"


def test_one_of_eight_racing_swaps_wins(any_store):
    def attempt(data, expected):
        with suppress(Conflict):
            any_store.swap("cell", data, expected=expected)
            return data

    for round_ in range(8):
        found = any_store.get("cell")
        with ThreadPoolExecutor(8) as pool:
            results = pool.map(attempt, [b"%d %d" % (round_, n) for n in range(8)], [found and found.version] * 8)
        assert list(filter(None, results)) == [any_store.get("cell").data]


def test_a_listing_of_several_pages_is_whole(bucket):
    store, requests = S3Store(bucket, "a/"), []

    def ask_for_short_pages(params, **_):
        params["MaxKeys"] = 4
        requests.append(params)

    store._client.meta.events.register("before-parameter-build.s3.ListObjectsV2", ask_for_short_pages)
    keys = [f"many/{number}" for number in range(10)]
    for key in keys:
        store.put(key, b"")
    assert sorted(each.key for each in store.list("many/")) == keys
    assert len(requests) == 3


def test_writes_from_several_threads_are_all_listed(any_store):
    keys = [f"many/{number:02}" for number in range(20)]
    list(in_parallel(lambda key: any_store.put(key, b""), keys, threads=4))
    assert sorted(each.key for each in any_store.list("many/")) == keys


def test_the_probe_passes_and_leaves_nothing(any_store):
    any_store.probe()
    assert list(any_store.list("probes/")) == []
