"""A page's videos, as XML in the schema's order. Their shape is too loose for columns, so this goes row by row."""

import json
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

from sitemap_pipeline.protocol import dates, limits, urls, xml
from sitemap_pipeline.sources import values

MAX_VIDEOS = 100
MAX_JSON = 1 << 20
MAX_XML = 1 << 20

_Read = Callable[[str], str | None]


class VideoReader:
    def __init__(self, date_reader: dates.DateReader) -> None:
        one_date = lru_cache(maxsize=4096)(date_reader.one)

        def date(text: str) -> str | None:
            return found if re.fullmatch(dates.WRITTEN, found := one_date(text)) else None

        self._tags: dict[str, _Read] = {
            "thumbnail_loc": _url,
            "title": lambda text: text[: limits.VIDEO_TITLE].rstrip(),
            "description": lambda text: text[: limits.VIDEO_DESCRIPTION].rstrip(),
            "content_loc": _url,
            "player_loc": _url,
            "duration": lambda text: _whole(text, 1, limits.VIDEO_SECONDS),
            "expiration_date": date,
            "rating": lambda text: values.decimal(text, most=5),
            "view_count": lambda text: _whole(text, 0, 10**18),
            "publication_date": date,
            "tag": lambda text: text[:256],
            "family_friendly": values.flag,
            "restriction": lambda text: _words(text.upper(), "[A-Z]{2}"),
            "requires_subscription": values.flag,
            "uploader": lambda text: text[:255],
            "platform": lambda text: _words(text.lower(), "web|mobile|tv"),
            "live": values.flag,
        }

    def page(self, text: str, own_urls: Collection[str]) -> tuple[str | None, str | None]:
        """The XML of a page's videos, and the first thing that was wrong with them."""
        if len(text) > MAX_JSON:
            return None, "videos is over 1 MiB"
        try:
            given = json.loads(text)
        except (ValueError, RecursionError):
            given = text
        videos = [video for video in (given if isinstance(given, list) else [given]) if video is not None]
        if not all(isinstance(video, dict) for video in videos):
            return None, "videos is not a JSON list of objects"
        problems = [f"videos has over {MAX_VIDEOS} videos"] * (len(videos) > MAX_VIDEOS)
        written = "".join(self._video(video, own_urls, problems) for video in videos[:MAX_VIDEOS])
        if len(written.encode()) > MAX_XML:
            return None, "videos is over 1 MiB"
        return written or None, next(iter(problems), None)

    def _video(self, given: dict[str, Any], own_urls: Collection[str], problems: list[str]) -> str:
        video = {name.lower().removeprefix("video:"): value for name, value in given.items() if value is not None}
        if "tags" in video:
            video["tag"] = video.pop("tags")
        written: dict[str, str] = {}
        for tag, read in self._tags.items():
            if tag not in video:
                continue
            items = video[tag] if tag == "tag" and isinstance(video[tag], list) else [video[tag]]
            if len(items) > limits.TAGS_PER_VIDEO:
                problems.append(f"a video has over {limits.TAGS_PER_VIDEO} tags")
            for item in items[: limits.TAGS_PER_VIDEO]:
                text, attributes = _split(tag, item)
                value = read(text) if text and attributes is not None else None
                if value is None or attributes is None:
                    problems += [f"a video's {tag} is not valid"] * bool(text)
                elif tag in ("content_loc", "player_loc") and value in own_urls:
                    problems.append(f"a video's {tag} is the page itself")
                else:
                    problems += [f"a video's {tag} was cut short"] * (tag in ("title", "description") and value != text)
                    written[tag] = written.get(tag, "") + xml.element(f"video:{tag}", value, **attributes)
        missing = [tag for tag in ("thumbnail_loc", "title", "description") if tag not in written]
        missing += ["content_loc or player_loc"] * written.keys().isdisjoint(("content_loc", "player_loc"))
        if missing:
            problems.insert(0, f"a video has no valid {missing[0]}")
            return ""
        if video.keys() - self._tags.keys():
            problems.append("a video has a tag that Google does not read")
        return f"<video:video>{''.join(written.values())}</video:video>"


def _split(tag: str, item: Any) -> tuple[str, dict[str, str] | None]:
    """A tag's text and attributes, from `"IE GB"` or `{"relationship": "allow", "value": "IE GB"}`."""
    given = item if isinstance(item, dict) else {"value": item}
    value = next((given[name] for name in ("value", "countries", "platforms", "name") if name in given), None)
    text = xml.clean(" ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value))
    if tag in ("restriction", "platform"):
        relationship = str(given.get("relationship")).lower()
        return text or "?", {"relationship": relationship} if relationship in ("allow", "deny") else None
    info = _url(xml.clean(str(given["info"]))) if tag == "uploader" and given.get("info") else None
    return text, {"info": info} if info else {}


def _url(text: str) -> str | None:
    origin, path = urls.split(text)
    if len(path) > limits.LONGEST_URL or (origin is None and re.match(f"{urls.NOT_A_PAGE}|{urls.ABSOLUTE}", text)):
        return None
    return (xml.OWN_ORIGIN if origin is None else xml.OWN_SCHEME * origin.startswith("//") + origin) + path


def _whole(text: str, least: int, most: int) -> str | None:
    found = re.fullmatch(r"([0-9]{1,19})(\.[0-9]*)?", text)
    return str(int(found[1])) if found and least <= int(found[1]) <= most else None


def _words(text: str, word: str) -> str | None:
    words = text.replace(",", " ").split()
    return " ".join(words) if words and all(re.fullmatch(word, each) for each in words) else None
