"""Counts of rows by what became of them, with a few of each as examples."""

import polars as pl

from sitemap_pipeline.errors import printable
from sitemap_pipeline.publication.work import EVERY_CULTURE, EXAMPLES_PER_REASON, REJECTED, Example, Tally
from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.page_columns import BAD, BAD_VALUE, optional


def count_reasons(rows: pl.DataFrame) -> dict[str, tuple[dict[str, int], list[Example]]]:
    """By culture, from the columns key, reason, value and perhaps culture."""
    found: dict[str, tuple[dict[str, int], list[Example]]] = {}
    groups = rows.group_by(_culture(rows), "reason", maintain_order=True).agg(
        pl.len(), pl.col("key", "value").head(EXAMPLES_PER_REASON)
    )
    for culture, reason, count, some_keys, some_values in groups.iter_rows():
        counts, examples = found.setdefault(culture, ({}, []))
        counts[reason] = count
        for key, value in zip(some_keys, some_values, strict=True):
            shown = printable(str(value if value is not None else "")[:120]).replace("\n", " ")
            examples.append(Example(key=printable(keys.shown(key)).replace("\n", " "), reason=reason, value=shown))
    return found


def tally_pages(pages: pl.DataFrame) -> dict[str, Tally]:
    newest = pl.col("lastmod") if "lastmod" in pages.columns else pl.lit(None, pl.String)
    reasons = {}
    if "left_out" in pages.columns:
        newest = pl.when(pl.col("left_out").is_null()).then(newest)
        reasons = count_reasons(pages.drop_nulls("left_out").with_columns(reason="left_out", value="path"))
    figures = pl.len(), newest.max().alias("newest")
    if "culture" in pages.columns:
        totals = pages.group_by(_culture(pages)).agg(figures)
    else:
        totals = pages.select(_culture(pages), *figures)
    tallies = {}
    for culture, rows, newest_change in totals.iter_rows():
        counts, examples = reasons.get(culture, ({}, []))
        examples = [example for example in examples if example.reason.startswith(REJECTED)]
        tallies[culture] = Tally(rows=rows, left_out=counts, examples=examples, newest_change=newest_change)
    for name in (column.removeprefix(BAD) for column in pages.columns if column.startswith(BAD)):
        bad = pages.filter(optional(pages, "left_out").is_null()).drop_nulls(BAD + name)
        bad = bad.with_columns(reason=pl.col(BAD + name), value=optional(pages, BAD_VALUE + name))
        for culture, (counts, examples) in count_reasons(bad).items():
            tallies[culture] += Tally(bad_values=counts, examples=examples)
    return tallies


def _culture(rows: pl.DataFrame) -> pl.Expr:
    culture = pl.col("culture").fill_null(EVERY_CULTURE) if "culture" in rows.columns else pl.lit(EVERY_CULTURE)
    return culture.alias("culture")
