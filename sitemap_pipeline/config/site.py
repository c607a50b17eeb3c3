"""`Site` is a site file as validated values. `loading.load_site` makes one.

The docstring below each field is also its description in the JSON Schema.
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from sitemap_pipeline.config.delivery import Index, MirrorOrAddress, PageChecks
from sitemap_pipeline.config.robots_file import rules_for_googlebot
from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.source import Patterns, Source
from sitemap_pipeline.config.types import AnyCase, OneOrMany, Origin, Section, fold, host_of, matching
from sitemap_pipeline.config.yaml_file import KeyPath, YamlFile

MAX_CULTURES = 200
MAX_CODES = 250
MAX_SOURCES = 200


def _normal_prefix(text: str) -> str:
    """Give a prefix one slash before it and none after it. An empty prefix stays empty."""
    if re.search(r"[?#\x00-\x1f]|//|(^|/)(\.|%2[eE]){1,2}(/|$)", text) or len(text) > 200:
        raise ValueError("must be a plain path, such as /de or /docs")
    return f"/{text.strip('/')}".rstrip("/")


def _cultures_by_name(value: Any) -> Any:
    """Let `cultures` be a list of names, or a mapping in which a culture has nothing after its name."""
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        if len(set(value)) < len(value):
            raise ValueError("names a culture twice")
        return {name: {} for name in value}
    return {name: each or {} for name, each in value.items()} if isinstance(value, dict) else value


LowerName = Annotated[str, matching("[a-z0-9_]{1,60}", "must be up to 60 lower-case letters, digits and _")]
SiteName = Annotated[str, matching("[a-z][a-z0-9_-]{0,59}", "must be lower-case letters, digits, - and _")]
CultureName = Annotated[str, matching("[A-Za-z]{2,8}([-_][A-Za-z0-9]{2,8}){0,3}", "must be a name such as de-DE")]
AbsoluteUrl = Annotated[str, matching(r"https?://[^/\s@]+/[^\x00-\x1f\x7f]*", "must be an absolute URL")]


class CultureEntry(Section):
    """A language with an optional region, and where its URLs live."""

    prefix: Annotated[str, AfterValidator(_normal_prefix)] | None = None
    """What stands before each path. Defaults to the culture's name, or to nothing on a host of its own."""
    origin: Origin | None = None
    """A host of its own."""
    hreflang: Annotated[list[str], Field(max_length=MAX_CODES), OneOrMany] = []
    """The hreflang code, where the name is not one, or several codes for the same URLs."""
    fallback: str | None = None
    """The culture whose row, and whose path template, a page uses when it has none in this one."""
    interface: bool = True
    """Whether the interface preset includes this culture."""


class Robots(Section):
    """What robots.txt says."""

    disallow: Patterns = []
    """Disallow rules. URLs that they match are left out of the sitemaps."""
    allow: Patterns = []
    """Allow rules."""
    extra_sitemaps: Annotated[list[AbsoluteUrl], Field(max_length=1000), OneOrMany] = []
    """Other sitemaps to name in robots.txt."""
    file: str | None = Field(None, min_length=1)
    """The site's own robots.txt, in place of allow and disallow. What it disallows for Googlebot is left out."""

    _text: str | None = PrivateAttr(None)

    @property
    def text(self) -> str | None:
        """Return the text of `file` as it was written, or None without that key."""
        return self._text

    def with_text(self, text: str) -> "Robots":
        """Return a copy that holds the text of `file`, and whose `allow` and `disallow` are its rules for Googlebot."""
        rules = rules_for_googlebot(text)
        robots = self.model_copy(update={"allow": rules.allow, "disallow": rules.disallow})
        robots._text = text
        return robots


