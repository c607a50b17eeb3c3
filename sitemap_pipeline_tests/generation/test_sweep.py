from collections import Counter
from uuid import uuid4

import pytest

from sitemap_pipeline.errors import Conflict, Damaged, Refused, RunActive
from sitemap_pipeline.generation import building, releasing
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.publication.lock import LEASE_SECONDS, RunLock
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.faults import Hooked, contents
from sitemap_pipeline_tests.support.shop import Shop


def test_the_store_stays_bounded_over_200_publications(tmp_path):
    shop, sizes = Shop(tmp_path, MemoryStore()).site(settings={"urls_per_file": 2}), []
    for number in range(200):
        shop.ids(range(number, number + 1 + number % 5)).generate().sweep(grace=0)
        sizes.append(len(contents(shop.site_store.store)))
    assert max(sizes[100:]) <= max(sizes[:20]) + 2 < 40
    assert shop.restore().manifest.urls == 4


def test_foreign_files_survive(tmp_path, store):
    shop = Shop(tmp_path, store)
    foreign = dict.fromkeys(
        ("notes.txt", "chunks/notes.txt", "chunks/1-abc", f"chunks/old/0-{'a' * 64}", "pins/a.json"), b"mine"
    )
    for key, data in foreign.items():
        store.put(key, data)
    for number in range(3):
        shop.ids([number]).generate()
    shop.clock.ahead = 7200
    assert shop.sweep() > 0
    assert foreign.items() <= contents(store).items()
    assert sum(key.startswith("chunks/") and key not in foreign for key in contents(store)) == 2


def test_a_sweep_cannot_take_a_chunk_that_a_run_writes_again(tmp_path, store):
    """The sweep has chosen the old chunk of row 1, and is about to delete it when a run publishes the same bytes."""
    shop = Shop(tmp_path, store).ids([1]).generate().ids([2]).generate().ids([3]).generate()

    def publish_meanwhile(operation, key, when):
        if (operation, when) == ("delete", "before") and key[0].startswith("chunks/"):
            shop.ids([1]).generate()

    sweeper = Shop(tmp_path / "sweeper", Hooked(store, publish_meanwhile))
    sweeper.clock.ahead = 5
    sweeper.sweep(grace=0)
    assert shop.paths() == ["/p/1"]


def test_a_sweep_between_validation_and_the_flip_takes_nothing_of_the_new_set(tmp_path, store):
    shop = Shop(tmp_path, store).site(settings={"urls_per_file": 1}).ids([1, 2]).generate()
    run = shop.ids([1, 3]).validated()
    shop.clock.ahead = 7200
    shop.sweep()
    releasing.publish_set(run, shop.receipt)
    assert shop.paths() == ["/p/1", "/p/3"]


def test_what_an_active_run_needs_is_kept(shop):
    shop.ids([1]).generate()
    run = Run.begin(shop.ids([2]).site_store, str(uuid4()))
    reads = shop.read(run)
    shop.clock.ahead = 3 * 86_400
    shop.sweep(active=[run.id])
    assert shop.site_store.work.pin(run.id).read().settings
    releasing.publish_set(run, releasing.check_set(run, building.build_set(run, reads)).demand_pass())
    shop.sweep()
    assert shop.generate(sources=[]).paths() == ["/p/2"]


def test_runs_that_keep_failing_leave_nothing_for_good(shop):
    shop.ids(range(200)).generate()
    for number in range(3):
        with pytest.raises(Refused):
            shop.ids([number]).generate()
    abandoned = shop.validated(allow_drop=True)
    shop.clock.ahead = 2 * 86_400
    shop.sweep()
    assert Counter(key.partition("/")[0] for key in contents(shop.site_store.store))["chunks"] == 1
    with pytest.raises((Conflict, Refused, Damaged)):
        releasing.publish_set(abandoned, shop.receipt)
    assert len(shop.paths()) == 200


def test_the_lock_names_its_holder_and_lapses(shop):
    lock = RunLock(shop.site_store.store, clock=shop.clock)
    lock.take("first")
    with pytest.raises(RunActive, match="first"):
        lock.take("second")
    shop.clock.ahead = LEASE_SECONDS + 1
    lock.take("second")
    lock.release("first")
    assert lock.holder() == "second"


def test_a_run_that_lost_the_lock_cannot_overwrite_the_run_that_took_it(shop):
    slow = Run.begin(shop.ids([1]).site_store, str(uuid4()))
    draft = building.plan_set(slow, shop.read(slow))
    shop.ids([2]).generate()
    candidate = building.assemble(slow, draft, [building.render_batches(slow, draft, draft.batches())])
    receipt = releasing.check_set(slow, candidate).demand_pass()
    with pytest.raises(Conflict):
        releasing.publish_set(slow, receipt)
    assert shop.paths() == ["/p/2"]
