"""The app keeps a local copy of what it last read from a store, so that robots.txt survives a restart in an outage."""

import getpass
import logging
import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import gettempdir

from sitemap_pipeline.config.settings import SECRET
from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import LogEntry, Publication
from sitemap_pipeline.publication.records import Record
from sitemap_pipeline.publication.saved_settings import Saved
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.timeline import Timeline
from sitemap_pipeline.store.folder import FolderStore

log = logging.getLogger(__name__)


class LastRead(Record):
    """The saved settings, without the IndexNow key, and the current publication if there was one."""

    saved: Saved
    published: tuple[LogEntry, Manifest, Timeline] | None

    @classmethod
    def of(cls, saved: Saved, publication: Publication | None) -> "LastRead":
        values = {name: value for name, value in saved.values.items() if name != SECRET}
        published = (publication.entry, publication.manifest, publication.timeline) if publication else None
        return cls(saved=saved.model_copy(update={"values": values}), published=published)

    @property
    def publication(self) -> Publication | None:
        return Publication(*self.published) if self.published else None


class LastReadFile:
    """The file that holds the copy. It lies beside the site file or, if that is read-only, in the temporary folder."""

    def __init__(self, site_store: SiteStore) -> None:
        site_file = site_store.site.file.resolve()
        self._name = sha256(os.fsencode(f"{site_file}\n{site_store.store}")).hexdigest()[:32] + ".json"
        self._folders = [site_file.parent / ".sitemap" / "served"]
        with suppress(OSError):
            self._folders.append(Path(gettempdir(), f"sitemap-pipeline-served-{_user()}"))

    def read(self) -> LastRead | None:
        """Return the newest copy, or None if there is none that can be read."""
        modified_at: dict[Path, float] = {}
        for folder in self._folders:
            with suppress(OSError):
                if _is_ours(folder):
                    path = folder / self._name
                    modified_at[path] = path.stat().st_mtime
        if not modified_at:
            return None
        newest = max(modified_at, key=lambda path: modified_at[path])
        with suppress(OSError, StoreError):
            return LastRead.decode(newest.read_bytes())
        return None

    def write(self, last_read: LastRead) -> None:
        """Write the copy to the first folder that takes it, and warn if none does."""
        for folder in self._folders:
            with suppress(OSError, StoreError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if _is_ours(folder):
                    FolderStore(folder).put(self._name, last_read.encode())
                    return
        log.warning(
            "After a restart while the store is down, robots.txt will lack the saved settings, because nothing can "
            "be written to %s. Set TMPDIR to a folder that the app can write to.",
            " or ".join(map(str, self._folders)),
        )


def _user() -> str:
    return str(os.getuid()) if hasattr(os, "getuid") else getpass.getuser()


def _is_ours(folder: Path) -> bool:
    """Tell whether this user owns a folder. Anyone can make one in the temporary folder, with a robots.txt in it."""
    return not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
