"""This module compares a destination with what belongs there, and plans what to write and delete. It only reads."""

from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.mirror.contents import Contents, StaticFile
from sitemap_pipeline.mirror.destination import Destination
from sitemap_pipeline.mirror.inventory import Inventory, WrittenFile
from sitemap_pipeline.mirror.names import folder_of, label_of
from sitemap_pipeline.parallel import IO_THREADS, in_parallel
from sitemap_pipeline.serving.files import Kind

# How long a crawler may hold an index, and so how long a name outlasts the last index that had it.
HOLD_SECONDS = 3600
# A file is still known as ours if it has one of the last few contents that were meant for it.
_DIGESTS_KEPT = 5


@dataclass(frozen=True)
class Upload:
    """A file to write, over the version that is there now. That is None for a new name."""

    name: str
    static_file: StaticFile
    expected: str | None


@dataclass
class MirrorPlan:
    """The work that brings a destination up to date."""

    items: dict[str, WrittenFile] = field(default_factory=dict)
    """The inventory's items while the work goes on: all that is there, and all that is to come."""
    uploads: list[Upload] = field(default_factory=list)
    deletions: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The names that are ours when the work is done."""
    listed_labels: set[str] = field(default_factory=set)
    """The labels of those files, but for the chunks that only an older index names."""
    kept: list[str] = field(default_factory=list)
    """Someone else's robots.txt or key file, where ours would go."""


class Planner:
    """Lists the destination once, and makes the plan from that.

    With `force`, someone else's file is replaced where one of ours belongs. With `holds_old_names`, a chunk that the
    app no longer serves stays for an hour after the destination's own indexes dropped it, unless it was taken down.
    The site's `robots_file` is never ours, even with `force`: robots.txt is made from it, so its rules would be lost.
    """

    def __init__(
        self,
        destination: Destination,
        inventory: Inventory,
        contents: Contents,
        *,
        force: bool,
        holds_old_names: bool,
        robots_file: Path | None,
    ) -> None:
        self._destination = destination
        self._items = inventory.items
        self._contents = contents
        self._force = force
        self._holds_old_names = holds_old_names
        self._robots_file = robots_file
        self._versions: dict[str, str] = {}
        """The version of each file that is there now, ours or not, by name."""
        folders = {folder_of(name) for name in [*contents.served, *inventory.items]}
        for versions in in_parallel(destination.versions, folders, threads=IO_THREADS):
            self._versions |= versions

    def plan(self, now: float) -> MirrorPlan:
        """Make the plan. Raise Refused if an index or a chunk would replace someone else's file."""
        plan = MirrorPlan()
        for name, static_file in self._contents.served.items():
            self._add(plan, name, static_file, is_listed=static_file.public.kind is not Kind.RETIRED_CHUNK)
        if self._holds_old_names:
            for name, static_file in self._held_chunks(now).items():
                self._add(plan, name, static_file, is_listed=False)
        self._add_leftovers(plan, now)
        return plan

    def _held_chunks(self, now: float) -> dict[str, StaticFile]:
        """List the chunks that the app no longer serves, but that an index of the last hour named here."""
        # The store may no longer have the bytes of a retired chunk whose hour is over.
        object_keys = {chunk.object_key for chunk in self._contents.publication.manifest.chunks}
        return {
            name: static_file
            for name, static_file in self._contents.unserved_chunks.items()
            if name in self._items
            and _was_listed_lately(self._items[name], now)
            and (static_file.public.object_key in object_keys or self._is_up_to_date(name, static_file))
        }

    def _add(self, plan: MirrorPlan, name: str, static_file: StaticFile, *, is_listed: bool) -> None:
        """Plan for a file that belongs in the destination. `is_listed` is False if only an older index names it."""
        label = label_of(name)
        is_foreign = name in self._versions and not self._is_ours(name)
        if is_foreign and (not self._force or self._is_robots_file(name)):
            if static_file.public.kind not in (Kind.ROBOTS, Kind.INDEXNOW_KEY):
                raise Refused(
                    f"{name} in {self._destination} was not written by this site, so nothing was changed. "
                    f"Move it away, or run `sitemap-pipeline export {self._destination} --force` to replace it."
                )
            plan.kept.append(name)
            return
        plan.files.append(name)
        # No index here has named a new file yet, so it counts as unlisted since long ago.
        item = self._items.get(label, WrittenFile(unlisted_at=0))
        if is_listed:
            plan.listed_labels.add(label)
            item = item.model_copy(update={"unlisted_at": None})
        if not self._is_up_to_date(name, static_file):
            plan.uploads.append(Upload(name, static_file, self._versions.get(name)))
            earlier = [digest for digest in item.digests if digest != static_file.public.digest]
            item = WrittenFile(
                digests=[*earlier, static_file.public.digest][-_DIGESTS_KEPT:],
                cache_control=static_file.cache_control,
                is_ours_by_name=static_file.is_chunk or is_foreign or item.is_ours_by_name,
                unlisted_at=item.unlisted_at,
            )
        plan.items[label] = item

    def _add_leftovers(self, plan: MirrorPlan, now: float) -> None:
        """Delete the files of ours that no longer belong, and forget those that are gone or are someone else's now."""
        names = {label_of(name): name for name in self._versions}
        for label, item in self._items.items():
            if label in plan.items:
                continue
            if label in names:
                if self._is_ours(names[label]):
                    plan.deletions.append(names[label])
                    plan.items[label] = item
            elif not item.version and _was_listed_lately(item, now):
                # An overtaken run meant to write this, and its request may still arrive.
                plan.items[label] = item

    def _is_ours(self, name: str) -> bool:
        """Tell whether a file that is there now is one that we wrote, and that no one has edited since."""
        item = self._items.get(label_of(name))
        if item is None or self._is_robots_file(name):
            return False
        if item.is_ours_by_name or item.version == self._versions[name]:
            return True
        stored = self._destination.read(name)
        return stored is None or sha256(stored.data).hexdigest() in item.digests

    def _is_robots_file(self, name: str) -> bool:
        return self._robots_file is not None and self._destination.is_local_file(name, self._robots_file)

    def _is_up_to_date(self, name: str, static_file: StaticFile) -> bool:
        item = self._items.get(label_of(name))
        if item is None or item.version != self._versions.get(name) or item.digests[-1:] != [static_file.public.digest]:
            return False
        return item.cache_control == static_file.cache_control or not self._destination.keeps_cache_control


def _was_listed_lately(item: WrittenFile, now: float) -> bool:
    """Tell whether an index of the last hour named a file. A time far ahead is a wrong clock's, and does not count."""
    return item.unlisted_at is None or abs(now - item.unlisted_at) < HOLD_SECONDS
