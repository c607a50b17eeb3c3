"""Turns the JSON of a page's `videos` column into XML, with each video's tags in the schema's order.

    [{"title": "Pumps", "description": "How to", "thumbnail_loc": "/t.jpg", "content_loc": "/v.mp4"}]

gives one `<video:video>` element. A tag that is not valid is left out, and so is a video that then lacks a required
tag. The shape of the JSON is too loose for columns, so this goes row by row.
"""

import json
import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from sitemap_pipeline.protocol import dates, limits, urls, xml
from sitemap_pipeline.sources import values
from sitemap_pipeline.sources.images import NOTHING, without_dot_segments

_MOST_VIDEOS = 100
_LONGEST_JSON = 1 << 20
_MOST_XML_BYTES = 1 << 20
_LONGEST_TAG = 256
_LONGEST_UPLOADER = 255

_REQUIRED = ("thumbnail_loc", "title", "description")
_LOCATIONS = ("content_loc", "player_loc")
# These tags allow or deny something, and say which in their `relationship`.
_RULES = ("restriction", "platform")

_NO_URL = re.compile(f"{urls.NOT_A_PAGE}|{urls.ABSOLUTE}|^#")
_NOTHING = re.compile(NOTHING)
_DOT_SEGMENT = re.compile(urls.DOT_SEGMENT)
# A URL whose path needs no encoding and has no dot segment, as most have. Its groups are the origin and the path.
_PLAIN_URL = re.compile(r"(https?://[\w.-]+)?((?:/[\w~-][\w~.-]*)+)", re.ASCII)


class PageVideos(NamedTuple):
    """This is what one page's `videos` gave."""

    xml: str | None
    """The elements of the valid videos, if there are any."""
    problem: str | None
    """The one fault to report, if there was any."""


@dataclass(slots=True)
class OwnUrls:
    """`url in OwnUrls(...)` tells whether a URL names the page itself, which a video's location must not."""

    paths: list[str | None]
    """The page's path in each culture."""
    starts: Container[str]
    """Each origin that the page may have, with and without its culture's prefix."""
    media_base: str | None
    """What will replace the root of a relative URL."""

    def __contains__(self, url: object) -> bool:
        assert isinstance(url, str)
        if self.media_base and url.startswith(xml.OWN_ORIGIN):
            url = self.media_base + url.removeprefix(f"{xml.OWN_ORIGIN}/")
        return any(url.endswith(path) and url.removesuffix(path) in self.starts for path in self.paths if path)


class VideoReader:
    """A VideoReader reads one source's `videos` column. Call `page` with each row's JSON."""

    def __init__(self, date_reader: dates.DateReader) -> None:
        date = _remembering(partial(_date, date_reader=date_reader))
        # For each tag, in the schema's order, what gives its text in normal form, or None if that is not valid.
        self._readers: dict[str, Callable[[str], str | None]] = {
            "thumbnail_loc": _url,
            "title": lambda text: text[: limits.VIDEO_TITLE].rstrip(),
            "description": lambda text: text[: limits.VIDEO_DESCRIPTION].rstrip(),
            "content_loc": _url,
            "player_loc": _url,
            "duration": _remembering(lambda text: _whole(text, 1, limits.VIDEO_SECONDS)),
            "expiration_date": date,
            "rating": _remembering(lambda text: values.decimal(text, most=5)),
            "view_count": lambda text: _whole(text, 0, 10**18),
            "publication_date": date,
            "tag": lambda text: text[:_LONGEST_TAG],
            "family_friendly": values.flag,
            "restriction": lambda text: _words(text.upper(), "[A-Z]{2}"),
            "requires_subscription": values.flag,
            "uploader": lambda text: text[:_LONGEST_UPLOADER],
            "platform": lambda text: _words(text.lower(), "web|mobile|tv"),
            "live": values.flag,
        }

    def page(self, text: str, own_urls: Container[str]) -> PageVideos:
        """Read one page's videos, which are a JSON list of objects or a single object."""
        if len(text) > _LONGEST_JSON:
            return PageVideos(None, "videos is over 1 MiB")
        try:
            given = json.loads(text)
        except (ValueError, RecursionError):
            given = text  # which is no object, and so is reported below
        videos = [video for video in (given if isinstance(given, list) else [given]) if video is not None]
        if not all(isinstance(video, dict) for video in videos):
            return PageVideos(None, "videos is not a JSON list of objects")
        problems = []
        if len(videos) > _MOST_VIDEOS:
            problems.append(f"videos has over {_MOST_VIDEOS} videos")
        written = "".join([self._video(video, own_urls, problems) for video in videos[:_MOST_VIDEOS]])
        if len(written.encode()) > _MOST_XML_BYTES:
            return PageVideos(None, "videos is over 1 MiB")
        return PageVideos(written or None, problems[0] if problems else None)

    def _video(self, given: dict[str, Any], own_urls: Container[str], problems: list[str]) -> str:
        """Write one video's XML, or nothing if it lacks what Google requires. Faults are added to `problems`."""
        video = {name.lower().removeprefix("video:"): value for name, value in given.items() if value is not None}
        if "tags" in video:
            video["tag"] = video.pop("tags")
        written: dict[str, str] = {}
        for tag in self._readers:
            if tag not in video:
                continue
            if tag == "tag" and isinstance(video[tag], list):
                written[tag] = self._tag_elements(video[tag], problems)
            elif element := self._element(tag, video[tag], own_urls, problems):
                written[tag] = element
        missing = [tag for tag in _REQUIRED if tag not in written]
        if written.keys().isdisjoint(_LOCATIONS):
            missing.append(" or ".join(_LOCATIONS))
        if missing:
            # The loss of a whole video matters most, so it is the fault that is reported.
            problems.insert(0, f"a video has no valid {missing[0]}")
            return ""
        if not video.keys() <= self._readers.keys():
            problems.append("a video has a tag that Google does not read")
        return f"<video:video>{''.join(written.values())}</video:video>"

    def _tag_elements(self, items: list[Any], problems: list[str]) -> str:
        if len(items) > limits.TAGS_PER_VIDEO:
            problems.append(f"a video has over {limits.TAGS_PER_VIDEO} tags")
        return "".join(self._element("tag", item, (), problems) for item in items[: limits.TAGS_PER_VIDEO])

    def _element(self, tag: str, item: Any, own_urls: Container[str], problems: list[str]) -> str:
        """Write one tag's XML, or nothing if it is empty or not valid."""
        text, attributes = _text_of(item), _attributes_of(tag, item)
        if not text and tag not in _RULES:
            return ""
        value = self._readers[tag](text)
        if value is None or attributes is None:
            problems.append(f"a video's {tag} is not valid")
            return ""
        if tag in _LOCATIONS and value in own_urls:
            problems.append(f"a video's {tag} is the page itself")
            return ""
        if value != text and tag in ("title", "description"):
            problems.append(f"a video's {tag} was cut short")
        return xml.element(f"video:{tag}", value, **attributes)


