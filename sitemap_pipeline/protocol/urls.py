"""Which characters a URL may hold as they are, and where."""

import re
from functools import lru_cache
from urllib.parse import quote

from sitemap_pipeline.config.types import parse_origin

# Beside the unreserved characters, which are never encoded. The percent sign has a rule of its own.
IN_PATH = "/!$&'()*+,;=:@"
IN_QUERY_VALUE = "/!$'()*,;:@?"
IN_REFERENCE = IN_PATH + "?"

ESCAPE = "%[0-9A-Fa-f]{2}"
DOT_SEGMENT = r"^[^?]*/(?:\.|%2[eE]){1,2}(?:[/?]|$)"
ABSOLUTE = r"^((?:[A-Za-z][A-Za-z0-9+.-]*:)?//[^/?#]*)"
NOT_A_PAGE = r"(?i)^(?:(?:mailto|tel|javascript|data|about|https?):|www\.)"


def characters(safe: str) -> str:
    """The inside of a regex class of the unreserved characters and these."""
    return "A-Za-z0-9._~\\-" + "".join(f"\\x{ord(character):02x}" for character in safe)


def encode(text: str, safe: str = IN_REFERENCE) -> str:
    """Percent-encode as UTF-8, keeping a valid %XX."""
    return quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", text), safe=safe + "%", errors="replace")


@lru_cache(maxsize=1024)
def normal_origin(text: str) -> str | None:
    """`https://host` or `//host` in normal form; None if it is not the origin of a web page."""
    try:
        return parse_origin(f"https:{text}").removeprefix("https:") if text.startswith("//") else parse_origin(text)
    except ValueError:
        return None


def split(url: str) -> tuple[str | None, str]:
    """The normal origin, if there is a valid one, and the encoded path and query."""
    url = url.strip().partition("#")[0]
    found = re.match(ABSOLUTE, url)
    rest = encode(url[found.end() :] if found else url)
    return normal_origin(found[1]) if found else None, rest if rest.startswith("/") else f"/{rest}"


def without_scheme(origin: str) -> str:
    """Return `//example.com` for `https://example.com`, which is how a URL without a scheme names that origin."""
    return origin.partition(":")[2]
