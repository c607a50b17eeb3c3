"""These are the parts of a site file that say how its sitemaps reach crawlers, and how its pages are watched."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from sitemap_pipeline.config.types import OneOrMany, Section, matching


def _check_destination(text: str) -> str:
    if re.match(r"s3:|[A-Za-z][A-Za-z0-9+.-]+://", text, re.IGNORECASE) and not re.match(r"s3://[\w.-]+(/|$)", text):
        raise ValueError("must be a folder or s3://bucket/prefix")
    return text


def _text_as_mirror(value: Any) -> Any:
    """Let `publish_to: folder` stand for `publish_to: {to: folder}`."""
    return {"to": value} if isinstance(value, str) else value


def _check_host_and_port(text: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})", text)
    if not found or not 0 < int(found[1]) < 65_536:
        raise ValueError("must be a host and a port, such as 127.0.0.1:8080")
    return text


MirrorAddress = Annotated[str, Field(min_length=1), AfterValidator(_check_destination)]
IndexName = Annotated[
    str, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}\.xml", "must be a file name such as sitemap_index.xml")
]
SitemapAddress = Annotated[
    str,
    matching(
        r"(https?://[^/\s@]+)?/[^/#\x00-\x1f\x7f][^#\x00-\x1f\x7f]{0,1900}",
        "must be a path such as /blog/sitemap.xml, or an absolute URL",
    ),
]


class Index(Section):
    """The sitemap index, which lists all other files."""

    name: IndexName = "sitemap.xml"
    """The index's file name."""
    extra: Annotated[list[SitemapAddress], Field(max_length=1000), OneOrMany] = []
    """Other sitemaps to list in it: paths from the host's root, or absolute URLs on one of the site's hosts."""


class Mirror(Section):
    """A bucket or a folder that is kept as the public app would answer."""

    to: MirrorAddress
    """A folder, or s3://bucket/prefix."""
    compress: bool = False
    """Write chunks as .xml.gz, and name those in the index."""


class PageChecks(Section):
    """Requests for a sample of the listed pages, to see that they answer."""

    sample: int = Field(ge=1, le=10_000)
    """How many pages of each source are requested."""
    before_publishing: bool = False
    """Also request new URLs before a publication, and refuse it if too many fail."""
    max_failed_percent: float = Field(20, ge=0, le=100)
    """The share of a sample that may fail."""
    connect_to: Annotated[str, AfterValidator(_check_host_and_port)] | None = None
    """A host and port that gets the requests, in place of each URL's own host."""


MirrorOrAddress = Annotated[Mirror, BeforeValidator(_text_as_mirror, json_schema_input_type=str | Mirror)]
