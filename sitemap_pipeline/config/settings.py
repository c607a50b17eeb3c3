"""The settings are what an operator may change while the site runs.

The docstring below each field is also its help text in the command line, in Dagster and in the JSON Schema.
"""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from sitemap_pipeline.config.types import AnyCase, Origin, Section

CULTURE_PRESETS = ("interface", "english", "all")
SECRET = "indexnow_key"
"""This is the name of the one setting whose value must not be shown."""
INDEXNOW_KEY_PATTERN = "[A-Za-z0-9-]{8,128}"


def _names_or(*presets: str) -> BeforeValidator:
    """Make a validator that reads a text as one of these presets, or else as names with commas between them."""

    def split(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.strip().lower() in presets:
            return value.strip().lower()
        return [name.strip() for name in value.split(",") if name.strip()]

    return BeforeValidator(split)


def _check_indexnow_key(key: str) -> str | None:
    if key in ("", "off"):
        return None
    if not re.fullmatch(INDEXNOW_KEY_PATTERN, key):
        raise ValueError("must be 8 to 128 letters, digits and dashes, or off")
    return key


def _check_endpoint(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[@\s]", url):
        raise ValueError("must be an http or https URL with no password")
    return url


Names = Annotated[list[str], Field(min_length=1)]


class Settings(Section):
    """The values that can be saved in the store, and that then apply without a restart."""

    canonical_origin: Origin | None = None
    """Scheme and host of the site, such as https://example.com. Required before the first run."""
    cultures: Annotated[Literal["interface", "english", "all"] | Names, _names_or(*CULTURE_PRESETS)] = "interface"
    """The cultures to publish: a list of at least one, or interface, english (en-US) or all."""
    sources: Annotated[Literal["all"] | Names, _names_or("all")] = "all"
    """The sources to publish: a list of at least one, or all."""
    culture_subdomains: bool = False
    """Put each culture on a host such as de-de.example.com, with no prefix. A culture's own origin wins."""
    hreflang: bool = True
    """Write hreflang alternates."""
    urls_per_file: int = Field(50_000, ge=1, le=50_000)
    """The most URLs in one file. The byte limit splits files too."""
    batch_size: int = Field(1000, ge=100, le=5000)
    """Rows fetched in one database round trip."""
    delivery_mode: Annotated[Literal["published", "live"], AnyCase] = "published"
    """published serves the stored set; live builds from the sources on request."""
    live_fallback: bool = False
    """Serve live until a first publication exists."""
    serve_sitemaps: bool = True
    """When false, sitemap routes answer 410."""
    allow_crawling: bool = True
    """When false, robots.txt disallows everything."""
    allow_staging_hosts: bool = False
    """When false, staging answers 410 and disallows everything."""
    cache_seconds: int = Field(0, ge=0, le=86_400)
    """How long a CDN may keep what the public app serves."""
    schedule_enabled: bool = False
    """Generate when the publication is due."""
    interval_minutes: int = Field(1440, ge=15, le=10_080)
    """Minutes from the last successful run or restore until the next run is due."""
    history_days: int = Field(30, ge=1, le=3650)
    """Days that finished runs are kept."""
    keep_publications: int = Field(2, ge=2, le=100)
    """How many publications can be restored, the current one included."""
    max_drop_percent: float = Field(50, ge=0, le=100)
    """Refuse a set in which a source and culture of 100 URLs or more lost over this share."""
    indexnow_key: Annotated[str, AfterValidator(_check_indexnow_key)] | None = Field(None, repr=False)
    """With a key, changed URLs are submitted to IndexNow after a publication."""
    indexnow_endpoint: Annotated[str, AfterValidator(_check_endpoint)] = "https://api.indexnow.org/indexnow"
    """Where changed URLs are submitted."""

    def shown(self) -> dict[str, Any]:
        """Return the values with the secret one masked, so that they are safe to print."""
        return self.model_dump() | {SECRET: "***" if self.indexnow_key else None}


def value_range(name: str) -> str | None:
    """Return a numeric setting's range in words, such as `1 to 50,000`. Other settings have none."""
    constraints = Settings.model_fields[name].metadata
    lowest = [each.ge for each in constraints if hasattr(each, "ge")]
    highest = [each.le for each in constraints if hasattr(each, "le")]
    return f"{lowest[0]:,} to {highest[0]:,}" if lowest and highest else None


def describe(name: str) -> str:
    """Return a setting's help text, with its range if it has one."""
    text = Settings.model_fields[name].description or ""
    return f"{text} Range: {value_range(name)}." if value_range(name) else text


def spelled(value: object) -> str:
    """Write a setting's value as one would type it."""
    if isinstance(value, list):
        return ",".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "not set" if value is None else str(value)
