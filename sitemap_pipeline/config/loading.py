"""This module finds and loads site files, and parses settings that were typed or saved.

Either gives validated types, or raises one ConfigError that lists all that is wrong.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sitemap_pipeline.config.cross_checks import cross_check, unknown_names
from sitemap_pipeline.config.delivery import Index, Mirror, PageChecks
from sitemap_pipeline.config.robots_file import read_robots_file
from sitemap_pipeline.config.settings import Settings, describe, value_range
from sitemap_pipeline.config.site import CultureEntry, Robots, Site
from sitemap_pipeline.config.source import ONE_TEMPLATE, TEMPLATE_BY_CULTURE, Incremental, News, Override, Page, Source
from sitemap_pipeline.config.types import Section
from sitemap_pipeline.config.yaml_file import KeyPath, YamlFile
from sitemap_pipeline.errors import ConfigError, nearest

SITE_VARIABLE = "SITEMAP_SITE"
BROKER_VARIABLE = "SITEMAP_CELERY_BROKER"
DEFAULT_FILE = Path("sitemap.yaml")

_MAX_PROBLEMS = 20

# These tell which keys are known at a place, so that a misspelled one gets a suggestion.
_SECTIONS: dict[object, type[Section]] = {
    "cultures": CultureEntry,
    "robots": Robots,
    "settings": Settings,
    "index": Index,
    "publish_to": Mirror,
    "page_checks": PageChecks,
}
_SECTIONS_OF_A_SOURCE: dict[object, type[Section]] = {
    "pages": Page,
    "overrides": Override,
    "news": News,
    "incremental": Incremental,
}


def site_files(given: Sequence[Path] = ()) -> list[Path]:
    """Return the given files, else those in SITEMAP_SITE, else ./sitemap.yaml. A folder stands for its sitemap.yaml."""
    files = given or [Path(file) for file in os.environ.get(SITE_VARIABLE, "").split(os.pathsep) if file]
    if not files:
        return [DEFAULT_FILE]
    return [file / DEFAULT_FILE if file.is_dir() else file for file in files]


def workspace_files() -> list[Path]:
    """Return the site files that Dagster loads. In a checkout that has none of its own, that is the demo's."""
    if os.environ.get(SITE_VARIABLE):
        return site_files()
    return [file for file in (DEFAULT_FILE, Path("demo") / DEFAULT_FILE) if file.exists()][:1]


def name_sites(sites: Sequence[Site]) -> None:
    """Make these the sites that `site_files` finds, in this process and in those that it starts."""
    # This has to be the environment. Dagster builds the storage of dagster.yaml, and rebuilds a job for Celery, with no
    # argument that could hold this machine's paths, and it does so in this process too.
    os.environ[SITE_VARIABLE] = os.pathsep.join(str(site.file) for site in sites)


def load_site(file: Path) -> Site:
    """Read and validate a site file, and the robots.txt that it names."""
    yaml_file = YamlFile(file)
    data = yaml_file.read()
    if isinstance(data, dict):
        # A known key with nothing after it counts as absent.
        data = {key: value for key, value in data.items() if value is not None or key not in Site.model_fields}
    try:
        site = Site.model_validate(data)
    except ValidationError as error:
        problems = dict(map(_problem_of, error.errors()))
    else:
        site._yaml_file = yaml_file
        problems = dict(cross_check(site))
    if problems:
        lines = [f"{yaml_file.where(place)}: {problem}" for place, problem in problems.items()]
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
    """Return the site's starting settings with these values on top.

    The settings that `changed` names must also fit today's site. An older saved one need not, or it could block the
    very change that mends it.
    """
    try:
        settings = Settings.model_validate(site.settings.model_dump() | dict(values))
    except ValidationError as error:
        problems = dict(_problem_of(each | {"loc": ("settings", *each["loc"])}) for each in error.errors())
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


def _problem_of(error: ErrorDetails) -> tuple[KeyPath, str]:
    """Turn one of Pydantic's errors into its place in the site file and a message in our words."""
    place = tuple(part for part in error["loc"] if part not in ("[key]", ONE_TEMPLATE, TEMPLATE_BY_CULTURE))
    if error["type"] == "extra_forbidden":
        section = _section_around(place)
        noun = "setting" if section is Settings else "key"
        return place, f'unknown {noun} "{place[-1]}". {nearest(str(place[-1]), section.model_fields)}'
    if place[:1] == ("settings",) and len(place) > 1:
        place = place[:2]
        demand = _demand_of_setting(str(place[1]), error)
    else:
        demand = _demand(error)
    return place, f"{'.'.join(map(str, place)) or 'the site file'} {demand}."


def _section_around(place: KeyPath) -> type[Section]:
    """Return the type of the mapping that holds the key at this place."""
    if len(place) == 1:
        return Site
    if place[0] in _SECTIONS:
        return _SECTIONS[place[0]]
    # The place is now ("sources", its name, one of its keys, ...).
    return _SECTIONS_OF_A_SOURCE.get(place[2], Source)


def _demand(error: ErrorDetails) -> str:
    """Say what a value must be, in words that follow its name."""
    if error["type"] == "missing":
        return "is required"
    if error["type"] in ("model_type", "dict_type"):
        return "must be a mapping of keys to values"
    if error["type"] in ("string_too_short", "too_short"):
        return "must not be empty"
    if error["type"] == "too_long":
        return f"may have at most {error['ctx']['max_length']:,} entries"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _demand_of_setting(name: str, error: ErrorDetails) -> str:
    if value_range(name):
        return f"must be a number from {value_range(name)}"
    if name in ("cultures", "sources"):
        return f"is not valid. {describe(name).removesuffix('.')}"
    if error["type"].startswith("bool"):
        return "must be true or false"
    return _demand(error)
