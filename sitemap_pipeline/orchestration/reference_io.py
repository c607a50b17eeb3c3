"""This module has the IO manager that carries references from each asset to the next.

A reference is a few hundred bytes, so it is kept in the materialization's own metadata. Steps therefore need no
shared disk, and an asset that is materialized alone gets what Dagster last recorded. The step functions then decide
whether that may still be used.
"""

import json
from dataclasses import dataclass

import dagster as dg

from sitemap_pipeline.generation.references import CandidateRef, ReadRef, ReceiptRef

Reference = ReadRef | CandidateRef | ReceiptRef

_LABEL = "Reference"
_KINDS: dict[str, type[Reference]] = {kind.__name__: kind for kind in (ReadRef, CandidateRef, ReceiptRef)}


@dataclass(frozen=True)
class Recorded:
    """These are the references that Dagster has recorded for one asset. A step receives them as its input."""

    references: list[Reference]
    """A pages asset can give several, when its cultures were read by different runs."""
    position: int = 0
    """The place of the newest one in Dagster's event log."""


class ReferenceIOManager(dg.IOManager):
    """This IO manager writes a step's reference into its metadata, and loads it for a later step as a `Recorded`."""

    def __init__(self, instance: dg.DagsterInstance, run_id: str) -> None:
        self._instance = instance
        self._run_id = run_id

    def handle_output(self, context: dg.OutputContext, obj: Reference | None) -> None:
        context.add_output_metadata(reference_metadata(obj))

    def load_input(self, context: dg.InputContext) -> Recorded:
        newest = latest_recorded(self._instance, context.asset_key)
        reference = next(iter(newest.references), None)
        # A candidate or a receipt is for all cultures, and a read made by this run is used whole. Only the reads of
        # earlier runs have to be looked up by culture.
        if reference and (not isinstance(reference, ReadRef) or reference.run_id == self._run_id):
            return newest
        return Recorded(self._reads_of(context.asset_key, list(context.asset_partition_keys)))

    def _reads_of(self, asset_key: dg.AssetKey, cultures: list[str]) -> list[Reference]:
        """Return the last recorded read of each of these cultures.

        Each read is narrowed to the cultures for which it is the last. If one run read en and de, and a later run read
        de, the result is the later read for de and the earlier read for en alone.
        """
        reads: list[Reference] = []
        while cultures:
            wanted = dg.AssetRecordsFilter(asset_key, asset_partitions=cultures)
            records = self._instance.fetch_materializations(wanted, limit=1).records
            if not records:
                break
            read = _reference_in(records[0])
            covered = [culture for culture in cultures if isinstance(read, ReadRef) and culture in read.cultures]
            if read and covered:
                reads.append(read.model_copy(update={"cultures": covered}))
            cultures = [each for each in cultures if each not in covered and each != records[0].partition_key]
        return reads


@dg.io_manager(description="Hands each step the references that the step before it recorded.")
def reference_io_manager(context: dg.InitResourceContext) -> ReferenceIOManager:
    assert context.instance and context.run
    return ReferenceIOManager(context.instance, context.run.run_id)


def reference_metadata(reference: Reference | None) -> dict[str, dg.JsonMetadataValue]:
    """Make the metadata that holds a reference, such as `{"Reference": {"ReadRef": {...}}}`."""
    if reference is None:
        return {}
    return {_LABEL: dg.MetadataValue.json({type(reference).__name__: json.loads(reference.encode())})}


def latest_recorded(instance: dg.DagsterInstance, asset_key: dg.AssetKey) -> Recorded:
    """Return the reference in an asset's newest materialization. The result is empty if there is none."""
    records = instance.fetch_materializations(asset_key, limit=1).records
    reference = _reference_in(records[0]) if records else None
    return Recorded([reference], records[0].storage_id) if reference else Recorded([])


def _reference_in(record: dg.EventLogRecord) -> Reference | None:
    """Return a materialization's reference. It has none if an earlier release made it, or if its source was off."""
    entry = record.asset_materialization.metadata.get(_LABEL) if record.asset_materialization else None
    if not isinstance(entry, dg.JsonMetadataValue) or not isinstance(entry.value, dict):
        return None
    ((kind, fields),) = entry.value.items()
    return _KINDS[kind].decode(json.dumps(fields).encode())
