"""What is served, against a plain model of what should be.

The model says that a publication has the pages of the one before it, but for the reads that its run made or was
rightly handed, or else that it was restored. The machine calls the step functions that Dagster calls.
"""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation import building, releasing
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.faults import Crash, FailAt, Hooked
from sitemap_pipeline_tests.support.shop import ITEMS, ORIGIN, Shop

CULTURES = ["en", "de", "fr"]
SOME_CULTURES = st.lists(st.sampled_from(CULTURES), min_size=1, unique=True)


@dataclass(frozen=True)
class Published:
    rows: dict
    """By culture, the table as it was when that culture was read."""
    folder: str
    hreflang: bool

    def pages(self):
        """Each URL with its alternates. The static page takes /p/a, and a lower key any other contested slug."""
        groups = [{culture: f"{ORIGIN}/{culture}/p/a" for culture in self.rows}]
        taken = set(groups[0].values())
        for key in range(5):
            urls = {c: f"{ORIGIN}/{c}/{self.folder}/{t[key, c]}" for c, t in self.rows.items() if (key, c) in t}
            groups.append({culture: url for culture, url in urls.items() if url not in taken})
            taken |= set(urls.values())
        pages = {}
        for group in groups:
            default = {"x-default": group["en"]} if "en" in group else {}
            pages |= dict.fromkeys(group.values(), group | default if self.hreflang and len(group) > 1 else {})
        return pages


@dataclass
class Leftover:
    """What a run that published nothing left in Dagster, for a later run to pick up."""

    reads: list
    rows: dict
    folder: str
    era: int
    is_refused: bool = False
    candidate: object = None
    would_publish: Published = None
    settings: tuple = ()


