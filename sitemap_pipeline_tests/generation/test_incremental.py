"""After any edits and runs, the served pages are those of one run from nothing."""

import sqlite3
from contextlib import closing, suppress
from copy import copy
from datetime import UTC, datetime
from random import Random

import pytest

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.sources import part_cutting, sorting
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.shop import Shop

CULTURES = {"en": {"prefix": ""}, "de": {}, "fr": {"fallback": "de"}}
COLUMNS = "id, culture, slug, lastmod, hidden, hide_children, news_title, news_date, updated"
SOURCE = {
    "query": f"select {COLUMNS} from items",
    "key": "id",
    "path": "/{slug}",
    "incremental": {"cursor": "updated", "lag_seconds": 0, "full_every_hours": 500},
    "news": {"name": "News"},
    "max_drop_percent": 100,
}
SECTIONS = ["a", "b", "de", "a/b"]


class Catalogue:
    """Random edits of one table. A row that an edit touches gets a later `updated`."""

    def __init__(self, shop, seed):
        self.shop, self.random, self.updated = shop, Random(seed), 0
        self.is_translated = seed % 3 > 0
        self.has_lost_rows = False
        self.sql("drop table items")
        self.sql(f"create table items ({COLUMNS})")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.shop.folder / "shop.db")) as database, database:
            database.execute("pragma synchronous = off")
            return database.execute(statement, values).fetchall()

    def time(self, hours):
        return datetime.fromtimestamp(self.shop.clock() + hours * 3600, UTC).strftime("%Y-%m-%dT%H:00:00Z")

    def slug(self):
        section = self.random.choice(SECTIONS)
        return self.random.choice([section, f"{section}/{self.random.randrange(12)}", str(self.random.randrange(400))])

    def culture(self):
        return self.random.choice([None, "en", "de", "de", "fr", "x-default"]) if self.is_translated else None

    def change(self, **values):
        """Changes one row."""
        self.updated += 1
        for (rowid,) in self.random.sample(rows := self.sql("select rowid from items"), min(len(rows), 1)):
            assignments = ", ".join(f"{name} = ?" for name in values)
            self.sql(
                f"update items set {assignments}, updated = ? where rowid = ?", *values.values(), self.updated, rowid
            )

    def insert(self):
        self.updated += 1
        values = self.random.randrange(40), self.culture(), self.slug(), self.updated
        self.sql("insert into items (id, culture, slug, updated) values (?, ?, ?, ?)", *values)

    def edit(self):
        random = self.random
        kind = random.choice(["insert"] * 3 + ["value", "slug", "culture", "hide", "branch", "news", "delete", "key"])
        if kind == "insert":
            self.insert()
        elif kind == "value":
            self.change(lastmod=random.choice([None, "nonsense", self.time(-5), self.time(40)]))
        elif kind == "slug":
            self.change(slug=random.choice([None, self.slug(), self.slug()]))
        elif kind == "culture":
            self.change(culture=self.culture())
        elif kind == "hide":
            self.change(hidden=random.choice([0, 1]))
        elif kind == "branch":
            self.change(slug=random.choice(SECTIONS), hide_children=random.choice([0, 1]))
        elif kind == "news":
            self.change(news_title="Title", news_date=self.time(random.choice([-40, -2, 30])))
        elif kind == "key":
            self.has_lost_rows = True
            self.change(id=random.randrange(40))
        else:
            self.has_lost_rows = True
            first = random.randrange(40)
            self.sql("delete from items where id between ? and ?", first, first + random.choice([0, 0, 15]))


def served(shop):
    """Every entry of every file, whatever the files' boundaries, and the counts of what was left out."""
    files = shop.files()
    entries = sorted(
        (chunk.source, chunk.culture, chunk.news, line)
        for chunk in shop.manifest.chunks
        for line in files[chunk.name].splitlines()[2:-1]
    )
    counts = {
        (source, culture): (tally.rows, tally.urls, dict(tally.left_out), dict(tally.bad_values))
        for source, activity in shop.activities().items()
        for culture, tally in activity.by_culture.items()
    }
    return entries, counts


@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_the_pages_of_one_run_from_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(part_cutting, "PART_ROWS", 6)
    monkeypatch.setattr(sorting, "LOAD_BYTES", 3000 if seed % 2 else 1 << 20)
    site = {
        "sources": {"static": {"pages": ["/a", "/7"]}, "items": SOURCE, "last": {"pages": ["/b/1", "/de/3"]}},
        "cultures": CULTURES,
        "robots": {"disallow": ["/de/a/1"]},
        "settings": {"urls_per_file": 4, "hreflang": seed != 3, "max_drop_percent": 100},
    }
    shop = Shop(tmp_path, MemoryStore()).site(**site)
    catalogue, fresh = Catalogue(shop, seed), copy(shop)
    for _ in range(30):
        catalogue.insert()
    shop.generate()
    for _ in range(10):
        for _ in range(catalogue.random.choice([0, 1, 1, 2, 6])):
            catalogue.edit()
        event = catalogue.random.choice(["nothing"] * 4 + ["restore", "refusal", "later", "one culture", "sweep"])
        if event == "restore" and shop.site_store.publications.pointer().previous:
            shop.restore()
            catalogue.has_lost_rows = True
        elif event == "refusal":
            run = shop.built(changes_only=True)
            shop.site_store.store.delete(
                [each.key for each in shop.site_store.store.list(f"chunks/{run.pointer.sequence}-")]
            )
            with suppress(Refused):
                shop.check(run)
        elif event == "later":
            shop.clock.ahead += catalogue.random.choice([10, 30, -25]) * 3600
        elif event == "one culture":
            shop.generate(sources=["items"], cultures=["de"])
        elif event == "sweep":
            shop.sweep(grace=-(10**9))
        # A cursor cannot see a row that has gone, so those are found by a full read.
        by_cursor = not catalogue.has_lost_rows and catalogue.random.random() < 0.7
        shop.generate(changes_only=by_cursor)
        catalogue.has_lost_rows = False
        fresh.store = MemoryStore()
        assert served(shop) == served(fresh.site(**site).generate())
        assert all(tally.rows == tally.urls + sum(tally.left_out.values()) for tally in by_culture(shop))


def by_culture(shop):
    return shop.activities()["items"].by_culture.values()
