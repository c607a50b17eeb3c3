"""The failures that we expect, with one class for each thing that the caller should do about them.

Each message names the cause. Secrets and control characters are taken out of it when the error is made.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_ENDS_OF_SECRET_OPTIONS = "token|secret|signature|credentials?(?:_base64)?|(?:api|access|private|secret)[_-]?key"
# Each pattern's one group is what stands before the secret.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # The password of a URL, whatever it holds. It may have spaces, unless it starts with a whole number: in
        # `https://host:8080 refused me@example.com`, that is a port.
        r"(://[^/:\s\[]*:)(?:\S+|(?!\d+\b)[^@\n]{1,200})(?=@)",
        # A token in the place of the user.
        r"((?:http|ws)s?://)[^/:@\s]+(?=@)",
        # An option of a URL or of a connection string.
        r"""((?:password|passwd|passphrase|pwd)=)(?:'[^']*'|"[^"]*"|\{[^}]*\}|[^\s&;]+)""",
        rf"([?&;](?:sig|[\w.-]*(?:{_ENDS_OF_SECRET_OPTIONS}))=)[^\s&;]+",
    )
]
# These are the control characters but tab and line feed, those that turn text around, and lone surrogates.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class SitemapError(Exception):
    """This is a failure that is shown as its message alone, with no traceback."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(printable(without_secrets(message)))


class ConfigError(SitemapError):
    """The site file, a setting or the command line is wrong, and must be mended."""

    exit_status = 2


class RunActive(SitemapError):
    """Another run is at work. Wait for it, or cancel it."""

    exit_status = 3


class SourceError(SitemapError):
    """A source could not be read. Mend the source, or what it reads."""


class StoreError(SitemapError):
    """The store failed. A write that raises this may still have landed."""


class Damaged(StoreError):
    """An object is missing, or is not what was written. Generate again."""


class Conflict(SitemapError):
    """An object was changed since it was read, so a write to it was turned down. Read it again."""


class Refused(SitemapError):
    """The work was stopped, because going on would show crawlers a wrong set of sitemaps."""


def without_secrets(text: str) -> str:
    """Give the text with stars for the passwords and tokens of any URLs in it."""
    for secret in _SECRETS:
        text = secret.sub(r"\1***", text)
    return text


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def nearest(name: str, known: Iterable[str]) -> str:
    """Give a sentence that suggests the known name closest to this one, or else lists all the known names."""
    names = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    return f"Known names: {', '.join(names.values()) or 'none'}."
