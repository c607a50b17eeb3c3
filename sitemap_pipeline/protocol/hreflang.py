"""Which hreflang codes search engines understand, and how a link is written."""

import re

from sitemap_pipeline.config.types import fold
from sitemap_pipeline.protocol.iso_codes import LANGUAGES, REGIONS, SCRIPTS

DEFAULT = "x-default"
LINK_END = '"/>'

_SHAPE = re.compile("([a-z]{2})(?:-([a-z]{4}))?(?:-([a-z]{2}))?")
_MEANT = {"fil": "tl", "iw": "he", "in": "id", "jp": "ja", "cz": "cs", "dk": "da", "gr": "el", "cn": "zh", "ua": "uk"}


def canonical(code: str) -> str | None:
    """A language, an optional script and an optional region, in their usual case; None if it is not that."""
    shape = _SHAPE.fullmatch(fold(code))
    if not shape:
        return None
    language, script, region = shape[1], (shape[2] or "").title(), (shape[3] or "").upper()
    if language not in LANGUAGES or (script and script not in SCRIPTS) or (region and region not in REGIONS):
        return None
    return "-".join(filter(None, (language, script, region)))


def suggest(code: str) -> str | None:
    """The valid code that was probably meant, such as en-GB for en-UK."""
    language, *rest = fold(code).split("-")
    language = _MEANT.get(language, language)
    rest = ["gb" if part == "uk" else part for part in rest]
    return canonical("-".join([language, *rest])) or canonical(language)


def link_start(code: str) -> str:
    return f'<xhtml:link rel="alternate" hreflang="{code}" href="'


def link_order(code: str) -> tuple[bool, str]:
    """One order for all links, so that equal sets of alternates are equal text."""
    return code == DEFAULT, code.lower()


def news_language(code: str) -> str:
    """The code that a news file takes: the bare language, but for the two scripts of Chinese."""
    language, *rest = code.lower().split("-")
    if language != "zh":
        return language
    return "zh-tw" if "hans" not in rest and {"hant", "tw", "hk", "mo"} & set(rest) else "zh-cn"
