"""This module brings a destination up to date, safely beside other runs that do the same.

A run plans, claims the inventory by compare-and-swap, and then confirms that the store has not moved on since it
planned. So the run that claimed last always has the newest revision, whatever any clock says. A run checks its claim
before each write, and each write expects the version that the plan saw. An overtaken run therefore stops. It waits for
the other to end and starts again from the newest revision, which also mends what a request already on its way did.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from sitemap_pipeline.errors import Conflict, Refused, SitemapError, StoreError
from sitemap_pipeline.mirror.contents import Contents, read_contents
from sitemap_pipeline.mirror.destination import Destination
from sitemap_pipeline.mirror.inventory import Inventory, Owner, read_inventory
from sitemap_pipeline.mirror.names import without_key
from sitemap_pipeline.mirror.planning import MirrorPlan, Planner
from sitemap_pipeline.mirror.writing import Writer
from sitemap_pipeline.publication.mirror_state import Revision
from sitemap_pipeline.publication.site_store import SiteStore

_ATTEMPTS = 8
# A run whose claim has not moved for this long is taken to be dead.
_SILENT_SECONDS = 60
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class MirrorResult:
    """What a destination holds after a run. No name in it shows the IndexNow key."""

    destination: str
    revision: Revision
    urls: int
    """The URLs in its sitemaps. There are none while sitemaps are switched off."""
    files: list[str]
    written: int
    deleted: int
    kept: list[str]
    """Someone else's robots.txt or key file, which was left where ours would go."""


@dataclass(frozen=True)
class Copier:
    """One run that brings one destination up to date.

    With `compress`, chunks are written as gzip files. With `force`, someone else's file is replaced where one of ours
    belongs. With `holds_old_names`, a chunk's name stays for an hour after the destination's indexes dropped it.
    """

    site_store: SiteStore
    destination: Destination
    compress: bool
    force: bool
    holds_old_names: bool
    run_name: str = field(default_factory=lambda: uuid4().hex)

    def run(self) -> MirrorResult:
        """Copy, and start again each time that another run or a new publication gets in between."""
        try:
            for _ in range(_ATTEMPTS):
                with suppress(Conflict):
                    return self._attempt()
                self._wait_for_other_run()
        except StoreError as error:
            # A server's answer may name the object that it was asked for.
            raise StoreError(without_key(str(error))) from None
        raise Conflict(f"Something else kept changing {self.destination}, so it is not up to date. Try again.")

    def _attempt(self) -> MirrorResult:
        site = self.site_store.site
        inventory, version = read_inventory(site, self.destination, force=self.force)
        contents = read_contents(self.site_store, compress=self.compress)
        owner = Owner.of(self.site_store, contents.publication.manifest.canonical_origin)
        self._demand_ownership(inventory, owner)
        robots_file = site.resolve(site.robots.file) if site.robots.file else None
        planner = Planner(
            self.destination,
            inventory,
            contents,
            force=self.force,
            holds_old_names=self.holds_old_names,
            robots_file=robots_file,
        )
        plan = planner.plan(self.site_store.clock())
        is_inventory_right = inventory == Inventory(owner=owner, items=plan.items)
        if plan.uploads or plan.deletions or not is_inventory_right:
            if version is None:  # this is the first write to the destination
                self.destination.probe()
            claim = Inventory(owner=owner, writer=self.run_name)
            self._carry_out(Writer(self.site_store, self.destination, plan, claim, version), contents.revision)
        return self._result(contents, plan)

    def _carry_out(self, writer: Writer, revision: Revision) -> None:
        """Write a plan that was made at `revision`, unless the store has moved on by the time we hold the claim."""
        writer.claim()
        try:
            newest = Revision.of(self.site_store, self.site_store.publications.pointer())
            if not newest.serves_the_same_as(revision):
                raise Conflict("The publication or the settings changed while the plan was made.")
            writer.write()
        except SitemapError:
            with suppress(SitemapError):  # the claim already names every file, so this only saves work
                writer.release()
            raise
        writer.finish()

    def _demand_ownership(self, inventory: Inventory, owner: Owner) -> None:
        """Refuse a destination whose inventory is another site's or another environment's."""
        other = inventory.owner
        if other and not other.is_the_same_site_as(owner) and not self.force:
            raise Refused(
                f"{self.destination} holds the sitemaps of another site or environment ({other.canonical_origin} in "
                f'"{other.environment}"), so nothing was changed. Give each a destination of its own, '
                f"or run `sitemap-pipeline export {self.destination} --force` to take this one over."
            )

    def _wait_for_other_run(self) -> None:
        """Wait while another run has the claim and makes progress. Two runs would otherwise keep overtaking."""
        last_version, deadline = None, time.monotonic() + _SILENT_SECONDS
        while time.monotonic() < deadline:
            inventory, version = read_inventory(self.site_store.site, self.destination, force=self.force)
            if inventory.writer in ("", self.run_name):
                return
            if version != last_version:
                last_version, deadline = version, time.monotonic() + _SILENT_SECONDS
            time.sleep(_POLL_SECONDS)

    def _result(self, contents: Contents, plan: MirrorPlan) -> MirrorResult:
        return MirrorResult(
            destination=str(self.destination),
            revision=contents.revision,
            urls=contents.publication.manifest.urls if contents.has_sitemaps else 0,
            files=sorted(map(without_key, plan.files)),
            written=len(plan.uploads),
            deleted=len(plan.deletions),
            kept=sorted(map(without_key, plan.kept)),
        )
