"""From a site file, or from typed settings, to validated types or to a list of all that is wrong."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sitemap_pipeline.config.cross_checks import cross_check, unknown_names
from sitemap_pipeline.config.delivery import Index, Mirror, PageChecks
from sitemap_pipeline.config.document import Document, Place
from sitemap_pipeline.config.robots_file import read_robots_file
from sitemap_pipeline.config.settings import Settings, describe, value_range
from sitemap_pipeline.config.site import CultureEntry, Robots, Site
from sitemap_pipeline.config.source import ONE_TEMPLATE, TEMPLATE_BY_CULTURE, Incremental, News, Override, Page, Source
from sitemap_pipeline.config.types import Section
from sitemap_pipeline.errors import ConfigError, nearest

SITE_VARIABLE = "SITEMAP_SITE"
BROKER_VARIABLE = "SITEMAP_CELERY_BROKER"
DEFAULT_FILE = Path("sitemap.yaml")

_MAX_PROBLEMS = 20

# By the first part of a key's place, and by its third.
_SECTIONS: dict[object, type[Section]] = {
    "cultures": CultureEntry,
    "robots": Robots,
    "settings": Settings,
    "index": Index,
    "publish_to": Mirror,
    "page_checks": PageChecks,
}
_IN_A_SOURCE: dict[object, type[Section]] = {
    "pages": Page,
    "overrides": Override,
    "news": News,
    "incremental": Incremental,
}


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
        problems = dict(cross_check(site))
    if problems:
        lines = [f"{document.where(place)}: {problem}" for place, problem in problems.items()]
        if len(lines) > _MAX_PROBLEMS:
            lines[_MAX_PROBLEMS:] = [f"... and {len(lines) - _MAX_PROBLEMS:,} more."]
        raise ConfigError("\n".join(lines))
    return _with_robots_file(site, site.robots.file) if site.robots.file else site


def _with_robots_file(site: Site, file: str) -> Site:
    try:
        text = read_robots_file(site.resolve(file))
    except ValueError as error:
        raise ConfigError(f"{site.where('robots', 'file')}: the robots file {file} {error}.") from None
    return site.model_copy(update={"robots": site.robots.with_text(text)})


def parse_settings(site: Site, values: Mapping[str, Any], *, changed: Sequence[str] = ()) -> Settings:
    """The site's starting settings with these values on top. Names in `changed` must also fit today's site."""
    try:
        settings = Settings.model_validate(site.settings.model_dump() | dict(values))
    except ValidationError as error:
        problems = dict(_explain(each | {"loc": ("settings", *each["loc"])}) for each in error.errors())
    else:
        problems = {place: problem for place, problem in unknown_names(site, settings) if place[1] in changed}
    if problems:
        raise ConfigError("\n".join(problem.removeprefix("settings.") for problem in problems.values()))
    return settings


def demand_known_names(site: Site, settings: Settings) -> None:
    """Refuse to run with a saved source or culture that the site file no longer has, since its URLs would vanish."""
    lines = [
        f"The saved setting {problem.removeprefix('settings.')} Save another value with "
        f"`sitemap-pipeline settings set {place[1]}=...`, or go back to the site file's with "
        f"`sitemap-pipeline settings reset {place[1]}`."
        for place, problem in unknown_names(site, settings)
    ]
    if lines:
        raise ConfigError("\n".join(lines))


def _explain(error: ErrorDetails) -> tuple[Place, str]:
    place = tuple(part for part in error["loc"] if part not in ("[key]", ONE_TEMPLATE, TEMPLATE_BY_CULTURE))
    if error["type"] == "extra_forbidden":
        section = Site if len(place) == 1 else _SECTIONS.get(place[0]) or _IN_A_SOURCE.get(place[2], Source)
        noun = "setting" if section is Settings else "key"
        return place, f'unknown {noun} "{place[-1]}". {nearest(str(place[-1]), section.model_fields)}'
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if error["type"] == "missing":
        problem = "is required"
    elif error["type"] in ("model_type", "dict_type"):
        problem = "must be a mapping of keys to values"
    elif error["type"] in ("string_too_short", "too_short"):
        problem = "must not be empty"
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
