"""Expected failures, by what the caller should do. Each message names the cause and holds no secret."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# Each pattern's one group is what stands before the secret.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # The password of a URL, whatever it holds. One with a space is told from a port by how it starts.
        r"(://[^/:\s\[]*:)(?:\S+|(?!\d+\b)[^@\n]{1,200})(?=@)",
        # A token in the place of the user.
        r"((?:http|ws)s?://)[^/:@\s]+(?=@)",
        # An option of a URL or of a connection string.
        r"((?:password|passwd|pwd)=)(?:'[^']*'|\{[^}]*\}|[^\s&;]+)",
        r"([?&;][\w.-]*(?:token|secret|signature|credentials?|(?:api|access|private)[_-]?key)=)[^\s&;]+",
    )
]
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class SitemapError(Exception):
    """A failure that is shown as its message alone, with no traceback."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(printable(without_secrets(message)))


class ConfigError(SitemapError):
    """Mend the site file, a setting or the command line."""

    exit_status = 2


class RunActive(SitemapError):
    """Wait for the other run, or cancel it."""

    exit_status = 3


class SourceError(SitemapError):
    """Mend the source, or what it reads."""


class StoreError(SitemapError):
    """The store failed. A write that raises this may still have landed."""


class Damaged(StoreError):
    """An object is missing, or is not what was written. Generate again."""


class Conflict(SitemapError):
    """Someone else changed it first, and nothing was written. Read it again."""


class Refused(SitemapError):
    """Going on would show crawlers a wrong set."""


def without_secrets(text: str) -> str:
    """The text, with stars for the passwords and tokens of any URLs in it."""
    for secret in _SECRETS:
        text = secret.sub(r"\1***", text)
    return text


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests what was meant."""
    names = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    return f"Known names: {', '.join(names.values()) or 'none'}."
