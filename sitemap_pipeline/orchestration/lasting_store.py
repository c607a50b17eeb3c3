"""This module catches a folder store that would vanish with the run, as it does where each run has its own disk.

The folder gets a random mark, and Dagster remembers the mark that was seen last. A launched run that finds another
mark is not looking at the folder that the code location or the last run saw.
"""

from uuid import uuid4

import dagster as dg

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.records import Cell, Record
from sitemap_pipeline.store.folder import FolderStore

_LABEL = "Store folder's mark"


class FolderMark(Record):
    """This record holds the random text that tells one store folder from another."""

    mark: str = ""


def note_store_folder(site_instance: SiteInstance) -> bool:
    """Record the mark of the folder that this process sees. Return False if Dagster remembered another."""
    store = site_instance.site_store.store
    if not isinstance(store, FolderStore):
        return True
    site_instance.site_store.publications.demand_ownership()
    cell = Cell(store, "work/folder.json", FolderMark())
    mark = cell.update(lambda found: found if found.mark else FolderMark(mark=uuid4().hex)).mark
    records = site_instance.instance.fetch_observations(site_instance.names.settings, limit=1).records
    observation = records[0].asset_observation if records else None
    remembered = observation.metadata.get(_LABEL) if observation else None
    if remembered and remembered.value == mark:
        return True
    event = dg.AssetObservation(site_instance.names.settings, metadata={_LABEL: mark})
    site_instance.instance.report_runless_asset_event(event)
    return remembered is None


def demand_lasting_store(site_instance: SiteInstance) -> None:
    """Raise ConfigError if this process sees another store folder than the one that Dagster remembers."""
    if not note_store_folder(site_instance):
        raise ConfigError(
            "Nothing was published. The store is a folder, and this run sees another one than Dagster saw before, so "
            "what it wrote would vanish with the run's disk. Set store to s3://bucket/prefix, or mount one volume "
            "for the code location and all runs. If you only moved or emptied the folder, start the run again."
        )
