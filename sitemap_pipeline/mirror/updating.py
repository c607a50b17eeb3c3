"""There are two ways to copy a site's files to a folder or a bucket: `update_mirror` for `publish_to`, and `export`."""

from contextlib import suppress
from pathlib import Path

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, Refused, SitemapError
from sitemap_pipeline.mirror.contents import read_contents
from sitemap_pipeline.mirror.copying import Copier, MirrorResult
from sitemap_pipeline.mirror.destination import Destination
from sitemap_pipeline.mirror.folder import FolderDestination
from sitemap_pipeline.mirror.inventory import read_inventory
from sitemap_pipeline.publication.mirror_state import MirrorState, mirror_state, site_digest
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.store.addresses import BucketAddress, lies_in, mirror_address, parse_address, store_address

_SWITCHED_OFF = "Crawlers get no sitemaps now: serve_sitemaps is false, or this is staging."


def update_mirror(site_store: SiteStore, *, force: bool = False) -> MirrorResult | None:
    """Bring the site's `publish_to` up to date. The result is None if it has none, or nothing is published yet.

    Call it after whatever may change what crawlers get. It writes nothing there if nothing changed, and needs no lock.
    A failure is noted in the store, for `status` and IndexNow, and then raised as a SitemapError.
    """
    site = site_store.site
    address = mirror_address(site)
    if site.publish_to is None or address is None:
        return None
    if site_store.publications.pointer().current is None:
        return None
    site_store.publications.claim()
    copier = Copier(site_store, _open(address), compress=site.publish_to.compress, force=force, holds_old_names=True)
    try:
        result = copier.run()
    except SitemapError as error:
        with suppress(SitemapError):  # the mirror's own error says more
            _note_failure(site_store, str(error))
        raise
    _note_success(site_store, address, result)
    return result


def export(site_store: SiteStore, address_text: str, *, force: bool = False) -> MirrorResult:
    """Copy what the public app serves now to a folder or to `s3://bucket/prefix`, once.

    With `force`, files that no export wrote are replaced too. While crawlers get no sitemaps, this removes those of
    an earlier export and raises Refused.
    """
    address = parse_address(address_text, relative_to=Path(), what="The destination")
    if lies_in(address, store_address(site_store.site)):
        raise ConfigError("The destination lies in the store, which is private. Choose another folder or prefix.")
    if _is_the_mirror(site_store.site, address) and (result := update_mirror(site_store, force=force)):
        return result
    destination = _open(address)
    if not read_contents(site_store, compress=False).has_sitemaps:
        inventory, _ = read_inventory(site_store.site, destination, force=force)
        if not inventory.items:
            raise Refused(f"{_SWITCHED_OFF} Nothing was written.")
    result = Copier(site_store, destination, compress=False, force=force, holds_old_names=False).run()
    if not result.urls:
        raise Refused(f"{_SWITCHED_OFF} Those of an earlier export were removed from {destination}.")
    return result


def _is_the_mirror(site: Site, address: Path | BucketAddress) -> bool:
    mirror = mirror_address(site)
    return mirror is not None and lies_in(address, mirror) and lies_in(mirror, address)


def _open(address: Path | BucketAddress) -> Destination:
    if isinstance(address, Path):
        return FolderDestination(address)
    from sitemap_pipeline.mirror.bucket import BucketDestination  # boto3 is slow to import

    return BucketDestination(address)


def _note_success(site_store: SiteStore, address: Path | BucketAddress, result: MirrorResult) -> None:
    """Note how far the mirror was brought, unless a run with a newer revision has done so already."""
    new = MirrorState(
        revision=result.revision,
        destination=str(address),
        site_digest=site_digest(site_store.site),
        mirrored_at=site_store.clock(),
        kept=result.kept,
    )
    mirror_state(site_store).update(lambda old: old if result.revision.is_before(old.revision) else new)


def _note_failure(site_store: SiteStore, problem: str) -> None:
    """Note why a run failed. Even one that was overtaken does, since its last request may have arrived late."""
    mirror_state(site_store).update(lambda old: old.model_copy(update={"problem": problem}))
