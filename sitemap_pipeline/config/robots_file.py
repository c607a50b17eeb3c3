"""This module reads the robots.txt that `robots.file` names, and finds its rules as Googlebot does."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sitemap_pipeline.config.yaml_file import MAX_BYTES

# Googlebot also obeys these misspellings.
_USER_AGENT = ("user-agent", "useragent", "user agent")
_DISALLOW = ("disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw")


@dataclass
class RuleGroup:
    """A group holds the rules that follow one run of User-agent lines."""

    agents: set[str] = field(default_factory=set)
    allow: list[str] = field(default_factory=list)
    disallow: list[str] = field(default_factory=list)


def read_robots_file(path: Path) -> str:
    """Return the file's text. Raises ValueError, saying what is wrong and what to do, if it is not a robots.txt."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}. Paths start at the site file's folder") from None
    # This only bounds the read. The 500 KiB are checked when the site is opened, with our Sitemap lines added.
    if len(data) > MAX_BYTES:
        raise ValueError("is over 500 KiB, and crawlers read no further. Shorten it")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text. Save it as UTF-8") from None
    if "\0" in text:
        raise ValueError("is not UTF-8 text. Save it as UTF-8")
    lines = _lines(text)
    if any(line.startswith("<") for line in lines):
        raise ValueError("is HTML. Save the plain text of robots.txt, not a web page")
    names = {name for name, _ in _directives(text)}
    if lines and (text.startswith("{") or names.isdisjoint([*_USER_AGENT, "sitemap"])):
        raise ValueError("is not plain text with a User-agent line. Start its rules with one, such as User-agent: *")
    return text


def rules_for_googlebot(text: str) -> RuleGroup:
    """Merge the rules of all groups that name Googlebot or, if none does, of all groups for any crawler."""
    groups = _groups(text)
    agent = "googlebot" if any("googlebot" in group.agents for group in groups) else "*"
    merged = RuleGroup({agent})
    for group in groups:
        if agent in group.agents:
            merged.allow += group.allow
            merged.disallow += group.disallow
    return merged


def _groups(text: str) -> list[RuleGroup]:
    """Split the text into its groups.

    Only a rule ends a run of User-agent lines. A blank line or a Crawl-delay does not (RFC 9309, 2.2.4).
    """
    groups: list[RuleGroup] = []
    follows_rule = True
    for name, value in _directives(text):
        if name in _USER_AGENT:
            if follows_rule:
                groups.append(RuleGroup())
            groups[-1].agents.add(_product_token(value))
            follows_rule = False
        elif groups and (name == "allow" or name in _DISALLOW):
            follows_rule = True
            # An empty rule, or one that starts with anything else, matches no path.
            if value.startswith(("/", "*")):
                rules = groups[-1].allow if name == "allow" else groups[-1].disallow
                rules.append(value)
    return groups


def _product_token(user_agent: str) -> str:
    """Return the name by which a group is chosen: `googlebot` for `Googlebot/2.1`."""
    return "*" if user_agent.split()[:1] == ["*"] else re.split("[^a-z_-]", user_agent.lower())[0]


def _directives(text: str) -> list[tuple[str, str]]:
    """Return each line's name and value. Googlebot also takes two words without a colon between them."""
    pairs = (line.split(":", 1) if ":" in line else line.split() for line in _lines(text))
    return [(pair[0].strip().lower(), pair[1].strip()) for pair in pairs if len(pair) == 2]


def _lines(text: str) -> list[str]:
    """Return the lines that hold more than a comment, without it."""
    lines = (line.partition("#")[0].strip() for line in re.split("\r\n?|\n", text))
    return [line for line in lines if line]
