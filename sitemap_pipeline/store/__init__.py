"""A store keeps bytes by key, with compare-and-swap. It is a folder or a prefix of an S3 bucket."""

from pathlib import Path

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.store.addresses import mirror_address, store_address
from sitemap_pipeline.store.base import Store
from sitemap_pipeline.store.folder import FolderStore

__all__ = ["Store", "open_store"]


def open_store(site: Site) -> Store:
    """Open the store that a site file names. A named site has a folder of its own, so sites can share a bucket."""
    own_folder = f"sites/{site.name}/" if site.name else ""
    address = store_address(site)
    mirror_address(site)  # a wrong one must show now, and not after a publication
    if isinstance(address, Path):
        return FolderStore(address / own_folder)
    from sitemap_pipeline.store.s3 import S3Store  # boto3 is slow to import

    return S3Store(address.bucket, address.prefix + own_folder)
