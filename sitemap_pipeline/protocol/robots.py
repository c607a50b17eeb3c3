"""robots.txt: its text, and its patterns as regexes. The longest match wins, and Allow wins a tie."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol import urls

Ranked = list[tuple[bool, list[str]]]
"""Groups of (allows, regexes). The first group that matches a path decides."""

CLOSED = "User-agent: *\nDisallow: /\n"

_UNRESERVED = re.compile(f"[{urls.characters('')}]")


def normal(pattern: str) -> str:
    """Encoded as crawlers compare it: upper-case escapes, and none for an unreserved character."""

    def respell(escape: re.Match[str]) -> str:
        character = chr(int(escape[0][1:], 16))
        return character if _UNRESERVED.match(character) else escape[0].upper()

    return re.sub(r"\*+", "*", re.sub(urls.ESCAPE, respell, urls.encode(pattern)))


@lru_cache(maxsize=65_536)
def regexes(pattern: str, prefix: str = "") -> list[str]:
    """What a path must start with for `prefix + path` to match. This saves joining the two for each URL."""
    pattern = normal(pattern)
    end = "$" if pattern.endswith("$") else ""
    remainders = {pattern.removesuffix("$") + ("" if end else "*")}
    for character in normal(prefix):
        remainders |= {rest[1:] for rest in remainders if rest[:1] == "*"}
        remainders = {rest if rest[0] == "*" else rest[1:] for rest in remainders if rest[:1] in ("*", character)}
    rests = sorted(rest if end else rest.removesuffix("*") for rest in remainders)
    return ["".join(map(_token, re.findall(f"{urls.ESCAPE}|.", rest))) + end for rest in rests]


def _token(token: str) -> str:
    if token == "*":
        return ".*"
    if len(token) == 3:
        return f"(?i:{token})"
    literal = f"\\x{ord(token):02x}"
    return f"(?:{literal}|(?i:%{ord(token):02x}))" if _UNRESERVED.match(token) else literal


def ranked(robots: Robots, prefix: str = "") -> Ranked:
    rules = [(normal(rule), True) for rule in robots.allow] + [(normal(rule), False) for rule in robots.disallow]
    rules.sort(key=lambda rule: (len(rule[0]), rule[1]), reverse=True)
    return [
        (allows, [regex for pattern, _ in group for regex in regexes(pattern, prefix)])
        for allows, group in groupby(rules, key=lambda rule: rule[1])
    ]


def allows(rules: Ranked, path: str) -> bool:
    return next((verdict for verdict, group in rules if any(re.match(regex, path) for regex in group)), True)


def text(robots: Robots, *, sitemaps: Iterable[str], files: Iterable[str] = ()) -> str:
    """The site's rules. `files` are the product's own paths, which a broad rule must not hide from crawlers."""
    allow, disallow = list(map(normal, robots.allow)), list(map(normal, robots.disallow))
    # Allow wins a tie, so the usual first line would cancel a rule against the whole site.
    if not {"/", "*"} & set(disallow):
        allow.insert(0, "/")
    rules = ranked(robots)
    if not all(allows(rules, path) for path in files):
        # Stars add length and no meaning, and the longest rule wins.
        allow.append("/sitemap".ljust(max(map(len, disallow)) - 6, "*") + "*.xml$")
    lines = ["User-agent: *", *(f"Allow: {rule}" for rule in allow), *(f"Disallow: {rule}" for rule in disallow)]
    named = [f"Sitemap: {url}" for url in sitemaps]
    return "\n".join(lines + ([""] if named else []) + named) + "\n"
