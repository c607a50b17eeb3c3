"""A function's or an asset's rows give the same pages in whichever shape they come."""

from datetime import UTC, datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from sitemap_pipeline.config.loading import load_site
from sitemap_pipeline.errors import ConfigError, SourceError
from sitemap_pipeline.sources.feed import batches
from sitemap_pipeline.sources.frames import as_text
from sitemap_pipeline.sources.python import function_reader, resource_names, value_reader

ROWS = [
    {"ID": 1, "Slug": "a", "Last Mod": datetime(2024, 3, 5, 9), "part": 7, "images": ["/1.jpg"]},
    {"ID": 2, "Slug": None, "Last Mod": None, "part": None, "images": None},
]
AS_TEXT = [
    {"id": "1", "slug": "a", "last_mod": "2024-03-05 09:00:00", "part": "7", "images": '["/1.jpg"]'},
    {"id": "2", "slug": None, "last_mod": None, "part": None, "images": None},
]
SHAPES = {
    "dicts": lambda: ROWS,
    "lists of dicts": lambda: iter([ROWS[:1], ROWS[1:]]),
    "Polars": lambda: pl.DataFrame(ROWS),
    "lazy": lambda: pl.LazyFrame(ROWS),
    "Arrow": lambda: pl.DataFrame(ROWS).to_arrow(),
    "DuckDB": lambda: duckdb.connect().from_arrow(pl.DataFrame(ROWS).to_arrow()),
    "pandas": lambda: pd.DataFrame(ROWS),
    "pandas with an index": lambda: pd.DataFrame(ROWS).set_index("ID"),
    "pandas with arrays": lambda: pl.DataFrame(ROWS).to_pandas().convert_dtypes(),
    "pandas' records": lambda: pd.DataFrame(ROWS).to_dict("records"),
    "partitions": lambda: {"2024": pd.DataFrame(ROWS[:1]), "2025": ROWS[1:]},
}


def rows_of(read):
    found = batches(read, timeout=60, waiting=lambda: None)
    return [row for batch in found for row in pl.DataFrame([as_text(column) for column in batch]).to_dicts()]


def with_function(shop, text):
    (shop.folder / "given.py").write_text(text)
    return load_site(shop.site(sources={"items": {"python": "given:pages"}}).file)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_rows(shape):
    assert rows_of(value_reader(SHAPES[shape]())) == AS_TEXT


def test_a_pandas_column_may_mix_types_or_have_a_zone():
    frame = pd.DataFrame({"slug": ["a", 5, np.nan], 7: pd.Categorical(["x", None, "x"])})
    frame["lastmod"] = pd.Timestamp(datetime(2024, 3, 5, 9, tzinfo=UTC)).tz_convert("Asia/Tokyo")
    found = rows_of(value_reader(frame))
    assert [(row["slug"], row["7"]) for row in found] == [("a", "x"), ("5", None), (None, "x")]
    assert found[0]["lastmod"] == "2024-03-05 09:00:00Z"


@pytest.mark.parametrize("value", [None, "a/path", [5], {"path": "/a"}])
def test_a_value_that_is_not_rows_is_an_error(value):
    with pytest.raises(SourceError, match=r"its asset gave a \w+ where rows should be"):
        rows_of(value_reader(value))


def test_a_function_may_return_or_yield_frames(shop):
    start = "import pandas, polars\ndef pages():\n"
    with_function(
        shop, start + "    yield pandas.DataFrame({'URL': ['/a']})\n    yield polars.DataFrame({'url': ['/b']})"
    )
    assert shop.generate().paths() == ["/a", "/b"]


def test_a_function_gets_resources_by_its_parameters_names(shop):
    site = with_function(
        shop,
        "def pages(first, /, warehouse, *more, api, size=3, **rest):\n"
        "    return [{'a': first + warehouse + api + size}]",
    )
    assert resource_names(site, "items") == ["first", "warehouse", "api"]
    resources = {"first": 1000, "warehouse": 100, "api": 10, "unrelated": 0}
    assert rows_of(function_reader(site, "items", resources)) == [{"a": "1113"}]


def test_a_command_that_lacks_a_resource_says_to_use_dagster(shop):
    with_function(shop, "def pages(warehouse):\n    return []")
    with pytest.raises(ConfigError, match=r"sitemap\.yaml:\d+: .* needs the resource warehouse, .* job from Dagster"):
        shop.generate()


def test_a_function_that_cannot_be_imported_is_named_with_its_line(shop):
    with pytest.raises(SourceError, match=r"sitemap\.yaml:\d+: .*given:pages failed at given\.py:2 with ValueError"):
        resource_names(with_function(shop, "import datetime\ndatetime.date(0, 0, 0)"), "items")
