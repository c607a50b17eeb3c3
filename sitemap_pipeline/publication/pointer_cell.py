"""Reading and swapping `pointer.json`, and the rule that a store belongs to one environment."""

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import Conflict, Damaged, Refused
from sitemap_pipeline.protocol.hosts import unfit_for_crawlers
from sitemap_pipeline.publication import format_1
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.records import Cell
from sitemap_pipeline.store import Store


class PointerCell(Cell[Pointer]):
    """Any site may `read` the pointer. One that is about to write anything to the store calls `claim` first."""

    def __init__(self, site: Site, store: Store) -> None:
        super().__init__(store, "pointer.json", Pointer(), disposable=False)
        self._site = site
        self._environment = _plain(site.environment)
        self._last_decoded: tuple[bytes, Pointer] | None = None

    def decode(self, data: bytes) -> Pointer:
        """The public app reads the pointer each second, so the same bytes are decoded only once."""
        last = self._last_decoded
        if last is None or last[0] != data:
            pointer = format_1.read_pointer(self._store, data) if format_1.is_format_1(data) else Pointer.decode(data)
            last = self._last_decoded = data, pointer
        return last[1]

    def demand_ownership(self, pointer: Pointer) -> None:
        """Raise Refused unless this site's environment may write to the store."""
        if pointer.environment not in (None, self._environment):
            raise Refused(
                f'The store {self._store} belongs to the environment "{pointer.environment}", and this site\'s is '
                f'"{self._environment}", so nothing was changed. Give each environment a store of its own. '
                f'If that owner is a mistake, run `sitemap-pipeline hand-over` as "{pointer.environment}".'
            )
        if pointer.environment is None and (origin := self._public_origin_of_another(pointer)):
            raise Refused(
                f"The store {self._store} was written by an older release and has published {origin}, so it may be "
                f"production's. Nothing was changed. Give each environment a store of its own. If this one is the "
                f'environment "{self._environment}"\'s own, run `sitemap-pipeline upgrade` once.'
            )

    def claim(self, *, is_confirmed: bool = False) -> Pointer:
        """Return the pointer of a store that is ours. A new store, or one of format 1, becomes ours in format 2.

        `is_confirmed` is an operator's word that a store which names no environment is this site's.
        """

        def claimed(found: Pointer) -> Pointer:
            if found.environment or not is_confirmed:
                self.demand_ownership(found)
            if found.environment:
                return found
            self._store.probe()
            format_1.delete_work_cells(self._store)
            return found.model_copy(update={"sequence": found.sequence + 1, "environment": self._environment})

        return self.update(claimed)

    def hand_over(self, environment: str) -> Pointer:
        """Make a store that is ours another environment's. The sequence moves, so no active run of ours can publish."""

        def handed_over(found: Pointer) -> Pointer:
            self.demand_ownership(found)
            return found.model_copy(update={"sequence": found.sequence + 1, "environment": _plain(environment)})

        self.claim()
        return self.update(handed_over)

    def flip(self, base: Pointer, new: Pointer) -> None:
        """Store the new pointer under the next sequence, unless the pointer has moved on from `base`."""

        def flipped(found: Pointer) -> Pointer:
            self.demand_ownership(found)
            if found != base:
                raise moved()
            return new.model_copy(update={"sequence": base.sequence + 1, "environment": self._environment})

        self.update(flipped)

    def _public_origin_of_another(self, pointer: Pointer) -> str | None:
        """Format 1 named no owner. Return its origin if this site is not production, and that origin looks public."""
        if pointer.current is None or self._site.is_production:
            return None
        try:
            origin = Manifest.load(self._store, pointer.current.manifest).canonical_origin
        except Damaged:
            return "a site whose origin cannot be read"
        return None if self._site.is_staging_host(origin) or unfit_for_crawlers(origin) else origin


def _plain(environment: str) -> str:
    return environment.strip().lower()


def moved() -> Conflict:
    return Conflict("The publication changed after this run began, so the run changed nothing. Start it again.")
