"""The videos that are plainly right. The pattern allows strictly less than lxml and the schema do."""

import polars as pl

from sitemap_pipeline.protocol import dates, limits, xml

_START = "<video:video>"
_NOT_IN_TEXT = r"""<>&'"\x00-\x1f\x7f-\x9f\ufffe\uffff"""
_ENTITY = "|".join(xml.ENTITIES.values())
_TEXT = rf"(?:[^\s{_NOT_IN_TEXT}]|{_ENTITY})(?:[^{_NOT_IN_TEXT}]|{_ENTITY})*"
_FLAG = "yes|no"
_SECONDS = "[1-9][0-9]{0,3}|1[0-9]{4}|2[0-7][0-9]{3}"
_RATING = r"[0-4]\.[0-9]{1,17}|5\.0"
_RELATIONSHIP = ' relationship="(?:allow|deny)"'
_PLATFORM = "(?:web|mobile|tv)"


def without_plain_videos(paths: pl.Series, rests: pl.Series, url: str) -> pl.Series:
    """Each line from `</loc>` on, less the videos at its end if all of them are plainly right.

    `paths` are the lines' own paths, and `url` is the pattern of a URL that is plainly right.
    """
    before, videos = rests.str.splitn(_START, 2).struct.unnest()
    videos = _START + videos
    is_plain = (
        videos.str.contains(f"^(?:{_video(url)})+</url>$")
        & (videos.str.count_matches("<video:tag>", literal=True) <= limits.TAGS_PER_VIDEO)
        & _fits(videos, "title", limits.VIDEO_TITLE)
        & _fits(videos, "description", limits.VIDEO_DESCRIPTION)
    )
    # A location that ends in the page's own path may be the page itself, in one culture or another.
    for tag in ("content_loc", "player_loc"):
        is_plain &= ~pl.select(pl.lit(videos).str.contains(pl.lit(paths + f"</video:{tag}>"), literal=True)).to_series()
    return (before + "</url>").zip_with(is_plain.fill_null(False), rests)


def _video(url: str) -> str:
    content, player = _element("content_loc", url), _element("player_loc", url)
    before_tags = [
        _element("duration", _SECONDS),
        _element("expiration_date", dates.WRITTEN),
        _element("rating", _RATING),
        _element("view_count", "[0-9]{1,18}"),
        _element("publication_date", dates.WRITTEN),
    ]
    after_tags = [
        _element("family_friendly", _FLAG),
        _element("restriction", "[A-Z]{2}(?: [A-Z]{2})*", _RELATIONSHIP),
        _element("requires_subscription", _FLAG),
        _element("uploader", _TEXT, f'(?: info="{url}")?'),
        _element("platform", f"{_PLATFORM}(?: {_PLATFORM})*", _RELATIONSHIP),
        _element("live", _FLAG),
    ]
    return "".join(
        [
            _START,
            _element("thumbnail_loc", url),
            _element("title", _TEXT),
            _element("description", _TEXT),
            f"(?:{content}{player}?|{player})",
            *(f"{element}?" for element in before_tags),
            _element("tag", _TEXT) + "*",
            *(f"{element}?" for element in after_tags),
            "</video:video>",
        ]
    )


def _element(tag: str, text: str, attributes: str = "") -> str:
    return f"(?:<video:{tag}{attributes}>(?:{text})</video:{tag}>)"


def _fits(videos: pl.Series, tag: str, most: int) -> pl.Series:
    """Whether no such element is too long. An entity counts as its spelling, which can only leave more for lxml."""
    start = f"<video:{tag}>"
    lengths = videos.str.extract_all(f"{start}[^<]*").list.eval(pl.element().str.len_chars())
    return lengths.list.max() <= most + len(start)
