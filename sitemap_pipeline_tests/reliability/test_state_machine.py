"""What is served, against a plain model of what should be."""

import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.faults import Crash, FailAt, Hooked
from sitemap_pipeline_tests.support.shop import ITEMS, ORIGIN, Shop

CULTURES = ["en", "de", "fr"]
SOME_CULTURES = st.lists(st.sampled_from(CULTURES), min_size=1, unique=True)


class Site(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.shop = Shop(Path(self.folder.name), Hooked(MemoryStore()))
        self.shop.site(sources={"static": {"pages": ["/p/a"]}, "items": ITEMS}, cultures=CULTURES)
        self.rows, self.read, self.cultures, self.hreflang = {}, {}, CULTURES, True
        self.current = self.previous = None
        self.edit(1, "en", "b")
        self.generate()

    def expected(self):
        """Each URL with its alternates. The static page takes /p/a, and a lower key any other contested slug."""
        groups = [{culture: f"{ORIGIN}/{culture}/p/a" for culture in self.cultures}]
        taken = set(groups[0].values())
        for key in range(5):
            urls = {c: f"{ORIGIN}/{c}/p/{self.read[c][key, c]}" for c in self.cultures if (key, c) in self.read[c]}
            groups.append({culture: url for culture, url in urls.items() if url not in taken})
            taken |= set(urls.values())
        return {
            url: group | ({"x-default": group["en"]} if "en" in group else {})
            if self.hreflang and len(group) > 1
            else {}
            for group in groups
            for url in group.values()
        }

    def flip(self, sequence):
        """Other file boundaries make a publication too, so whether there was one is asked of the pointer."""
        if self.shop.home.publications.pointer().sequence != sequence:
            self.previous, self.current = self.current, self.expected()
        assert self.current == self.expected()

    @rule(key=st.integers(0, 4), culture=st.sampled_from(CULTURES), slug=st.sampled_from([None, "a", "b", "c", "d"]))
    def edit(self, key, culture, slug):
        self.rows = {place: each for place, each in (self.rows | {(key, culture): slug}).items() if each}
        self.shop.rows({"id": key, "culture": culture, "slug": slug} for (key, culture), slug in self.rows.items())

    @rule()
    def generate(self):
        sequence = self.shop.home.publications.pointer().sequence
        self.shop.generate()
        self.read |= dict.fromkeys(self.cultures, self.rows)
        self.flip(sequence)

    @rule(cultures=SOME_CULTURES)
    def backfill(self, cultures):
        sequence = self.shop.home.publications.pointer().sequence
        self.shop.generate(sources=["items"], cultures=cultures)
        self.read |= dict.fromkeys(set(cultures) & set(self.cultures), self.rows)
        self.flip(sequence)

    @rule()
    def restore(self):
        if self.previous is None:
            with pytest.raises(Refused):
                self.shop.restore()
        else:
            self.shop.restore()
            self.current, self.previous = self.previous, self.current

    @rule(cultures=SOME_CULTURES, hreflang=st.booleans(), urls_per_file=st.integers(1, 3))
    def change_settings(self, cultures, hreflang, urls_per_file):
        self.shop.save(cultures=cultures, hreflang=hreflang, urls_per_file=urls_per_file)
        self.cultures, self.hreflang = cultures, hreflang

    @rule(hours=st.sampled_from([0, 2]))
    def sweep(self, hours):
        self.shop.clock.ahead += hours * 3600
        self.shop.sweep(grace=0)

    @rule(moment=st.integers(0, 220))
    def crash(self, moment):
        home, store = self.shop.home, self.shop.store
        sequence, latest = home.publications.pointer().sequence, home.work.latest("items").read()
        working, store.hook = store.hook, FailAt(moment, Crash())
        with suppress(Crash):
            self.shop.generate()
        store.hook = working
        if home.work.latest("items").read() != latest:
            self.read |= dict.fromkeys(self.cultures, self.rows)
        if home.publications.pointer().sequence != sequence:
            self.flip(sequence)

    @invariant()
    def crawlers_get_what_the_model_says(self):
        assert crawl(InProcess(self.shop.home)) == set(self.current)
        assert {ORIGIN + path: page["links"] for path, page in self.shop.pages().items()} == self.current

    def teardown(self):
        self.folder.cleanup()


TestSite = Site.TestCase
TestSite.settings = settings(max_examples=25, stateful_step_count=25)