class Site(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.temporary = tempfile.TemporaryDirectory()
        self.shop = Shop(Path(self.temporary.name), Hooked(MemoryStore()))
        self.rows, self.cultures, self.hreflang, self.urls_per_file = {}, CULTURES, True, 50_000
        self.current = self.previous = self.leftover = None
        self.edit_the_site_file("p")
        self.edit(1, "en", "b")
        self.generate()

    def pointer(self):
        return self.shop.site_store.publications.pointer()

    def with_reads(self, reads):
        """What a run publishes: these reads, else the published pages if the site file still fits, else a new read."""
        kept = self.current.rows if self.current and self.current.folder == self.folder else {}
        rows = {culture: reads.get(culture, kept.get(culture, self.rows)) for culture in self.cultures}
        return Published(rows, self.folder, self.hreflang)

    def expect(self, published, before):
        """Other file boundaries make a publication too, so whether there was one is asked of the pointer."""
        if not before.current or self.pointer().current.number != before.current.number:
            self.previous = self.current
        self.current = published

    def leave(self, run, reads, **more):
        rows = {culture: self.rows for read in reads if read.source == "items" for culture in read.cultures}
        self.leftover = Leftover(reads, rows, self.folder, run.pointer.sequence, **more)

    @rule(key=st.integers(0, 4), culture=st.sampled_from(CULTURES), slug=st.sampled_from([None, "a", "b", "c", "d"]))
    def edit(self, key, culture, slug):
        self.rows = {place: each for place, each in (self.rows | {(key, culture): slug}).items() if each}
        self.shop.rows({"id": key, "culture": culture, "slug": slug} for (key, culture), slug in self.rows.items())

    @rule(folder=st.sampled_from("pq"))
    def edit_the_site_file(self, folder):
        self.folder = folder
        sources = {"static": {"pages": ["/p/a"]}, "items": ITEMS | {"path": f"/{folder}/{{slug}}"}}
        self.shop.site(sources=sources, cultures=CULTURES)

    @rule(cultures=SOME_CULTURES, hreflang=st.booleans(), urls_per_file=st.integers(1, 3))
    def change_settings(self, cultures, hreflang, urls_per_file):
        self.shop.save(cultures=cultures, hreflang=hreflang, urls_per_file=urls_per_file)
        self.cultures = [culture for culture in CULTURES if culture in cultures]
        self.hreflang, self.urls_per_file = hreflang, urls_per_file

    @rule(days=st.sampled_from([-400, -1, 0.1, 400]))
    def the_clock_jumps(self, days):
        self.shop.clock.ahead = days * 86_400

    @rule()
    def generate(self):
        before = self.pointer()
        self.shop.generate()
        self.expect(self.with_reads(dict.fromkeys(CULTURES, self.rows)), before)

    @rule(source=st.sampled_from(["items", "static"]), cultures=SOME_CULTURES)
    def backfill(self, source, cultures):
        before = self.pointer()
        self.shop.generate(sources=[source], cultures=cultures)
        self.expect(self.with_reads(dict.fromkeys(cultures if source == "items" else [], self.rows)), before)

    @rule(cultures=SOME_CULTURES)
    def pages_only(self, cultures):
        run = self.shop.begin()
        self.leave(run, self.shop.read(run, sources=["items"], cultures=cultures))

    @rule(is_refused=st.booleans())
    def dry_or_refused_run(self, is_refused):
        run = self.shop.built()
        candidate = self.shop.candidate
        if is_refused:
            with pytest.MonkeyPatch.context() as patch, pytest.raises(Refused, match="gate refused"):
                patch.setattr("sitemap_pipeline.protocol.limits.BYTES_PER_FILE", 10)
                patch.setattr("sitemap_pipeline.validation.inspector.RULES_VERSION", -1)
                self.shop.check(run)
        else:
            self.shop.check(run)
        would_publish = self.with_reads(dict.fromkeys(CULTURES, self.rows))
        self.leave(run, candidate.reads, is_refused=is_refused, candidate=candidate, would_publish=would_publish)
        self.leftover.settings = self.cultures, self.hreflang, self.urls_per_file

    @precondition(lambda self: self.leftover)
    @rule(from_the_gate=st.booleans())
    def execute_again(self, from_the_gate):
        left, before, run = self.leftover, self.pointer(), self.shop.begin()
        is_current = left.era == before.sequence and not left.is_refused and left.folder == self.folder
        from_the_gate = from_the_gate and left.candidate
        if from_the_gate:
            is_current &= left.settings == (self.cultures, self.hreflang, self.urls_per_file)
        try:
            candidate = left.candidate if from_the_gate else building.build_set(run, left.reads)
            releasing.publish_set(run, releasing.check_set(run, candidate).demand_pass())
        except Refused:
            assert not is_current
            return
        # An outdated read passes only where it is the very one that is published, and then adds nothing.
        self.expect(left.would_publish if from_the_gate else self.with_reads(left.rows if is_current else {}), before)
        assert is_current or not from_the_gate

    @rule()
    def restore(self):
        if self.previous is None:
            with pytest.raises(Refused):
                self.shop.restore()
        else:
            self.shop.restore()
            self.current, self.previous = self.previous, self.current

    @rule()
    def sweep(self):
        self.shop.sweep(grace=0)

    @rule(moment=st.integers(0, 260))
    def crash(self, moment):
        before, store = self.pointer(), self.shop.store
        working, store.hook = store.hook, FailAt(moment, Crash())
        with suppress(Crash):
            self.shop.generate()
        store.hook = working
        if self.pointer().sequence != before.sequence:
            self.expect(self.with_reads(dict.fromkeys(CULTURES, self.rows)), before)

    @invariant()
    def crawlers_get_what_the_model_says(self):
        expected = self.current.pages()
        assert crawl(InProcess(self.shop.site_store)) == set(expected)
        assert {ORIGIN + path: page["links"] for path, page in self.shop.pages().items()} == expected

    def teardown(self):
        self.temporary.cleanup()


TestSite = Site.TestCase
TestSite.settings = settings(max_examples=25, stateful_step_count=30)
