"""This module finds the mistakes in a site file that show only when two of its keys are compared."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePath, PurePosixPath

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import DEFAULT_TEMPLATE, MEANINGFUL_COLUMNS, PLACEHOLDER, Source
from sitemap_pipeline.config.types import CHOOSER, column_name, fold
from sitemap_pipeline.config.yaml_file import KeyPath
from sitemap_pipeline.errors import nearest

Problems = Iterator[tuple[KeyPath, str]]
"""Each item is a mistake's place in the site file, with its message."""


def cross_check(site: Site) -> Problems:
    """Yield all such mistakes of a site whose values are each valid by themselves."""
    yield from _check_cultures(site)
    for name, source in site.sources.items():
        yield from _check_source(site, name, source)
    yield from _check_paths(site)
    if "://" in site.store and not site.store.startswith("s3://"):
        yield ("store",), "store must be a folder or s3://bucket/prefix."
    if site.publish_to and overlaps_store(site, site.publish_to.to):
        problem = "publish_to overlaps the store, which is private. Choose a folder or a prefix apart from it."
        yield ("publish_to",), problem
    if site.robots.file and (site.robots.allow or site.robots.disallow):
        problem = "robots.file is served as written, so allow and disallow cannot join it. Move the rules to that file."
        yield ("robots", "file"), problem
    yield from unknown_names(site, site.settings)


def overlaps_store(site: Site, destination: str) -> bool:
    """Tell whether a folder or an s3:// prefix is the store, lies in it or holds it."""
    store, other = _as_path(site, site.store), _as_path(site, destination)
    return store.is_relative_to(other) or other.is_relative_to(store)


def unknown_names(site: Site, settings: Settings) -> Problems:
    """Yield the cultures and sources that these settings select and the site file lacks."""
    cultures = settings.cultures if isinstance(settings.cultures, list) else []
    if unknown := [name for name in cultures if not site.culture_named(name)]:
        hint = nearest(unknown[0], site.cultures)
        yield ("settings", "cultures"), f'settings.cultures names "{unknown[0]}", which the site lacks. {hint}'
    elif not site.enabled_cultures(settings):
        hint = f"Choose at least one of {', '.join(site.cultures)}."
        yield ("settings", "cultures"), f'settings.cultures is "{settings.cultures}", which selects none. {hint}'
    sources = settings.sources if isinstance(settings.sources, list) else []
    if unknown := [name for name in sources if name not in site.sources]:
        hint = nearest(unknown[0], site.sources)
        yield ("settings", "sources"), f'settings.sources names "{unknown[0]}", which the site lacks. {hint}'


def _as_path(site: Site, location: str) -> PurePath:
    if location.startswith("s3://"):
        return PurePosixPath(location)
    return PurePath(os.path.realpath(site.resolve(location)))


def _check_paths(site: Site) -> Problems:
    """Refuse a path such as `~nobody/file` whose `~` could not be expanded."""
    paths: dict[KeyPath, str | None] = {
        ("store",): site.store,
        ("publish_to",): site.publish_to.to if site.publish_to else None,
        ("robots", "file"): site.robots.file,
    }
    for name, source in site.sources.items():
        paths |= {("sources", name, "file"): source.file, ("sources", name, "query_file"): source.query_file}
    for place, path in paths.items():
        if path and re.match("~[^/]*/", path) and site.resolve(path) == site.file.parent / path:
            yield place, f"{place[-1]} starts with the home folder of a user who is not known here. Give a full path."


