"""This module knows which hreflang codes search engines understand, and how a link is written."""

import re

from sitemap_pipeline.config.types import fold
from sitemap_pipeline.protocol.iso_codes import LANGUAGES, REGIONS, SCRIPTS

DEFAULT = "x-default"
LINK_END = '"/>'

_SHAPE = re.compile("([a-z]{2})(?:-([a-z]{4}))?(?:-([a-z]{2}))?")
# These codes are outdated, or name a country, and are often written for the language beside them.
_MEANT = {"fil": "tl", "iw": "he", "in": "id", "jp": "ja", "cz": "cs", "dk": "da", "gr": "el", "cn": "zh", "ua": "uk"}


def canonical(code: str) -> str | None:
    """Return a language, an optional script and an optional region in their usual case, or None for any other code."""
    shape = _SHAPE.fullmatch(fold(code))
    if not shape:
        return None
    language, script, region = shape[1], (shape[2] or "").title(), (shape[3] or "").upper()
    if language not in LANGUAGES or (script and script not in SCRIPTS) or (region and region not in REGIONS):
        return None
    return "-".join(filter(None, (language, script, region)))


def suggest(code: str) -> str | None:
    """Return the valid code that was probably meant, such as en-GB for en-UK."""
    language, *rest = fold(code).split("-")
    language = _MEANT.get(language, language)
    rest = ["gb" if part == "uk" else part for part in rest]
    return canonical("-".join([language, *rest])) or canonical(language)


def link_start(code: str) -> str:
    """Return a link's text up to its URL. LINK_END follows the URL."""
    return f'<xhtml:link rel="alternate" hreflang="{code}" href="'


def link_order(code: str) -> tuple[bool, str]:
    """Give the sort key of a link, so that equal sets of alternates are equal text. x-default comes last."""
    return code == DEFAULT, code.lower()


def news_language(code: str) -> str:
    """Return the code that a news file takes. It is the bare language, except for the two scripts of Chinese."""
    language, *rest = code.lower().split("-")
    if language != "zh":
        return language
    return "zh-tw" if "hans" not in rest and {"hant", "tw", "hk", "mo"} & set(rest) else "zh-cn"
