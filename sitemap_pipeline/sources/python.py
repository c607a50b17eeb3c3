"""Rows from a user's own function."""

import sys
import traceback
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from sitemap_pipeline.errors import SitemapError, SourceError
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed, Stopped
from sitemap_pipeline.sources.frames import column_names, emit_dicts


def read_function(feed: Feed, reference: str, folder: Path) -> None:
    module, _, function = reference.partition(":")
    try:
        given = getattr(_module(module, folder), function)()
        for are_dicts, items in groupby([given] if _is_arrow(given) else given, lambda row: isinstance(row, Mapping)):
            if are_dicts:
                emit_dicts(feed, items)
            else:
                for item in items:
                    _emit_arrow(feed, item, reference)
    except (SitemapError, Stopped):
        raise
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(str(folder))]
        where = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
        raise SourceError(f"{reference} failed{where} with {type(error).__name__}: {error}") from None


def _module(name: str, folder: Path) -> Any:
    """A file beside the site file is loaded on its own, since two sites may each have a `pages.py`."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    spec = None if "." in name else PathFinder.find_spec(name, [str(folder)])
    if not spec or not spec.loader:
        return import_module(name)
    if getattr(sys.modules.get(name), "__file__", None) == spec.origin:
        return sys.modules[name]
    module = module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if sys.modules[name] is module:
            del sys.modules[name]
        raise
    return module


def _is_arrow(item: Any) -> bool:
    return hasattr(item, "__arrow_c_stream__") or hasattr(item, "__arrow_c_array__")


def _emit_arrow(feed: Feed, item: Any, reference: str) -> None:
    if not _is_arrow(item):
        raise SourceError(f"{reference} gave a {type(item).__name__}. It must yield dicts or Arrow batches.")
    frame = pl.DataFrame(item)
    frame.columns = column_names(frame.columns)
    for batch in frame.iter_slices(BATCH_ROWS):
        feed.emit(batch)