def _check_cultures(site: Site) -> Problems:
    spellings: dict[str, str] = {}
    for name, entry in site.cultures.items():
        if spellings.setdefault(fold(name), name) != name:
            yield ("cultures", name), f'"{name}" and "{spellings[fold(name)]}" are the same culture.'
        if entry.fallback is None:
            continue
        place = ("cultures", name, "fallback")
        chain = site.fallback_chain(name)
        if not site.culture_named(entry.fallback):
            hint = nearest(entry.fallback, site.cultures)
            yield place, f'{name} falls back to the unknown culture "{entry.fallback}". {hint}'
        elif site.culture_named(site.cultures[chain[-1]].fallback or "") == name:
            yield place, f"the fallbacks form a loop: {', '.join([*chain, name])}. Remove one of them."
    if site.x_default is not None and fold(site.x_default) != "none" and not site.culture_named(site.x_default):
        hint = nearest(site.x_default, [*site.cultures, "none"])
        yield ("x_default",), f'x_default names the unknown culture "{site.x_default}". {hint}'


def _check_source(site: Site, name: str, source: Source) -> Problems:
    place = ("sources", name)
    if source.database is not None and source.database not in site.databases:
        hint = nearest(source.database, site.databases)
        yield (*place, "database"), f'source "{name}" uses the unknown database "{source.database}". {hint}'
    elif source.is_sql and source.database is None and len(site.databases) != 1:
        fix = f"Set database to one of {', '.join(site.databases)}" if site.databases else "Add one to databases"
        yield place, f'source "{name}" needs a database. {fix}.'
    if source.incremental and not (source.is_sql and source.key):
        problem = f'source "{name}" is incremental, which needs a query and a key. Add them, or remove incremental.'
        yield (*place, "incremental"), problem
    if source.encoding and source.file is None:
        yield (*place, "encoding"), f'source "{name}" has an encoding, which only a file source uses. Remove it.'
    for culture in source.cultures:
        if not site.culture_named(culture):
            yield (*place, "cultures"), _unknown_culture(site, name, culture)
    for position, page in enumerate(source.pages or ()):
        if page.culture and fold(page.culture) != CHOOSER and not site.culture_named(page.culture):
            yield (*place, "pages", position, "culture"), _unknown_culture(site, name, page.culture)
    if isinstance(source.path, dict):
        yield from _check_templates(site, name, source)
    yield from _check_columns(name, source)


def _check_templates(site: Site, name: str, source: Source) -> Problems:
    """Check that a `path` with a template for each culture gives every culture of the source exactly one."""
    place = ("sources", name, "path")
    covered: set[str] = set()
    for written in source.templates:
        culture = written if written == DEFAULT_TEMPLATE else site.culture_named(written)
        if culture is None:
            hint = nearest(written, [*site.cultures, DEFAULT_TEMPLATE])
            yield (*place, written), f'source "{name}" has a path for the unknown culture "{written}". {hint}'
            return
        if culture in covered:
            yield (*place, written), f'source "{name}" has two paths for {culture}. Remove one of them.'
        if source.placeholders and not PLACEHOLDER.search(source.templates[written]):
            problem = f'source "{name}" has no {{column}} in its path for {culture}, so all rows would have one URL.'
            yield (*place, written), f"{problem} Add one."
        covered.add(culture)
    if DEFAULT_TEMPLATE not in covered:
        cultures = filter(None, map(site.culture_named, source.cultures or site.cultures))
        if lacking := [culture for culture in cultures if covered.isdisjoint(site.fallback_chain(culture))]:
            yield place, f'source "{name}" has no path for {", ".join(lacking)}. Add one, or one named default.'


def _check_columns(name: str, source: Source) -> Problems:
    """Refuse a name in `columns` that nothing reads. It is a misspelling, and its values would be lost in silence."""
    used = [*MEANINGFUL_COLUMNS, *source.placeholders, *source.key, *source.lastmod_from]
    if source.incremental:
        used.append(source.incremental.cursor)
    known = set(map(column_name, used))
    for ours in source.columns:
        if column_name(ours) not in known:
            problem = f'source "{name}" has no use for a column "{ours}". Write our name first, as in path: Address.'
            yield ("sources", name, "columns", ours), f"{problem} {nearest(ours, used)}"


def _unknown_culture(site: Site, source: str, culture: str) -> str:
    return f'source "{source}" names the unknown culture "{culture}". {nearest(culture, site.cultures)}'
