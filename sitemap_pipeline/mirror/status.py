"""This module tells how a site's mirror stands, from the store and the site file alone."""

from dataclasses import dataclass
from typing import Literal

from sitemap_pipeline.protocol.xml import timestamp
from sitemap_pipeline.publication.mirror_state import Revision, mirror_state
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.store.addresses import mirror_address

State = Literal["current", "behind", "failed", "waiting"]


@dataclass(frozen=True)
class MirrorStatus:
    """The mirror as `status` shows it. Every field can go into JSON as it is."""

    destination: str
    state: State
    """`waiting` means that nothing is published yet."""
    mirrored_at: str | None
    """When it was last found or brought up to date."""
    message: str
    """The state in whole sentences, with the cause of a failure."""


def mirror_status(site_store: SiteStore) -> MirrorStatus | None:
    """Return the status of the site's `publish_to`, or None if it has none. The destination itself is not asked."""
    address = mirror_address(site_store.site)
    if address is None:
        return None
    pointer, noted = site_store.publications.pointer(), mirror_state(site_store).read()
    mirrored_at = None
    if noted.mirrored_at and noted.destination == str(address):
        mirrored_at = timestamp(int(noted.mirrored_at))
    state: State
    if pointer.current is None:
        state, message = "waiting", f"{address} gets its files with the first publication."
    elif noted.problem:
        state, message = "failed", f"The last update failed. {noted.problem} The next run or housekeeping tries again."
    elif noted.is_up_to_date(site_store.site, Revision.of(site_store, pointer)):
        notes = [f"Your own {name} was left as it is." for name in noted.kept]
        state, message = "current", " ".join([f"{address} is up to date.", *notes])
    else:
        state = "behind"
        message = (
            f"{address} lacks the latest publication, settings or edit of the site file. "
            "The next run or housekeeping brings it up to date."
        )
    return MirrorStatus(str(address), state, mirrored_at, message)
