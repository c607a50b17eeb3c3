"""From a site file, or from typed settings, to validated types or to a list of all that is wrong."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sitemap_pipeline.config.document import Document, Place
from sitemap_pipeline.config.settings import Settings, describe, value_range
from sitemap_pipeline.config.site import CultureEntry, Robots, Site
from sitemap_pipeline.config.source import News, Override, Page, Source
from sitemap_pipeline.config.types import Section, fold
from sitemap_pipeline.errors import ConfigError, nearest

Problems = Iterator[tuple[Place, str]]

SITE_VARIABLE = "SITEMAP_SITE"
BROKER_VARIABLE = "SITEMAP_CELERY_BROKER"
DEFAULT_FILE = Path("sitemap.yaml")

# By the first part of a key's place, and by its third.
_SECTIONS: dict[object, type[Section]] = {"cultures": CultureEntry, "robots": Robots, "settings": Settings}
_IN_A_SOURCE: dict[object, type[Section]] = {"pages": Page, "overrides": Override, "news": News}


def site_files(given: Sequence[Path] = ()) -> list[Path]:
    files = given or [Path(file) for file in os.environ.get(SITE_VARIABLE, "").split(os.pathsep) if file]
    return [file / DEFAULT_FILE if file.is_dir() else file for file in files] or [DEFAULT_FILE]


def workspace_files() -> list[Path]:
    """The sites that Dagster loads. In a checkout that has no site file of its own, that is the demo."""
    if os.environ.get(SITE_VARIABLE):
        return site_files()
    return [file for file in (DEFAULT_FILE, Path("demo") / DEFAULT_FILE) if file.exists()][:1]


def name_sites(sites: Sequence[Site]) -> None:
    """For the processes that this one starts."""
    os.environ[SITE_VARIABLE] = os.pathsep.join(str(site.file) for site in sites)


def load_site(file: Path) -> Site:
    document = Document(file)
    data = document.read()
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if value is not None or key not in Site.model_fields}
    try:
        site = Site.model_validate(data)
    except ValidationError as error:
        problems = dict(map(_explain, error.errors()))
    else:
        site._document = document
        problems = dict(_cross_check(site))
    if problems:
        lines = [f"{document.where(place)}: {problem}" for place, problem in problems.items()]
        raise ConfigError("\n".join(lines[:20] + [f"... and {len(lines) - 20:,} more."] * (len(lines) > 20)))
    return site


def parse_settings(site: Site, values: Mapping[str, Any], *, changed: Sequence[str] = ()) -> Settings:
    """The site's starting settings with these values on top. Names in `changed` must also fit today's site."""
    try:
        settings = Settings.model_validate(site.settings.model_dump() | dict(values))
    except ValidationError as error:
        problems = dict(_explain(each | {"loc": ("settings", *each["loc"])}) for each in error.errors())
    else:
        problems = {place: problem for place, problem in _unknown_names(site, settings) if place[1] in changed}
    if problems:
        raise ConfigError("\n".join(problem.removeprefix("settings.") for problem in problems.values()))
    return settings


def _explain(error: ErrorDetails) -> tuple[Place, str]:
    place = tuple(part for part in error["loc"] if part != "[key]")
    if error["type"] == "extra_forbidden":
        section = Site if len(place) == 1 else _SECTIONS.get(place[0]) or _IN_A_SOURCE.get(place[2], Source)
        noun = "setting" if section is Settings else "key"
        return place, f'unknown {noun} "{place[-1]}". {nearest(str(place[-1]), section.model_fields)}'
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if error["type"] == "missing":
        problem = "is required"
    elif error["type"] in ("model_type", "dict_type"):
        problem = "must be a mapping of keys to values"
    elif error["type"] == "too_long":
        problem = f"may have at most {error['ctx']['max_length']:,} entries"
    if place[:1] == ("settings",) and len(place) > 1:
        place, name = place[:2], str(place[1])
        if value_range(name):
            problem = f"must be a number from {value_range(name)}"
        elif name in ("cultures", "sources"):
            problem = f"is not valid. {describe(name).removesuffix('.')}"
        elif error["type"].startswith("bool"):
            problem = "must be true or false"
    return place, f"{'.'.join(map(str, place)) or 'the site file'} {problem}."


def _cross_check(site: Site) -> Problems:
    first: dict[str, str] = {}
    for name in site.cultures:
        if first.setdefault(fold(name), name) != name:
            yield ("cultures", name), f'"{name}" and "{first[fold(name)]}" are the same culture.'
    for name, source in site.sources.items():
        place = ("sources", name)
        if source.database is not None and source.database not in site.databases:
            hint = nearest(source.database, site.databases)
            yield (*place, "database"), f'source "{name}" uses the unknown database "{source.database}". {hint}'
        elif source.is_sql and source.database is None and len(site.databases) != 1:
            fix = f"Set database to one of {', '.join(site.databases)}" if site.databases else "Add one to databases"
            yield place, f'source "{name}" needs a database. {fix}.'
        named = [*source.cultures, *(page.culture for page in source.pages or () if page.culture)]
        for culture in dict.fromkeys(named):
            if not site.culture_named(culture):
                hint = nearest(culture, site.cultures)
                yield (*place, "cultures"), f'source "{name}" names the unknown culture "{culture}". {hint}'
    if "://" in site.store and not site.store.startswith("s3://"):
        yield ("store",), "store must be a folder or s3://bucket/prefix."
    yield from _unknown_names(site, site.settings)


def _unknown_names(site: Site, settings: Settings) -> Problems:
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
