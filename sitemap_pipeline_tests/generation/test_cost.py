"""What a run reads and writes follows what changed."""

from collections import Counter

import polars as pl
import pytest

from sitemap_pipeline.chunks import rendering
from sitemap_pipeline.errors import ConfigError, Damaged, Refused
from sitemap_pipeline.generation import building
from sitemap_pipeline.generation.scrubbing import FEWEST_OBJECTS, scrub
from sitemap_pipeline.protocol.url_hashes import hash_signature
from sitemap_pipeline.sources import part_cutting
from sitemap_pipeline.sources.pages import Normaliser
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline.validation import inspector
from sitemap_pipeline_tests.support.faults import Hooked, contents
from sitemap_pipeline_tests.support.shop import EN_DE, Shop

BULK = ("chunks", "parts", "hashes", "details", "summaries")
BY_CURSOR = {"incremental": {"cursor": "updated", "lag_seconds": 0}}


def rows(ids, **more):
    return [{"id": number, "slug": str(number), "updated": number, **more} for number in ids]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Has 100 rows in two cultures, in 10 parts and 20 files."""
    monkeypatch.setattr(part_cutting, "PART_ROWS", 10)
    shop = Shop(tmp_path, Hooked(MemoryStore()))
    shop.site(BY_CURSOR, cultures=EN_DE, settings={"urls_per_file": 10}).rows(rows(range(100))).generate()
    shop.store.log.clear()
    return shop


@pytest.fixture
def normalised(monkeypatch):
    """Counts the rows that are normalised."""
    counts, normalise = [], Normaliser.__call__
    monkeypatch.setattr(Normaliser, "__call__", lambda self, some: counts.append(some.height) or normalise(self, some))
    return counts


def bulk(shop, operation):
    """Counts the large objects that were read or written."""
    folders = (key.partition("/")[0] for each, key in shop.store.log if each == operation)
    return Counter(folder for folder in folders if folder in BULK)


@pytest.mark.parametrize("order", [1, -1])
def test_a_full_read_with_no_change_normalises_fetches_and_writes_nothing(shop, normalised, order):
    assert not shop.rows(rows(range(100))[::order]).generate().changed
    assert (sum(normalised), bulk(shop, "get"), bulk(shop, "put")) == (0, {}, {})


def test_one_edit_costs_one_part_and_its_files(shop, normalised):
    edited = rows(range(100))
    edited[45]["slug"] = "other"
    shop.rows(edited).generate()
    assert (sum(normalised), bulk(shop, "put")["parts"], bulk(shop, "put")["chunks"]) == (10, 1, 2)
    assert bulk(shop, "get")["chunks"] == 2 and bulk(shop, "get")["parts"] <= 2
    assert shop.site_store.publications.pointer().current.changes.model_dump() == {
        "added": 2,
        "removed": 2,
        "changed": 0,
    }


def test_two_rows_that_swap_a_value_are_a_change(shop):
    swapped = rows(range(100))
    swapped[1]["slug"], swapped[2]["slug"] = "2", "1"
    assert shop.rows(swapped).generate().changed


def test_a_cursor_reads_only_new_rows_and_a_full_read_finds_the_deleted(shop, normalised):
    shop.rows(rows(range(1, 102))).generate(changes_only=True)
    assert sum(normalised) == 3 and {"/p/0", "/p/101"} <= set(shop.paths())
    assert "/p/0" not in shop.generate().paths()


def test_a_row_leaves_at_once_when_it_comes_back_hidden(shop):
    shop.rows(rows(range(100), hidden=0)).generate()
    shop.rows([*rows(range(1, 100), hidden=0), {"id": 0, "slug": 0, "updated": 200, "hidden": 1}])
    assert "/p/0" not in shop.generate(changes_only=True).paths()


def test_the_cursor_is_used_only_until_the_last_full_read_is_too_old(shop):
    shop.rows(rows(range(1, 100)))
    for hours, is_listed in ((23, True), (25, False)):
        shop.clock.ahead = hours * 3600
        assert ("/p/0" in shop.generate(changes_only=True).paths()) == is_listed


def test_a_restore_winds_the_cursor_back_and_a_run_that_is_not_published_does_not_move_it(shop):
    shop.rows(rows(range(105))).generate(changes_only=True).restore()
    shop.rows(rows(range(110))).validated(changes_only=True)
    assert len(shop.rows(rows(range(115))).generate(changes_only=True).paths()) == 230


def test_a_thousand_refreshes_leave_the_store_bounded_and_the_restore_point_alone(tmp_path):
    shop, sizes = Shop(tmp_path, MemoryStore()).site(BY_CURSOR), []
    for number in range(1000):
        if number % 100 == 0:
            shop.rows(rows(range(number // 100 + 1)))
        assert shop.generate(changes_only=True).changed == (number % 100 == 0)
        if number % 50 == 49:
            shop.sweep(grace=0)
            sizes.append(len(contents(shop.site_store.store)))
    assert max(sizes[10:]) == max(sizes[:10])
    assert shop.restore().manifest.urls == 9


def test_another_polars_costs_one_slower_run_and_renders_nothing(shop, normalised, monkeypatch, request):
    before, hash_text, write_parquet = shop.stored(), pl.Series.hash, pl.DataFrame.write_parquet
    monkeypatch.setattr(pl, "__version__", "99.0.0")
    monkeypatch.setattr(pl.Series, "hash", lambda self, seed=0: hash_text(self, seed + 7))
    monkeypatch.setattr(pl.DataFrame, "write_parquet", lambda self, file, **_: write_parquet(self, file))
    monkeypatch.setattr(building, "render", lambda *_: pytest.fail("a file was rendered again"))
    hash_signature.cache_clear()
    request.addfinalizer(hash_signature.cache_clear)
    assert not shop.generate().changed and sum(normalised) == 100
    shop.store.log.clear()
    assert not shop.generate().changed and (sum(normalised), bulk(shop, "get")) == (100, {})
    assert shop.stored() == before


def test_another_compressor_changes_no_file_whose_xml_is_the_same(shop, monkeypatch):
    before = shop.stored()
    monkeypatch.setattr(rendering, "GZIP_LEVEL", 0)
    assert (
        not shop.site(BY_CURSOR, cultures=EN_DE, settings={"urls_per_file": 10}, robots={"disallow": "/x"})
        .generate()
        .changed
    )
    assert shop.stored() == before


def rot(shop, key):
    """Damages an object in a way that no listing shows."""
    objects = shop.store.inner._objects
    stored, modified = objects[key]
    objects[key] = stored._replace(data=stored.data[:-3] + b"bad"), modified


@pytest.mark.parametrize("folder", BULK)
def test_housekeeping_finds_rot_and_the_next_run_mends_it(shop, folder):
    before = contents(shop.store)
    key = next(key for key in before if key.startswith(f"{folder}/"))
    rot(shop, key)
    assert scrub(shop.site_store).damaged == [key]
    assert not shop.generate(changes_only=True).changed
    assert shop.store.get(key).data == before[key] and scrub(shop.site_store).damaged == []


def test_housekeeping_reads_every_object_in_turn(shop):
    shop.save(urls_per_file=1).generate().store.log.clear()
    needed = shop.site_store.publications.ledger(shop.site_store.publications.pointer().current).versions.keys()
    for _ in range(len(needed) // FEWEST_OBJECTS + 1):
        assert scrub(shop.site_store).objects_read == FEWEST_OBJECTS
    assert needed <= {key for operation, key in shop.store.log if operation == "get"}


@pytest.mark.parametrize("folder", ["snapshots", "plans", "manifests", "ledgers", "timelines"])
def test_a_record_that_rots_is_written_again_by_the_next_run(shop, folder):
    before = shop.stored()
    rot(shop, next(key for key in contents(shop.store) if key.startswith(f"{folder}/")))
    assert shop.generate().stored() == before == shop.generate().stored()


def test_a_rotten_chunk_that_the_gate_reads_again_is_rebuilt_by_the_next_run(shop, monkeypatch):
    rot(shop, shop.manifest.chunks[0].object_key)
    monkeypatch.setattr(inspector, "RULES_VERSION", -1)
    with pytest.raises(Refused, match="not what was written"):
        shop.generate()
    assert len(shop.generate().paths()) == 200


def test_what_a_cursor_reads_back_costs_no_write(shop):
    shop.site({"incremental": {"cursor": "updated", "lag_seconds": 50}}, cultures=EN_DE, settings={"urls_per_file": 10})
    assert not shop.generate(changes_only=True).changed and not bulk(shop, "put")


@pytest.mark.parametrize("key", [None, " "])
def test_a_changed_row_without_a_key_leads_to_a_full_read(tmp_path, key):
    shop = Shop(tmp_path).site(BY_CURSOR).rows([{"id": key, "slug": "old", "updated": 1}]).generate()
    assert shop.rows([{"id": key, "slug": "new", "updated": 2}]).generate(changes_only=True).paths() == ["/p/new"]


def test_a_table_that_was_put_back_to_before_the_cursor_is_read_in_full(shop):
    assert len(shop.rows(rows(range(80))).generate(changes_only=True).paths()) == 160


def test_a_run_that_meets_rot_fails_and_the_next_one_mends_it(shop):
    for key in contents(shop.store):
        if key.startswith("parts/"):
            rot(shop, key)
    shop.rows(rows(range(101)))
    with pytest.raises(Damaged, match="Generate again"):
        shop.generate(changes_only=True)
    assert len(shop.generate(changes_only=True).paths()) == 202
    assert shop.site_store.work.scrubbed.read().damaged == []


class TestLastmodFrom:
    @staticmethod
    def dates(shop, days, articles, source=None):
        shop.clock.ahead = days * 86_400
        shop.site({"lastmod_from": ["title", "body"], **(source or {})})
        shop.rows({"title": "T", "body": None, "views": days} | article for article in articles).generate()
        today = shop.site_store.publications.pointer().checked_at
        found = {path: page.get("lastmod") for path, page in shop.pages().items()}
        ages = pl.Series(found.values(), dtype=pl.String).str.to_datetime("%Y-%m-%dT%H:%M:%SZ").dt.epoch("s")
        return {path: age and round((today - age) / 86_400) for path, age in zip(found, ages, strict=True)}

    def test_a_page_is_dated_by_the_run_that_saw_it_change_or_appear(self, tmp_path):
        shop, a, b = Shop(tmp_path), {"slug": "a"}, {"slug": "b"}
        assert self.dates(shop, 0, [a, b]) == {"/p/a": None, "/p/b": None}
        b["body"] = "New"
        assert self.dates(shop, 1, [a, b]) == {"/p/a": None, "/p/b": 0}
        assert self.dates(shop, 3, [a, b, {"slug": "c"}]) == {"/p/a": None, "/p/b": 2, "/p/c": 0}
        assert self.dates(shop, 4, [a, b, {"slug": "c"}], {"priority": 0.5}) == {"/p/a": None, "/p/b": 3, "/p/c": 1}

    def test_a_hidden_page_appears_and_a_rows_own_date_wins(self, tmp_path):
        shop, own = Shop(tmp_path), {"slug": "own", "lastmod": "2024-03-05T00:00:00Z"}
        self.dates(shop, 0, [{"slug": "a", "hidden": 1}, own])
        assert self.dates(shop, 1, [{"slug": "a", "hidden": 0}, own | {"title": "New"}])["/p/a"] == 0
        assert shop.pages()["/p/own"]["lastmod"] == own["lastmod"]

    def test_a_wrong_clock_or_a_lost_timeline_costs_no_date_and_none_in_the_future_is_served(self, tmp_path):
        shop, articles = Shop(tmp_path), [{"slug": "a", "body": "New"}]
        self.dates(shop, 0, [{"slug": "a"}])
        self.dates(shop, 2, articles)
        assert self.dates(shop, 1.5, articles) == self.dates(shop, -400, articles) == {"/p/a": None}
        shop.site_store.store.delete([each.key for each in shop.site_store.store.list("timelines/")])
        assert self.dates(shop, 5, articles) == {"/p/a": 3}

    def test_other_columns_invent_no_date_and_a_missing_one_is_an_error(self, tmp_path):
        shop = Shop(tmp_path)
        self.dates(shop, 0, [{"slug": "a"}])
        assert self.dates(shop, 1, [{"slug": "a"}], {"lastmod_from": ["title"]}) == {"/p/a": None}
        with pytest.raises(ConfigError, match="takes lastmod from the column text"):
            self.dates(shop, 2, [{"slug": "a"}], {"lastmod_from": ["text"]})
