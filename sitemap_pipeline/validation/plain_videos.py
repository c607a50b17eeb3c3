"""Checks the usual videos of a sitemap's entries with one pattern, which is much quicker than lxml and the schema.

A video that matches the pattern is called plain. The pattern allows less than the schema does, so a plain video is
valid. One that does not match may be valid too: it stays in its line, and lxml then judges that line.
"""

import polars as pl

from sitemap_pipeline.protocol import dates, limits, xml

_START = "<video:video>"
_NOT_IN_TEXT = r"""<>&'"\x00-\x1f\x7f-\x9f\ufffe\uffff"""
_ENTITY = "|".join(xml.ENTITIES.values())
_TEXT = rf"(?:[^\s{_NOT_IN_TEXT}]|{_ENTITY})(?:[^{_NOT_IN_TEXT}]|{_ENTITY})*"
_FLAG = "yes|no"
_SECONDS = "[1-9][0-9]{0,3}|1[0-9]{4}|2[0-7][0-9]{3}"  # 1 to 27,999
_RATING = r"[0-4]\.[0-9]{1,17}|5\.0"
_RELATIONSHIP = ' relationship="(?:allow|deny)"'
_PLATFORM = "(?:web|mobile|tv)"


def without_plain_videos(paths: pl.Series, rests: pl.Series, url: str) -> pl.Series:
    """Take the videos out of each line in which all of them are plain.

    `paths` are the lines' own paths, `rests` are the lines from `</loc>` on, and `url` is the pattern of a valid URL.
    The rest `</loc><video:video>...</video:video></url>` becomes `</loc></url>`, or else stays as it is.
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
        own_path_as_location = pl.lit(paths + f"</video:{tag}>")
        is_plain &= ~pl.select(pl.lit(videos).str.contains(own_path_as_location, literal=True)).to_series()
    return (before + "</url>").zip_with(is_plain.fill_null(False), rests)


def _video(url: str) -> str:
    """Give the pattern of one plain video."""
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
    """Give the pattern of one element, from the patterns of its text and its attributes."""
    return f"(?:<video:{tag}{attributes}>(?:{text})</video:{tag}>)"


def _fits(videos: pl.Series, tag: str, most: int) -> pl.Series:
    """Tell for each line whether no such element is too long. `&amp;` counts as five, which errs on the safe side."""
    start = f"<video:{tag}>"
    lengths = videos.str.extract_all(f"{start}[^<]*").list.eval(pl.element().str.len_chars())
    return lengths.list.max() <= most + len(start)
