"""This module has the XML that stands around entries, and is the one place that says how text is escaped."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

SITEMAP = "http://www.sitemaps.org/schemas/sitemap/0.9"
NAMESPACES = {
    "xhtml": "http://www.w3.org/1999/xhtml",
    "image": "http://www.google.com/schemas/sitemap-image/1.1",
    "video": "http://www.google.com/schemas/sitemap-video/1.1",
    "news": "http://www.google.com/schemas/sitemap-news/0.9",
}
ENTITIES = {"&": "&amp;", "'": "&apos;", '"': "&quot;", "<": "&lt;", ">": "&gt;"}
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

# A chunk is these two lines, one line for each entry, and the end tag.
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_PREFIXES = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
URLSET_START = f'{_DECLARATION}<urlset xmlns="{SITEMAP}"{_PREFIXES}>\n'.encode()
URLSET_END = b"</urlset>\n"
ENTRY_START = "<url><loc>"
ENTRY_END = "</url>\n"

# Snapshots hold no origin. In a page's media these stand for its culture's origin, and for its `https:`.
OWN_ORIGIN = "\x01"
OWN_SCHEME = "\x02"

# This regex matches a character that XML cannot hold, or should not.
FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]"

_FORBIDDEN = re.compile(rf"{FORBIDDEN}|[\ud800-\udfff]")
_SPECIAL = re.compile(f"[{''.join(ENTITIES)}]")


def clean(text: str) -> str:
    """Put a text on one line, without the characters that XML cannot hold."""
    return " ".join(_FORBIDDEN.sub("", text).split())


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: ENTITIES[found[0]], text)


def element(name: str, text: str, **attributes: str) -> str:
    """Write one element. Its text and its attributes are escaped here."""
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items()) if attributes else ""
    return f"<{name}{written}>{escape(text)}</{name}>"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(TIME_FORMAT)


def index(files: Iterable[tuple[str, int | None]]) -> bytes:
    """Write a sitemap index. Each file is its URL and the Unix time at which its bytes last changed, or None."""
    entries = "".join(
        f"<sitemap>{element('loc', url)}{element('lastmod', timestamp(changed)) if changed else ''}</sitemap>\n"
        for url, changed in files
    )
    return f'{_DECLARATION}<sitemapindex xmlns="{SITEMAP}">\n{entries}</sitemapindex>\n'.encode()
