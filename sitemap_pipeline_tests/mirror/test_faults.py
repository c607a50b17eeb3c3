"""The mirror fails, dies or is overtaken at each of its operations in turn."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import count

import pytest
from lxml import etree

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.mirror import writing
from sitemap_pipeline.mirror.folder import FolderDestination
from sitemap_pipeline.mirror.status import mirror_status
from sitemap_pipeline.mirror.updating import update_mirror
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.faults import Crash, FailAt
from sitemap_pipeline_tests.support.mirrors import Bucket
from sitemap_pipeline_tests.support.shop import ITEMS, Shop

SMALL, LARGE = {"https://example.com/p/a"}, {"https://example.com/p/b", "https://example.com/about"}


@pytest.fixture
def shop(tmp_path):
    """These tests restore and mirror hundreds of times. Only the destination fails, so the store is in memory."""
    return Shop(tmp_path, MemoryStore())


def two_publications(shop, place):
    """Each restore then changes one chunk, and adds or removes a chunk and an index. The large set is mirrored."""
    shop.clock.ahead = -10_000
    shop.site(publish_to=place.address).rows(["a"]).generate()
    shop.site(publish_to=place.address, sources={"items": ITEMS, "static": {"pages": ["/about"]}})
    shop.rows(["b"]).generate()
    shop.site_store.store.threads = 1
    update_mirror(shop.site_store)


def assert_each_index_names_whole_files(place):
    files = place.files()
    roots = {name: etree.fromstring(data) for name, data in files.items() if name.endswith(".xml")}
    assert b"Sitemap: https://example.com/sitemap.xml" in files["robots.txt"] and "sitemap.xml" in roots
    for root in roots.values():
        for loc in root.iterfind("{*}sitemap/{*}loc"):
            assert len(roots[loc.text.rpartition("/")[2]]) > 0


def assert_holds_exactly(place, pages):
    assert place.crawl() == pages
    assert len(place.files()) == (4 if pages == SMALL else 6)


def only_changes(hook):
    return lambda operation, name, when: hook(operation, name, when) if operation in ("write", "delete") else None


def fail_each_moment(shop, place, operations, error, choose=lambda hook: hook):
    """Returns how many moments there were."""
    two_publications(shop, place)
    for moment in count():
        fired = []
        for pages in (SMALL, LARGE):
            shop.restore()
            failure = FailAt(moment, error)
            operations.hook = choose(failure)
            with suppress(type(error)):
                update_mirror(shop.site_store)
            operations.hook = None
            fired.append(failure.fired)
            assert_each_index_names_whole_files(place)
            expected_state = "behind" if isinstance(error, Crash) else "failed"
            assert mirror_status(shop.site_store).state == (expected_state if failure.fired else "current")
            update_mirror(shop.site_store)
            assert_holds_exactly(place, pages)
            assert mirror_status(shop.site_store).state == "current"
        if not any(fired):
            break
    return moment


@pytest.mark.parametrize("error", [StoreError("No."), Crash()], ids=["fails", "dies"])
def test_no_operation_on_a_folder_leaves_a_broken_index(shop, out, operations, error):
    assert fail_each_moment(shop, out, operations, error) > 30


def test_no_write_to_a_bucket_leaves_a_broken_index(shop, bucket, operations):
    assert fail_each_moment(shop, Bucket(bucket), operations, StoreError("No."), only_changes) > 10


def test_a_first_mirror_that_dies_is_taken_up_where_it_stopped(shop, out, operations, monkeypatch):
    monkeypatch.setattr(writing, "_BATCH_FILES", 2)
    shop.site(publish_to="out", settings={"urls_per_file": 1}).ids(range(6)).generate()
    shop.site_store.store.threads = 1
    # The claim, two chunks, the saved inventory and a third chunk are written.
    operations.hook = only_changes(FailAt(10, Crash()))
    with pytest.raises(Crash):
        update_mirror(shop.site_store)
    operations.hook = None
    assert len(out.files()) == 3 and "sitemap.xml" not in out.files()
    assert update_mirror(shop.site_store).written == 4 + 3 and len(out.crawl()) == 6


class Overtake:
    """At the nth write or deletion, before it is sent, a newer mirror runs from start to end."""

    def __init__(self, moment, newer):
        self.left, self.newer, self.fired = moment, newer, False

    def __call__(self, operation, name, when):
        if when == "before" and operation in ("write", "delete") and not self.fired:
            self.left -= 1
            if self.left == -1:
                self.fired = True
                self.newer()


@pytest.mark.parametrize("start", [LARGE, SMALL], ids=["removing", "adding"])
def test_a_slow_mirror_ends_on_the_newest_set(shop, place, operations, monkeypatch, start):
    """The newer run undoes the slow one's change. That is the hard case, since an ETag returns with its bytes."""
    monkeypatch.setattr(FolderDestination, "locked", lambda destination: nullcontext())
    two_publications(shop, place)
    if start == SMALL:
        shop.restore()
        update_mirror(shop.site_store)

    def newer():
        shop.restore()
        update_mirror(shop.site_store)

    for moment in count():
        shop.restore()
        operations.hook = overtake = Overtake(moment, newer)
        update_mirror(shop.site_store)
        if not overtake.fired:
            break
        assert_holds_exactly(place, start)
        assert mirror_status(shop.site_store).state == "current"
    assert moment > 5


def test_a_slow_write_never_lands_on_a_newer_file(shop, bucket, operations):
    place = Bucket(bucket)
    shop.clock.ahead = -100
    update_mirror(shop.site(publish_to=place.address).ids([1]).generate().site_store)
    shop.site_store.store.threads = 1
    overtake = Overtake(1, lambda: update_mirror(shop.ids([3]).generate().site_store))
    seen = []

    def watch(operation, name, when):
        was_overtaken = overtake.fired
        overtake(operation, name, when)
        if was_overtaken:
            seen.append(place.object("sitemap-items-en-us-1.xml")["Body"].read())

    operations.hook = watch
    update_mirror(shop.ids([2]).generate().site_store)
    assert seen and not any(b"/p/2" in data for data in seen)
    assert place.crawl() == {"https://example.com/p/3"}


def test_mirrors_that_run_at_once_all_succeed(shop, place):
    two_publications(shop, place)
    shop.restore()
    start = threading.Barrier(3)

    def run(_):
        start.wait(60)
        return update_mirror(shop.site_store).urls

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [1, 1, 1]
    assert_holds_exactly(place, SMALL)
