"""`Source` is one entry of a site file's `sources`, as validated values.

The docstring below each field is also its description in the JSON Schema.
"""

import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from sitemap_pipeline.config.types import AnyCase, OneOrMany, Section, matching, parse_origin

Frequency = Literal["always", "hourly", "daily", "weekly", "monthly", "yearly", "never"]
Changefreq = Annotated[Frequency, AnyCase]
Priority = Annotated[float, Field(ge=0, le=1)]

KINDS = ("query", "query_file", "pages", "file", "python", "asset")
MEANINGFUL_COLUMNS = (
    *("path", "url", "loc", "key", "culture", "lastmod", "changefreq", "priority", "hidden", "hide_children"),
    *("images", "videos", "news_title", "news_date", "news_name"),
)
DEFAULT_TEMPLATE = "default"
# The two forms of `path`. Pydantic puts these names into the place of an error.
ONE_TEMPLATE, TEMPLATE_BY_CULTURE = "[one template]", "[a template by culture]"
# This matches `{name}` and `{+name}`. Its groups are the plus sign, which may be empty, and the name.
PLACEHOLDER = re.compile(r"\{(\+?)\s*([^{}+\s][^{}]*?)\s*\}")


def _check_pattern(text: str) -> str:
    if not re.fullmatch(r"[/*][^\x00-\x1f\x7f]{0,2046}", text):
        raise ValueError("must be a one-line robots.txt pattern that starts with / or *")
    return text


def _check_template(text: str) -> str:
    if re.search("[{}]", PLACEHOLDER.sub("", text)):
        raise ValueError("has a brace that is not part of a {column} or {+column}")
    if not re.match(r"/|\{|https?://", text):
        raise ValueError("must start with /, with a placeholder or with https://")
    return text


def _refuse_unquoted_template(value: Any) -> Any:
    """Catch `path: {slug}`, which YAML reads as a mapping whose key has no value."""
    if isinstance(value, dict) and None in value.values():
        raise ValueError("has a key without a template. Put a template that starts with { in quotes")
    return value


def _form_of_path(value: Any) -> str:
    return TEMPLATE_BY_CULTURE if isinstance(value, dict) else ONE_TEMPLATE


