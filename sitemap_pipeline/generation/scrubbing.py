"""Read the bytes of the current publication's objects in rotation, to find damage that no listing shows.

A run confirms what it reuses from a listing alone. So each housekeeping reads the next share of the objects, and notes
those that are damaged. The next run then trusts no listing about them, and builds them again.
"""

from functools import partial
from typing import NamedTuple

from sitemap_pipeline.generation.reach import objects_of
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.records import digest_of, is_intact
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Scrubbed

# With housekeeping each hour, every object is read at least once a week.
SHARES = 7 * 24
FEWEST_OBJECTS = 100


class ScrubResult(NamedTuple):
    objects_read: int
    damaged: list[str]
    """The keys of all that are known to be damaged, until a run has rebuilt them."""


def scrub(site_store: SiteStore) -> ScrubResult:
    store, publications = site_store.store, site_store.publications
    current = publications.readable(publications.claim().current)
    if current is None:
        return ScrubResult(0, [])
    needed = {*objects_of(store, current.manifest), *publications.ledger(current.entry).versions}
    before = site_store.work.scrubbed.read()
    # In the order of their digests, which new objects and old ones share evenly, going on after the last one read.
    in_turn = sorted(needed, key=lambda key: (digest_of(key) <= before.last_digest, digest_of(key)))
    share = in_turn[: max(FEWEST_OBJECTS, len(in_turn) // SHARES + 1)]
    keys = sorted({*share, *needed.intersection(before.damaged)})
    verdicts = in_parallel(partial(is_intact, store), keys, threads=store.threads)
    damaged = [key for key, is_whole in zip(keys, verdicts, strict=True) if not is_whole]

    def note(found: Scrubbed) -> Scrubbed:
        noted_meanwhile = set(found.damaged) - set(before.damaged)
        return Scrubbed(last_digest=digest_of(share[-1]), damaged=sorted({*damaged, *noted_meanwhile}))

    site_store.work.scrubbed.update(note)
    return ScrubResult(len(keys), damaged)


def forget_mended(site_store: SiteStore) -> None:
    """After a run, strike from the list of damaged objects those that it rebuilt or no longer needs."""
    damaged = site_store.work.scrubbed.read().damaged
    if not damaged:
        return
    needed = site_store.publications.ledger(site_store.publications.pointer().current).versions
    mended = {key for key in damaged if key not in needed or is_intact(site_store.store, key)}
    site_store.work.scrubbed.update(
        lambda found: found.model_copy(update={"damaged": [key for key in found.damaged if key not in mended]})
    )
