"""This module writes robots.txt and turns its patterns into regexes. The longest match wins, and Allow wins a tie."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol import urls

Rule = tuple[str, bool]
"""A pattern, and whether it allows."""

Ranked = list[tuple[bool, list[str]]]
"""Groups of (allows, regexes). The first group that matches a path decides."""

CLOSED = "User-agent: *\nDisallow: /\n"

_SITEMAP_LINE = re.compile(r"(?im)^[ \t]*sitemap[ \t]*:[ \t]*([^\s#]+)")
_UNRESERVED = re.compile(f"[{urls.characters('')}]")


def normal(pattern: str) -> str:
    """A pattern as crawlers compare it: percent-encoded, with upper-case escapes and none that is not needed."""
    return re.sub(r"\*+", "*", re.sub(urls.ESCAPE, _normal_escape, urls.encode(pattern)))


def _normal_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


@lru_cache(maxsize=65_536)
def regexes(pattern: str, prefix: str = "") -> list[str]:
    """The regexes, one of which a path must start with for `prefix + path` to match the pattern.

    This saves joining the two for each URL. For `/*/cart` and the prefix `/de`, one regex stands for `*/cart`.
    """
    pattern = normal(pattern)
    is_anchored = pattern.endswith("$")
    remainders = {pattern.removesuffix("$") if is_anchored else f"{pattern}*"}
    for character in normal(prefix):
        remainders = _after_character(remainders, character)
    if is_anchored:
        return [f"{_regex(remainder)}$" for remainder in sorted(remainders)]
    return [_regex(rest) for rest in sorted(remainder.removesuffix("*") for remainder in remainders)]


def _after_character(patterns: set[str], character: str) -> set[str]:
    """What is left of the patterns once they have matched one character. A `*` may take it, or match nothing."""
    patterns = patterns | {pattern[1:] for pattern in patterns if pattern.startswith("*")}
    starred = {pattern for pattern in patterns if pattern.startswith("*")}
    return starred | {pattern[1:] for pattern in patterns - starred if pattern.startswith(character)}


def _regex(pattern: str) -> str:
    return "".join(map(_token_regex, re.findall(f"{urls.ESCAPE}|.", pattern)))


def _token_regex(token: str) -> str:
    """The regex for a star, an escape or a character. An unreserved character matches its escape too."""
    if token == "*":
        return ".*"
    if len(token) == 3:
        return f"(?i:{token})"
    literal = f"\\x{ord(token):02x}"
    return f"(?:{literal}|(?i:%{ord(token):02x}))" if _UNRESERVED.match(token) else literal


def ranked(robots: Robots, prefix: str = "") -> Ranked:
    """The site's rules for the paths behind a prefix, in the order in which they decide."""
    return [
        (is_allow, [regex for pattern, _ in group for regex in regexes(pattern, prefix)])
        for is_allow, group in groupby(_strongest_first(_rules(robots)), key=lambda rule: rule[1])
    ]


def allows(rules: Ranked, path: str) -> bool:
    return next((verdict for verdict, group in rules if any(re.match(regex, path) for regex in group)), True)


def text(
    robots: Robots, *, sitemaps: Iterable[str], own_paths: Iterable[str] = (), own_patterns: Iterable[str] = ()
) -> str:
    """The site's own robots.txt as it was written, or else one made of its rules, with a line for each sitemap.

    Where a rule would hide one of `own_paths` from crawlers, the one of `own_patterns` that matches it is allowed.
    """
    written = robots.text
    if written is None:
        written = _group(robots, _rescues(robots, own_paths, own_patterns))
    named_already = set(_SITEMAP_LINE.findall(written))
    lines = [sitemap_line(url) for url in dict.fromkeys(sitemaps) if url not in named_already]
    if not lines:
        return written
    newline = "\r\n" if "\r\n" in written else "\n"
    if written and not written.endswith("\n"):
        written += newline
    return written + newline + "".join(line + newline for line in lines)


def sitemap_line(url: str) -> str:
    return f"Sitemap: {url}"


def _group(robots: Robots, rescues: list[str]) -> str:
    """The rules for all crawlers, longest first, so that a parser that takes the first match agrees with the rest."""
    rules = [*_rules(robots), *((pattern, True) for pattern in rescues)]
    # Allow wins a tie, so the usual last line would cancel a rule against the whole site.
    if not {"/", "*"} & {pattern for pattern, _ in rules}:
        rules.append(("/", True))
    lines = [f"{'Allow' if is_allow else 'Disallow'}: {pattern}\n" for pattern, is_allow in _strongest_first(rules)]
    return "User-agent: *\n" + "".join(lines)


def _rescues(robots: Robots, own_paths: Iterable[str], own_patterns: Iterable[str]) -> list[str]:
    """Allow patterns that outrank every Disallow rule, for those of our own paths that the rules hide."""
    if not robots.disallow:
        return []
    rules = ranked(robots)
    hidden = [path for path in own_paths if not allows(rules, path)]
    longest = max(len(normal(rule)) for rule in robots.disallow)
    rescues = []
    for pattern in own_patterns:
        if any(re.match(regex, path) for regex in regexes(pattern) for path in hidden):
            # Stars add length and no meaning, and the longest rule wins.
            start, _, end = pattern.partition("*")
            rescues.append(f"{start.ljust(longest - len(end) - 1, '*')}*{end}")
    return rescues


def _rules(robots: Robots) -> list[Rule]:
    return [(normal(rule), True) for rule in robots.allow] + [(normal(rule), False) for rule in robots.disallow]


def _strongest_first(rules: list[Rule]) -> list[Rule]:
    return sorted(rules, key=lambda rule: (len(rule[0]), rule[1]), reverse=True)
