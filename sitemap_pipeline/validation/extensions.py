"""Checks what a schema cannot say of an entry's alternates, images, videos and news."""

from functools import lru_cache
from typing import NamedTuple

from lxml import etree

from sitemap_pipeline.protocol import hreflang, limits, xml
from sitemap_pipeline.validation.schema_errors import written_name
from sitemap_pipeline.validation.values import ValueChecker

_SITEMAP = f"{{{xml.SITEMAP}}}"
_XHTML, _IMAGE, _VIDEO, _NEWS = (f"{{{uri}}}" for uri in xml.NAMESPACES.values())
_LINK_TAG, _IMAGE_TAG, _VIDEO_TAG, _NEWS_TAG = f"{_XHTML}link", f"{_IMAGE}image", f"{_VIDEO}video", f"{_NEWS}news"
_VIDEO_LOCATIONS = f"{_VIDEO}content_loc", f"{_VIDEO}player_loc"
_VIDEO_DATES = f"{_VIDEO}publication_date", f"{_VIDEO}expiration_date"
_NEVER_EMPTY = f"{_VIDEO}title", f"{_VIDEO}description", f"{_NEWS}title", f"{_NEWS}name"


class Extensions(NamedTuple):
    """What the rules for a file and a set need to know of one entry's extensions."""

    links: str = ""
    """Its alternates as we write them, so that equal sets are equal text."""
    own: int = 0
    """How many of them name the entry itself."""
    all_links: int = 0
    """How many alternates it has."""
    news_date: str | None = None
    """Its article's date, which is empty if the article lacks one. None if it has no article."""
    media: str | None = None
    """`video` if it has one, else `image` if it has one."""


class _Code(NamedTuple):
    """What we need to know of an hreflang code."""

    lower_case: str
    link_start: str
    """The XML of a link with this code, as we write it, up to its URL."""
    is_valid: bool


def check_extensions(entry: etree._Element, loc: str, checker: ValueChecker) -> Extensions:
    """Checks the extensions of the `<url>` whose URL is `loc`, and sums them up. Faults go to the checker."""
    links: dict[str, str] = {}
    news_date, media, images = None, None, 0
    for child in entry.iterchildren(etree.Element):
        tag = str(child.tag)
        if tag == _LINK_TAG:
            _check_link(child, links, checker)
        elif tag.startswith(_SITEMAP):
            continue
        elif tag == _IMAGE_TAG:
            images += 1
            media = media or "image"
            for image_loc in child.iterchildren(f"{_IMAGE}loc"):
                checker.url(image_loc)
        elif tag == _VIDEO_TAG:
            media = "video"
            _check_video(child, loc, checker)
        elif tag == _NEWS_TAG:
            _check_not_empty(child, checker)
            date = child.find(f"{_NEWS}publication_date")
            news_date = "" if date is None else checker.date(date)
        elif tag.rpartition("}")[2] in ("link", "image", "video", "news"):
            checker.note("namespace", child, f"{tag} is not in the namespace that search engines read")
        elif tag.startswith((_IMAGE, _VIDEO, _NEWS)):
            checker.note("schema", child, f"<{written_name(tag)}> does not belong here")
        else:
            checker.note("unknown-extension", child, f"{tag} is not part of the protocol")
    if images > limits.IMAGES_PER_PAGE:
        checker.note("limit", entry, f"{images:,} images on one page, and the limit is {limits.IMAGES_PER_PAGE:,}")
    if not links:
        return Extensions(news_date=news_date, media=media)
    text = "".join(links[code] for code in _in_link_order(tuple(links)))
    return Extensions(text, text.count(f'href="{xml.escape(loc)}"'), len(links), news_date, media)


def _check_link(link: etree._Element, links: dict[str, str], checker: ValueChecker) -> None:
    """Checks one link. If it is an alternate, adds its XML to `links`, under its code in lower case."""
    code = link.get("hreflang")
    if code is None or link.get("rel") != "alternate":
        return
    href = checker.url(link, "href")
    spelling = _read_code(code)
    if not spelling.is_valid:
        hint = f"; try {suggestion}" if (suggestion := hreflang.suggest(code)) else ""
        checker.note("hreflang-code", link, f'"{code[:40]}" is not an hreflang code{hint}')
    elif spelling.lower_case in links:
        checker.note("hreflang-code", link, f'"{code}" appears twice on one page')
    links[spelling.lower_case] = spelling.link_start + xml.escape(href) + hreflang.LINK_END


def _check_video(video: etree._Element, loc: str, checker: ValueChecker) -> None:
    _check_not_empty(video, checker)
    has_location = False
    for child in video.iterchildren(f"{_VIDEO}thumbnail_loc", f"{_VIDEO}duration", *_VIDEO_LOCATIONS, *_VIDEO_DATES):
        tag = child.tag
        if tag in _VIDEO_DATES:
            checker.date(child)
        elif tag in _VIDEO_LOCATIONS:
            has_location = True
            if checker.url(child) == loc:
                checker.note("video", child, "a video's location is the page itself")
        elif tag == f"{_VIDEO}thumbnail_loc":
            checker.url(child)
        elif set((child.text or "").strip()) == {"0"}:
            checker.note("video-duration", child, "a video's duration is 0")
    if not has_location:
        checker.note("schema", video, "<video:video> lacks <video:content_loc> or <video:player_loc>")


def _check_not_empty(extension: etree._Element, checker: ValueChecker) -> None:
    for element in extension.iter(*_NEVER_EMPTY):
        if not (element.text or "").strip():
            checker.note("schema", element, f"<{written_name(str(element.tag))}> is empty")


@lru_cache(maxsize=1024)
def _read_code(code: str) -> _Code:
    canonical = hreflang.canonical(code)
    is_valid = "_" not in code and (canonical is not None or code.lower() == hreflang.DEFAULT)
    return _Code(code.lower(), hreflang.link_start(canonical or xml.escape(code.lower())), is_valid)


@lru_cache(maxsize=1024)
def _in_link_order(codes: tuple[str, ...]) -> list[str]:
    return sorted(codes, key=hreflang.link_order)