class Site(Section):
    """A site: its cultures, where its pages come from, and where its sitemaps go."""

    name: SiteName | None = None
    """Keeps several sites apart in one Dagster, one server and one store."""
    store: str = Field(".sitemap/store", min_length=1)
    """A folder, or s3://bucket/prefix."""
    environment: str = "production"
    """Anything but production counts as staging."""
    staging_hosts: Annotated[list[str], OneOrMany] = ["staging.*.*", "*.staging.*.*"]
    """Host names that count as staging; * stands for any text."""
    databases: dict[str, str] = Field({}, repr=False)
    """SQLAlchemy URLs, by name."""
    base_path: Annotated[str, AfterValidator(_normal_prefix)] = Field(default_factory=str)
    """The path that the whole site lives under, such as /docs. The sitemaps are served below it."""
    trailing_slash: Annotated[Literal["keep", "always", "never"], AnyCase] = "keep"
    """Whether paths end in a slash. A last segment with a file extension, and the bare root, stay as they are."""
    x_default: str | None = None
    """The culture that x-default links name, or none. Defaults to the first culture."""
    cultures: Annotated[
        dict[CultureName, CultureEntry],
        Field(min_length=1, max_length=MAX_CULTURES),
        BeforeValidator(_cultures_by_name, json_schema_input_type=list[str] | dict[str, CultureEntry | None]),
    ] = {"en-US": CultureEntry(prefix="")}
    """All that the site can publish. The first is the default culture."""
    sources: dict[LowerName, Source] = Field(min_length=1, max_length=MAX_SOURCES)
    """Where pages come from. On a duplicate URL the earlier source wins."""
    robots: Robots = Robots()
    """Rules for robots.txt."""
    index: Index = Index()
    """The index's name, and other sitemaps to list in it."""
    publish_to: MirrorOrAddress | None = None
    """A folder or s3://bucket/prefix to keep as the public app would answer."""
    page_checks: PageChecks | None = None
    """Request a sample of the listed pages. Without it, no page is ever requested."""
    settings: Settings = Settings()
    """Starting values. Saved settings win."""

    _yaml_file: YamlFile = PrivateAttr()

    @property
    def file(self) -> Path:
        return self._yaml_file.file

    @property
    def identifier(self) -> str:
        """Return the name as Dagster can spell it, or an empty text for a site without a name."""
        return (self.name or "").replace("-", "_")

    def where(self, *place: str | int) -> str:
        """Return `file:line` for the value that these keys and list positions lead to, for an error message."""
        return self._yaml_file.where(place)

    def resolve(self, path: str) -> Path:
        """Resolve a path from the site file. A relative one starts at that file's folder."""
        return self.file.parent / os.path.expanduser(path)  # noqa: PTH111 (Path's raises for an unknown user)

    def database_of(self, source: str) -> str:
        """Name the database that a SQL source runs on."""
        return self.sources[source].database or next(iter(self.databases))

    def database_url(self, name: str) -> str:
        """Return a database's URL. Its variables are read only now, so that the public app needs no password."""
        place: KeyPath = ("databases", name)
        return self._yaml_file.expand(self.databases[name], place)

    def culture_named(self, name: str) -> str | None:
        """Return the site's own spelling of a culture's name, or None if it has no such culture."""
        if name in self.cultures:
            return name
        return next((known for known in self.cultures if fold(known) == fold(name)), None)

    def fallback_chain(self, culture: str) -> list[str]:
        """List the culture, its fallback, that one's fallback and so on, each once."""
        chain = [culture]
        while written := self.cultures[chain[-1]].fallback:
            fallback = self.culture_named(written)
            if fallback is None or fallback in chain:
                break
            chain.append(fallback)
        return chain

    def enabled_cultures(self, settings: Settings) -> list[str]:
        """List the cultures that the settings select, in the site file's order."""
        if settings.cultures in ("all", "interface"):
            return [name for name, each in self.cultures.items() if each.interface or settings.cultures == "all"]
        wanted = {"en-us"} if settings.cultures == "english" else set(map(fold, settings.cultures))
        return [name for name in self.cultures if fold(name) in wanted]

    def enabled_sources(self, settings: Settings) -> list[str]:
        return [name for name in self.sources if settings.sources == "all" or name in settings.sources]

    def enabled_pairs(self, settings: Settings) -> dict[str, list[str]]:
        """Return each enabled source, with those of the enabled cultures that it has."""
        pairs = {}
        for name in self.enabled_sources(settings):
            only = set(map(self.culture_named, self.sources[name].cultures))
            pairs[name] = [culture for culture in self.enabled_cultures(settings) if not only or culture in only]
        return pairs

    @property
    def is_production(self) -> bool:
        return self.environment.strip().lower() == "production"

    def is_staging(self, origin: str) -> bool:
        """Tell whether an origin counts as staging, by the site's environment or by its host name."""
        return not self.is_production or self.is_staging_host(origin)

    def is_staging_host(self, origin: str) -> bool:
        return any(fnmatchcase(host_of(origin), pattern.lower()) for pattern in self.staging_hosts)
