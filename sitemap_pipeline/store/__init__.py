"""Bytes by key, with compare-and-swap."""

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.store.base import Store
from sitemap_pipeline.store.folder import FolderStore

__all__ = ["Store", "open_store"]


def open_store(site: Site) -> Store:
    """A named site keeps to a folder of its own, so that sites can share a bucket."""
    own = f"sites/{site.name}" if site.name else ""
    if site.store.startswith("s3://"):
        from sitemap_pipeline.store.s3 import S3Store  # boto3 is slow to import

        bucket, _, prefix = site.store.removeprefix("s3://").partition("/")
        return S3Store(bucket, "".join(f"{part}/" for part in f"{prefix}/{own}".split("/") if part))
    return FolderStore(site.resolve(site.store) / own)