def _normal_zone_name(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in zones:
        raise ValueError("must be a time zone name such as Europe/Berlin")
    return zones[name.lower()]


def _check_host(url: str) -> str:
    if not url.startswith("/"):
        parse_origin("/".join(url.split("/")[:3]))
    return url


def _check_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("must be the name of a text encoding, such as cp1252 or utf-16") from None
    return name


def _text_as_page(value: Any) -> Any:
    """Let `/about` in `pages` stand for `{path: /about}`."""
    return {"path": value} if isinstance(value, str) else value


PathTemplate = Annotated[str, AfterValidator(_check_template)]
PathTemplates = Annotated[
    Annotated[PathTemplate, Tag(ONE_TEMPLATE)]
    | Annotated[
        dict[str, PathTemplate],
        Field(min_length=1),
        BeforeValidator(_refuse_unquoted_template),
        Tag(TEMPLATE_BY_CULTURE),
    ],
    Discriminator(_form_of_path),
]
ColumnName = Annotated[str, Field(min_length=1)]
AssetKey = Annotated[str, matching(r"[\w.-]+(/[\w.-]+)*", "must be an asset key such as warehouse/products")]
MediaBase = Annotated[
    str,
    matching(
        r"(https?://[^/\s@?#]+|(?=/[^/])|(?=/$))(/[^?#\x00-\x1f\x7f]{0,1000})?",
        "must be a URL such as https://cdn.example.com/media/, or a path such as /media/",
    ),
    AfterValidator(_check_host),
]
Patterns = Annotated[list[Annotated[str, AfterValidator(_check_pattern)]], Field(max_length=1000), OneOrMany]


class Override(Section):
    """Values for one page, which win over those of its row."""

    priority: Priority | None = None
    """0.0 to 1.0."""
    changefreq: Changefreq | None = None
    """How often the page changes."""
    hidden: bool | None = None
    """Leave out this page."""
    hide_children: bool | None = None
    """Leave out this source's pages below this one."""


class Page(Override):
    """A page that the site file lists itself."""

    path: str
    """A path with its query, or an absolute URL."""
    key: str | None = None
    """Pages with the same key are translations of one another."""
    culture: str | None = None
    """The page exists in this culture only. With x-default, it is the language chooser of its key."""
    lastmod: str | None = None
    """When the page last changed."""
    images: Annotated[list[str], OneOrMany] | None = None
    """Image URLs."""
    videos: list[dict[str, Any]] | None = None
    """Videos, with Google's tag names."""


class News(Section):
    """The publication that a source's articles belong to."""

    name: str = Field(min_length=1, max_length=200)
    """The name of the publication."""


class Incremental(Section):
    """How a SQL source reads only the rows that changed."""

    cursor: ColumnName
    """The column, a time or a number, that grows whenever a row changes."""
    lag_seconds: float = Field(300, ge=0, le=604_800)
    """How far before the last cursor a read starts, to catch late commits."""
    full_every_hours: float = Field(24, gt=0, le=8760)
    """Read in full once the last full read is this old."""


class Source(Section):
    """Where some of a site's pages come from, and how a row becomes a page."""

    query: str | None = None
    """SQL, run read-only."""
    query_file: str | None = None
    """A file that holds the SQL."""
    pages: list[Annotated[Page, BeforeValidator(_text_as_page, json_schema_input_type=str | Page)]] | None = None
    """A list of paths, or of pages with their own values."""
    file: str | None = None
    """An .xml, .txt, .csv or .tsv file, with or without .gz, or a .parquet file."""
    python: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    """module:function, which gives dicts, data frames or Arrow batches."""
    asset: AssetKey | None = None
    """A Dagster asset, such as warehouse/products, whose value is loaded through its own IO manager."""
    database: str | None = None
    """The database that the query runs on. Optional when the site has one."""
    timeout: float = Field(3600, gt=0, le=604_800)
    """Seconds to wait for the source's rows, in all."""
    path: PathTemplates | None = None
    """A row's path, such as /products/{slug}, or one by culture. Without it, the column path, url or loc."""
    key: Annotated[list[str], OneOrMany] = []
    """The column, or columns, that name a page. Defaults to the path."""
    columns: dict[ColumnName, ColumnName] = {}
    """Which of the source's columns holds each value, such as {path: Address, lastmod: Last Modified}."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    """The encoding of a text or XML file that is not UTF-8, such as cp1252."""
    prefixed: bool | None = None
    """Whether rows' paths hold their culture's prefix already."""
    media_base: MediaBase | None = None
    """What stands before image and video addresses that are not absolute URLs."""
    incremental: Incremental | None = None
    """Automatic runs read only the rows that changed. It needs a SQL source with a key."""
    refresh_minutes: int | None = Field(None, ge=1, le=10_080)
    """While the schedule is on, this source alone is also refreshed this often."""
    lastmod_from: Annotated[list[ColumnName], OneOrMany] = []
    """A row without a lastmod gets the time of the run that first saw these columns change."""
    changefreq: Changefreq | None = None
    """For rows that have none."""
    priority: Priority | None = None
    """For rows that have none."""
    timezone: Annotated[str, AfterValidator(_normal_zone_name)] = "UTC"
    """The zone of times that have none."""
    date_format: Annotated[str, Field(pattern="%")] | None = None
    """How dates are spelled, such as %d/%m/%Y."""
    cultures: Annotated[list[str], OneOrMany] = []
    """Only these cultures."""
    include: Patterns = []
    """Keep only paths that match one of these robots.txt-style patterns."""
    exclude: Patterns = []
    """Leave out paths that match one of these patterns."""
    overrides: dict[Annotated[str, Field(pattern="^/")], Override] = {}
    """Values for single pages, by path."""
    news: News | None = None
    """Makes rows with news_title and news_date into news articles."""
    max_drop_percent: float | None = Field(None, ge=0, le=100)
    """The drop guard's limit for this source."""
    description: str | None = None
    """Shown on the source's asset."""
    deps: Annotated[list[str], OneOrMany] = []
    """Upstream Dagster asset keys, such as warehouse/products."""

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(given) != 1:
            raise ValueError(f"needs exactly one of {', '.join(KINDS)}, but has {' and '.join(given) or 'none'}")
        return self

    @property
    def templates(self) -> dict[str, str]:
        """Map a culture's name as it was written, or DEFAULT_TEMPLATE, to its path template. There may be none."""
        return {DEFAULT_TEMPLATE: self.path} if isinstance(self.path, str) else self.path or {}

    @property
    def placeholders(self) -> list[str]:
        """List the columns that the path templates name, as they were written."""
        names = (name for template in self.templates.values() for _, name in PLACEHOLDER.findall(template))
        return list(dict.fromkeys(names))

    @property
    def is_sql(self) -> bool:
        return self.query is not None or self.query_file is not None
