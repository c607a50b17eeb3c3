"""This module encodes and splits single URLs. `url_columns` does the same for whole columns."""

import re
from functools import lru_cache
from urllib.parse import quote

from sitemap_pipeline.config.types import parse_origin

# Each part of a URL may hold these characters as they are, and also the unreserved ones: letters, digits and -._~
# A reference is a path together with its query. The percent sign has a rule of its own, in `encode`.
IN_PATH = "/!$&'()*+,;=:@"
IN_QUERY_VALUE = "/!$'()*,;:@?"
IN_REFERENCE = IN_PATH + "?"

# These are regexes, which Python and Polars both read. ABSOLUTE matches the origin at the start of a URL.
ESCAPE = "%[0-9A-Fa-f]{2}"
DOT_SEGMENT = r"^[^?]*/(?:\.|%2[eE]){1,2}(?:[/?]|$)"
ABSOLUTE = r"^((?:[A-Za-z][A-Za-z0-9+.-]*:)?//[^/?#]*)"
NOT_A_PAGE = r"(?i)^(?:(?:mailto|tel|javascript|data|about|https?):|www\.)"


def characters(safe: str) -> str:
    """Return the inside of a regex class that matches the unreserved characters and these."""
    return "A-Za-z0-9._~\\-" + "".join(f"\\x{ord(character):02x}" for character in safe)


def encode(text: str, safe: str = IN_REFERENCE) -> str:
    """Percent-encode as UTF-8, keeping a valid %XX."""
    return quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", text), safe=safe + "%", errors="replace")


@lru_cache(maxsize=1024)
def normal_origin(text: str) -> str | None:
    """Return `https://host` or `//host` in normal form, or None if the text is not the origin of a web page."""
    try:
        return parse_origin(f"https:{text}").removeprefix("https:") if text.startswith("//") else parse_origin(text)
    except ValueError:
        return None


def split(url: str) -> tuple[str | None, str]:
    """Return a URL's normal origin, if it has a valid one, and its encoded path and query. A fragment is dropped."""
    url = url.strip().partition("#")[0]
    found = re.match(ABSOLUTE, url)
    rest = encode(url[found.end() :] if found else url)
    return normal_origin(found[1]) if found else None, rest if rest.startswith("/") else f"/{rest}"


def without_scheme(origin: str) -> str:
    """Return `//example.com` for `https://example.com`, which is how a URL without a scheme names that origin."""
    return origin.partition(":")[2]
