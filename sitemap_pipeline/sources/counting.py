"""Count pages by what became of them, with a few of each kind as examples."""

import polars as pl

from sitemap_pipeline.errors import printable, without_secrets
from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.page_columns import BAD, BAD_VALUE, optional
from sitemap_pipeline.sources.path_rules import EXCLUDED, HIDDEN, NOT_INCLUDED
from sitemap_pipeline.sources.tally import EVERY_CULTURE, EXAMPLES_PER_REASON, Example, Tally
from sitemap_pipeline.sources.tree import BELOW_HIDDEN

SHOWN_CHARACTERS = 120

# The site's owner asked for these to stay out, and their paths may be private, so they get no examples.
_ASKED_FOR = (HIDDEN, EXCLUDED, NOT_INCLUDED, BELOW_HIDDEN)


def example(row_key: str, reason: str, value: object) -> Example:
    """Make an example that is safe to print on one line."""
    shown = "" if value is None else without_secrets(str(value))[:SHOWN_CHARACTERS]
    return Example(key=_one_line(keys.shown(row_key)), reason=reason, value=_one_line(shown))


def shows_examples(reason: str) -> bool:
    return reason not in _ASKED_FOR


def tally_pages(pages: pl.DataFrame) -> dict[str, Tally]:
    """Count a part's pages by their rows' culture."""
    is_listed = optional(pages, "left_out").is_null()
    newest = pl.when(is_listed).then(optional(pages, "lastmod")).max().alias("newest")
    if "culture" in pages.columns:
        totals = pages.group_by(_culture(pages)).agg(pl.len(), newest).sort("culture")
    else:
        totals = pages.select(_culture(pages), pl.len(), newest)
    tallies = {culture: Tally(rows=rows, newest_change=newest) for culture, rows, newest in totals.iter_rows()}
    if "left_out" in pages.columns:
        left_out = pages.drop_nulls("left_out").with_columns(reason="left_out", value="path")
        for culture, reason, count, examples in _by_reason(left_out):
            tallies[culture] += Tally(left_out={reason: count}, examples=examples if shows_examples(reason) else [])
    for name in (column.removeprefix(BAD) for column in pages.columns if column.startswith(BAD)):
        bad = pages.filter(is_listed).drop_nulls(BAD + name)
        bad = bad.with_columns(reason=pl.col(BAD + name), value=optional(pages, BAD_VALUE + name))
        for culture, reason, count, examples in _by_reason(bad):
            tallies[culture] += Tally(bad_values={reason: count}, examples=examples)
    return tallies


def _by_reason(rows: pl.DataFrame) -> list[tuple[str, str, int, list[Example]]]:
    """Group rows that have a key, a reason and a value. Each group gives its culture, reason, count and examples."""
    groups = rows.group_by(_culture(rows), "reason", maintain_order=True).agg(
        pl.len(), pl.col("key", "value").head(EXAMPLES_PER_REASON)
    )
    return [
        (culture, reason, count, [example(key, reason, value) for key, value in zip(row_keys, values, strict=True)])
        for culture, reason, count, row_keys, values in groups.iter_rows()
    ]


def _culture(rows: pl.DataFrame) -> pl.Expr:
    return optional(rows, "culture").fill_null(EVERY_CULTURE).alias("culture")


def _one_line(text: str) -> str:
    return printable(without_secrets(text)).replace("\n", " ")
