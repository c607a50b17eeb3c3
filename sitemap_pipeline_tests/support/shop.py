"""A small site to test on, and the steps of a generation without Dagster around them."""

import gzip
import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from uuid import uuid4

import yaml

from sitemap_pipeline.generation import building, reading, releasing
from sitemap_pipeline.generation.activity import activity_of
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.generation.sweep import sweep
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.site_store import SiteStore, open_site
from sitemap_pipeline_tests.support.crawler import read_pages
from sitemap_pipeline_tests.support.services import COMMAND

ORIGIN = "https://example.com"
EN_DE = {"en": {"prefix": ""}, "de": {}}
ENDLESS = "with recursive n(id) as (select 1 union all select id + 1 from n) select max(id) id, 'a' slug from n"
ITEMS = {"query": "select * from items", "key": "id", "path": "/p/{slug}"}


class Clock:
    def __init__(self):
        self.ahead = 0

    def __call__(self):
        return time.time() + self.ahead


class Shop:
    def __init__(self, folder, store=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.file, self.store, self.clock = folder, folder / "sitemap.yaml", store, Clock()
        self.rows([])
        self.site()

    def site(self, source=None, *, settings=None, **top):
        """`source` changes the one source, `items`; a None in it removes that key."""
        items = {key: value for key, value in (ITEMS | (source or {})).items() if value is not None}
        site = {"databases": {"main": "sqlite:///shop.db"}, "sources": {"items": items}} | top
        site["settings"] = {"canonical_origin": ORIGIN} | (settings or {})
        self.file.write_text(yaml.safe_dump(site, sort_keys=False))
        return self.reopen()

    def reopen(self):
        opened = open_site(self.file)
        self.site_store = SiteStore(opened.site, self.store or opened.store, clock=self.clock)
        return self

    def rows(self, rows, table="items"):
        """Dicts, or slugs. A row without an id gets its position."""
        rows = [{"id": at} | (row if isinstance(row, dict) else {"slug": row}) for at, row in enumerate(rows, 1)]
        names = list(dict.fromkeys(name for row in rows for name in row)) or ["id", "slug"]
        with closing(sqlite3.connect(self.folder / "shop.db")) as database, database:
            database.execute("pragma synchronous = off")
            database.execute(f"drop table if exists {table}")
            database.execute(f"create table {table} ({', '.join(names)})")
            values = [[json.dumps(v) if isinstance(v, list | dict) else v for v in map(r.get, names)] for r in rows]
            database.executemany(f"insert into {table} values ({', '.join('?' * len(names))})", values)
        return self

    def ids(self, ids):
        return self.rows({"id": number, "slug": number} for number in ids)

    def save(self, **values):
        self.site_store.settings.save(values)
        return self

    def begin(self):
        return Run.begin(self.site_store, str(uuid4()))

    def read(self, run, *, sources=None, cultures=None, changes_only=False):
        chosen = run.sources if sources is None else sources
        reads = (reading.read_source(run, source, cultures, changes_only=changes_only) for source in chosen)
        return list(filter(None, reads))

    def built(self, **chosen):
        """Returns the run, and leaves what it built in `candidate`."""
        run = self.begin()
        self.candidate = building.build_set(run, self.read(run, **chosen))
        return run

    def validated(self, *, allow_drop=False, **chosen):
        """Returns the run, and leaves the gate's answer in `receipt`."""
        run = self.built(**chosen)
        self.check(run, allow_drop=allow_drop)
        return run

    def check(self, run, **options):
        self.receipt = releasing.check_set(run, self.candidate, **options).demand_pass()

    def generate(self, **options):
        self.changed = releasing.publish_set(self.validated(**options), self.receipt)
        return self

    def restore(self, number=None):
        return self.site_store.publications.restore(run_id=str(uuid4()), number=number)

    def sweep(self, **options):
        return sweep(self.site_store, **options)

    @property
    def manifest(self):
        return self.site_store.publications.current().manifest

    @property
    def written(self):
        return self.candidate.files_written

    def activities(self):
        """Of the set that was built last."""
        return activity_of(self.site_store.store, Manifest.load(self.site_store.store, self.candidate.manifest))

    def activity(self, source="items"):
        return self.activities()[source].total

    def stored(self):
        return {chunk.name: self.site_store.store.get(chunk.object_key).data for chunk in self.manifest.chunks}

    def files(self):
        return {name: gzip.decompress(data).decode() for name, data in self.stored().items()}

    def text(self):
        return "".join(self.files().values())

    def pages(self):
        """By path. No URL may be there twice."""
        found = [
            page for name, text in self.files().items() if "-news-" not in name for page in read_pages(text.encode())
        ]
        assert len(found) == len(dict(found))
        return {re.sub(f"^{ORIGIN}", "", loc): page for loc, page in found}

    def paths(self):
        return sorted(self.pages())

    def cli(self, *words, status=0, **options):
        done = subprocess.run([*COMMAND, *map(str, words)], cwd=self.folder, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        done.json = json.loads(done.stdout) if "--json" in words else None
        return done