def _text_of(item: Any) -> str:
    """Give a tag's text. It is `IE GB` for `"IE GB"`, `["IE", "GB"]` and `{"countries": "IE GB"}` alike."""
    if not isinstance(item, dict):
        return _clean_text(item)
    return _clean_text(next((item[name] for name in ("value", "countries", "platforms", "name") if name in item), None))


def _attributes_of(tag: str, item: Any) -> dict[str, str] | None:
    """Give a tag's attributes, or None for a rule that does not say whether it allows or denies."""
    if not isinstance(item, dict):
        return None if tag in _RULES else {}
    if tag in _RULES:
        relationship = str(item.get("relationship")).lower()
        return {"relationship": relationship} if relationship in ("allow", "deny") else None
    info = _url(_clean_text(item["info"])) if tag == "uploader" and item.get("info") else None
    return {"info": info} if info else {}


def _clean_text(value: Any) -> str:
    """Write a JSON value as text that XML can hold. A list's items are joined with spaces."""
    if value is None:
        return ""
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    # Printable text has no character that XML forbids, and no white space but the space.
    return text.strip() if text.isprintable() and "  " not in text else xml.clean(text)


def _url(text: str) -> str | None:
    """Give a URL in normal form, with a mark for the origin or the scheme that it leaves to the page."""
    if plain := _PLAIN_URL.fullmatch(text):
        origin, path = urls.normal_origin(plain[1]) if plain[1] else None, plain[2]
    else:
        origin, path = urls.split(text)
        if _DOT_SEGMENT.match(path):
            path = without_dot_segments(path)
    if len(path) > limits.LONGEST_URL or (origin is None and (_NO_URL.match(text) or _NOTHING.match(text))):
        return None
    if origin is None:
        return xml.OWN_ORIGIN + path
    return xml.OWN_SCHEME + origin + path if origin.startswith("//") else origin + path


def _date(text: str, date_reader: dates.DateReader) -> str | None:
    found = date_reader.one(text)
    return found if re.fullmatch(dates.WRITTEN, found) else None


def _remembering(read: Callable[[str], str | None]) -> Callable[[str], str | None]:
    """Cache the reader of a tag whose values repeat from one video to the next."""
    return lru_cache(maxsize=4096)(read)


def _whole(text: str, least: int, most: int) -> str | None:
    """Read a number, without any fraction, that lies from `least` to `most`."""
    found = re.fullmatch(r"([0-9]{1,19})(\.[0-9]*)?", text)
    return str(int(found[1])) if found and least <= int(found[1]) <= most else None


def _words(text: str, word: str) -> str | None:
    """Read one or more words that each match the pattern `word`, with commas or spaces between them."""
    words = text.replace(",", " ").split()
    return " ".join(words) if words and all(re.fullmatch(word, each) for each in words) else None
