"""This module writes robots.txt, and turns its patterns into regexes that tell which paths it allows.

A pattern matches the start of a path. A `*` in it stands for any text, and a `$` at its end for the path's end. The
longest pattern that matches decides, and Allow wins a tie. So with `Disallow: /shop` and `Allow: /shop/sale`,
`/shop/cart` is disallowed and `/shop/sale/hats` is allowed.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol import urls

Ranked = list[tuple[bool, list[str]]]
"""Rules in groups of (whether they allow, their regexes). The first group that matches a path decides."""

CLOSED = "User-agent: *\nDisallow: /\n"

_SITEMAP_LINE = re.compile(r"(?im)^[ \t]*sitemap[ \t]*:[ \t]*([^\s#]+)")
_UNRESERVED = re.compile(f"[{urls.characters('')}]")


class _Rule(NamedTuple):
    """One Allow or Disallow line."""

    pattern: str
    is_allow: bool


def normal(pattern: str) -> str:
    """Spell a pattern as crawlers compare it: percent-encoded, with upper-case escapes and none that is not needed.

    `/bü/%7e%2f**` becomes `/b%C3%BC/~%2F*`.
    """
    return re.sub(r"\*+", "*", re.sub(urls.ESCAPE, _normal_escape, urls.encode(pattern)))


def _normal_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


@lru_cache(maxsize=65_536)
def regexes(pattern: str, prefix: str = "") -> list[str]:
    """Return the regexes, one of which a path must start with for `prefix + path` to match the pattern.

    The prefix is matched here, once, which saves joining it to each path. Behind the prefix `/de`, what is left of
    `/de/cart` is `/cart`, and of `/*/cart` it is `*/cart`. Nothing is left of `/fr/cart`, so that has no regex.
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
    """Return what is left of the patterns once they have matched one character. A `*` may take it, or match nothing.

    After `a`, `ab` leaves `b`, `cb` leaves nothing, and `*ab` leaves both `*ab` and `b`.
    """
    patterns = patterns | {pattern[1:] for pattern in patterns if pattern.startswith("*")}
    starred = {pattern for pattern in patterns if pattern.startswith("*")}
    return starred | {pattern[1:] for pattern in patterns - starred if pattern.startswith(character)}


def _regex(pattern: str) -> str:
    return "".join(map(_token_regex, re.findall(f"{urls.ESCAPE}|.", pattern)))


def _token_regex(token: str) -> str:
    """Write the regex for a star, an escape or a character. An unreserved character matches its escape too."""
    if token == "*":
        return ".*"
    if re.fullmatch(urls.ESCAPE, token):
        return f"(?i:{token})"
    literal = f"\\x{ord(token):02x}"
    return f"(?:{literal}|(?i:%{ord(token):02x}))" if _UNRESERVED.match(token) else literal


def ranked(robots: Robots, prefix: str = "") -> Ranked:
    """Return the site's rules for the paths behind a prefix, in the order in which they decide."""
    return [
        (is_allow, [regex for rule in group for regex in regexes(rule.pattern, prefix)])
        for is_allow, group in groupby(_strongest_first(_rules(robots)), key=lambda rule: rule.is_allow)
    ]


def allows(rules: Ranked, path: str) -> bool:
    """Tell whether the rules allow a path. One that no rule matches is allowed."""
    for is_allow, group in rules:
        if any(re.match(regex, path) for regex in group):
            return is_allow
    return True


def text(
    robots: Robots, *, sitemaps: Iterable[str], own_paths: Iterable[str] = (), own_patterns: Iterable[str] = ()
) -> str:
    """Write robots.txt: the site's own file as it is, or else one made of its rules, and a line for each sitemap.

    Where a rule would hide one of `own_paths` from crawlers, the one of `own_patterns` that matches it is allowed.
    """
    written = robots.text
    if written is None:
        written = one_group(robots, _allow_patterns_for_own_files(robots, own_paths, own_patterns))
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


def one_group(robots: Robots, more_allowed: Iterable[str] = ()) -> str:
    """Write one group for all crawlers. The longest rule is first, for parsers that take the first match."""
    rules = _rules(robots) + [_Rule(pattern, is_allow=True) for pattern in more_allowed]
    # Allow wins a tie, so the usual last line would cancel a rule against the whole site.
    if not {"/", "*"} & {rule.pattern for rule in rules}:
        rules.append(_Rule("/", is_allow=True))
    lines = [f"{'Allow' if is_allow else 'Disallow'}: {pattern}\n" for pattern, is_allow in _strongest_first(rules)]
    return "User-agent: *\n" + "".join(lines)


def _allow_patterns_for_own_files(robots: Robots, own_paths: Iterable[str], own_patterns: Iterable[str]) -> list[str]:
    """Return Allow patterns that outrank every Disallow rule, for those of our own paths that the rules hide.

    The longest rule wins, and stars add length but no meaning. So `/sitemap*.xml$` is padded to `/sitemap****.xml$`
    where the longest Disallow rule has 17 characters.
    """
    if not robots.disallow:
        return []
    rules = ranked(robots)
    hidden = [path for path in own_paths if not allows(rules, path)]
    longest = max(len(normal(rule)) for rule in robots.disallow)
    padded_patterns = []
    for pattern in own_patterns:
        if any(re.match(regex, path) for regex in regexes(pattern) for path in hidden):
            start, _, end = pattern.partition("*")
            padded_patterns.append(f"{start.ljust(longest - len(end) - 1, '*')}*{end}")
    return padded_patterns


def _rules(robots: Robots) -> list[_Rule]:
    allowed = [_Rule(normal(pattern), is_allow=True) for pattern in robots.allow]
    return allowed + [_Rule(normal(pattern), is_allow=False) for pattern in robots.disallow]


def _strongest_first(rules: list[_Rule]) -> list[_Rule]:
    return sorted(rules, key=lambda rule: (len(rule.pattern), rule.is_allow), reverse=True)
