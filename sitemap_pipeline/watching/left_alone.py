"""This module passes on, from `pages_answer` to `page_health`, which origins must get no more requests.

Those are the origins that asked us to come back later, or kept failing. The two checks are steps of one run, but may be
in different processes, so the note is kept in the store.
"""

from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.publication.site_store import SiteStore

# A run that ends before `page_health` leaves its note behind. It must not hold for a much later run.
NOTE_SECONDS = 1800


class _Note(Record):
    """This record has the reason for leaving each origin alone, and when `pages_answer` wrote it."""

    reason_by_origin: dict[str, str] = {}
    written_at: float = 0


def save_left_alone(site_store: SiteStore, reason_by_origin: dict[str, str]) -> None:
    """Replace the note."""
    _cell(site_store).write(_Note(reason_by_origin=reason_by_origin, written_at=site_store.clock()))


def take_left_alone(site_store: SiteStore) -> dict[str, str]:
    """Give the origins of a recent note, each with the reason, and empty the note so that the next check asks anew."""
    note = _cell(site_store).read()
    if not note.reason_by_origin:
        return {}
    _cell(site_store).write(_Note())
    is_recent = site_store.clock() - note.written_at < NOTE_SECONDS
    return dict(note.reason_by_origin) if is_recent else {}


def _cell(site_store: SiteStore) -> Cell[_Note]:
    return Cell(site_store.store, "work/left_alone.json", _Note())
