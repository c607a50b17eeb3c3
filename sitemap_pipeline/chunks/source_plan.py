"""What became of a source's pages in one set, kept in the store beside the manifest."""

from sitemap_pipeline.publication.records import Record
from sitemap_pipeline.publication.work import Tally


class SourcePlan(Record):
    left_out: Tally = Tally()
    left_out_by_culture: dict[str, Tally] = {}
