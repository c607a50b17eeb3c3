"""The inventory is a file in the destination that lists what a site wrote there, and so may replace or delete.

It lies with the files, and not in the store, so that it stays true when they are moved or restored together, and so
that `export` needs only to read the store.
"""

from hashlib import sha256
from typing import Literal

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import Refused
from sitemap_pipeline.mirror.destination import Destination
from sitemap_pipeline.mirror.names import stays_inside
from sitemap_pipeline.publication.records import Value
from sitemap_pipeline.publication.site_store import SiteStore

_NAME = ".sitemap-export"


class WrittenFile(Value):
    """One file that was written, or is about to be."""

    digests: list[str] = []
    """The digests of the last few contents meant for it, the newest last. A run that is cut off leaves any of them."""
    version: str = ""
    """The file's version once it was known to hold the newest content. It is empty until then."""
    cache_control: str = ""
    is_ours_by_name: bool = False
    """It is True for a chunk, whose name nobody else would choose, and for a file that `force` is about to replace.

    Any other file is ours only while it has our bytes.
    """
    unlisted_at: int | None = None
    """When the indexes stopped naming it. It is None while one may."""


class Owner(Value):
    """The site that writes to a destination. It may move its store or change its origin, and is still the same."""

    environment: str
    store_digest: str
    canonical_origin: str

    @classmethod
    def of(cls, site_store: SiteStore, canonical_origin: str) -> "Owner":
        return cls(
            environment=site_store.site.environment.strip().lower(),
            store_digest=sha256(str(site_store.store).encode()).hexdigest(),
            canonical_origin=canonical_origin,
        )

    def is_the_same_site_as(self, other: "Owner") -> bool:
        """Tell whether both have the same environment, and the same store or the same origin."""
        has_common_ground = self.store_digest == other.store_digest or self.canonical_origin == other.canonical_origin
        return self.environment == other.environment and has_common_ground


class Inventory(Value):
    """The contents of `.sitemap-export`."""

    format: Literal[2] = 2
    owner: Owner | None = None
    writer: str = ""
    """The random name of the mirror run that may write now. It is empty between runs."""
    items: dict[str, WrittenFile] = {}
    """The files, each under the label that `label_of` gives for its name."""


def inventory_name(site: Site) -> str:
    """Name the inventory. Each named site has its own, so that sites below different paths can share a destination."""
    return f"{_NAME}-{site.name}" if site.name else _NAME


def read_inventory(site: Site, destination: Destination, *, force: bool) -> tuple[Inventory, str | None]:
    """Return the site's inventory, and the version that a write must expect. With `force`, a damaged one is empty."""
    stored = destination.read(inventory_name(site))
    if stored is None:
        # Release 0.1 gave a named site no inventory of its own.
        shared = destination.read(_NAME) if site.name else None
        if shared and _is_a_list_of_names(shared.data):
            return _decode(shared.data), None
        return Inventory(), None
    try:
        return _decode(stored.data), stored.version
    except ValueError:
        if force:
            return Inventory(), stored.version
        raise Refused(
            f"{inventory_name(site)} in {destination} is damaged or from a newer release, so nothing was changed. "
            f"To write the files anew, run `sitemap-pipeline export {destination} --force`."
        ) from None


def _is_a_list_of_names(data: bytes) -> bool:
    """Tell whether an inventory is from release 0.1, which wrote one name a line."""
    return not data.startswith(b"{")


def _decode(data: bytes) -> Inventory:
    """Read an inventory of either format. A name that leads out of the destination is dropped, never deleted."""
    if _is_a_list_of_names(data):
        names = data.decode(errors="replace").splitlines()
        inventory = Inventory(items={name: WrittenFile(is_ours_by_name=True) for name in names})
    else:
        inventory = Inventory.model_validate_json(data)
    items = {label: item for label, item in inventory.items.items() if stays_inside(label)}
    return inventory.model_copy(update={"items": items})
