"""`export`: the current publication as static files."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sitemap_pipeline.config.types import host_of
from sitemap_pipeline.errors import Refused, SitemapError
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import parsing
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.files import PublicFile
from sitemap_pipeline.serving.hosts import served_files

# What the last export wrote, and so what this one may replace or delete.
RECORD = ".sitemap-export"


def export(home: SiteStore, folder: Path, *, force: bool = False) -> dict[str, Any]:
    """The canonical host's files go at the top, and another host's in a folder named for it."""
    current = home.publications.current()
    if current is None:
        raise Refused("Nothing is published yet. Run `sitemap-pipeline generate` first.")
    files: dict[str, PublicFile | bytes] = {}
    for served in served_files(home, current):
        if not served.host.serves_sitemaps:
            raise Refused("Crawlers get no sitemaps now: serve_sitemaps is false, or this is staging.")
        below = "" if served.is_canonical else f"{host_of(served.origin)}/"
        files |= {below + path[1:]: file for path, file in served.files.items()}
    try:
        return _write(home, folder, files, force=force) | {"urls": current.manifest.urls}
    except OSError as error:
        raise SitemapError(f"{folder} could not be written: {error.strerror}.") from None


def _write(home: SiteStore, folder: Path, files: dict[str, PublicFile | bytes], *, force: bool) -> dict[str, Any]:
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / RECORD
    ours = set(record.read_text().splitlines()) if record.exists() else set()
    foreign = [] if force else [name for name in files if name not in ours and (folder / name).exists()]
    kept = [name for name in foreign if name.endswith("robots.txt")]
    if blocking := [name for name in foreign if name not in kept]:
        raise Refused(f"{folder / blocking[0]} was not written by an export. Move it away, or pass --force.")
    names = [name for name in files if name not in kept]

    with TemporaryDirectory(dir=folder, prefix=".partial-") as staging:

        def stage(numbered: tuple[int, str]) -> Path:
            path, file = Path(staging, str(numbered[0])), files[numbered[1]]
            if isinstance(file, bytes):
                path.write_bytes(file)
                return path
            data = file.content if isinstance(file.content, bytes) else load(home.store, file.content)
            path.write_bytes(parsing.gunzip_own(data, file.size))
            os.utime(path, (file.changed_at, file.changed_at))
            return path

        staged = dict(zip(names, in_parallel(stage, enumerate(names), threads=home.store.threads), strict=True))
        record.write_text("\n".join(sorted(ours | set(names))))
        # Chunks before the indexes that name them, for a web server that is reading this folder.
        for name in sorted(names, key=lambda name: not isinstance(getattr(files[name], "content", b""), str)):
            (folder / name).parent.mkdir(exist_ok=True)
            staged[name].replace(folder / name)
    for name in ours - set(names):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    record.write_text("\n".join(sorted(names)))
    return {"folder": str(folder), "files": sorted(names), "kept": kept}
