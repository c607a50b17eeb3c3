"""This module names the crawler behind a request, for the metrics and the access log.

Related crawlers are one family: Googlebot-Image and GoogleOther are both "googlebot". The list of families is fixed, so
that no client can add a label to the metrics.
"""

import re
from functools import lru_cache

OTHER = "other"
# Each family has a regex, which is looked for in the User-Agent header in lower case.
_PATTERNS = {
    "googlebot": "googlebot|google-inspectiontool|googleother|storebot-google",
    "bingbot": "bingbot|bingpreview|msnbot",
    "yandexbot": "yandex",
    "baiduspider": "baiduspider",
    "duckduckbot": "duckduckbot",
    "applebot": "applebot",
    "seznambot": "seznambot",
    "naver": r"\byeti/",
    "openai": "gptbot|oai-searchbot|chatgpt-user",
    "anthropic": "claudebot|claude-searchbot|claude-user",
    "perplexity": "perplexitybot|perplexity-user",
}
FAMILIES = (*_PATTERNS, OTHER)

# The name of the group that matches is the family.
_ANY_FAMILY = re.compile("|".join(f"(?P<{family}>{pattern})" for family, pattern in _PATTERNS.items()))
# Only this much of a header is read, so that long ones cannot fill the cache with their bytes.
LONGEST_USER_AGENT = 300


def crawler_of(user_agent: bytes) -> str:
    """Name the family that a User-Agent header claims. Anyone can claim to be any crawler."""
    return _family(user_agent[:LONGEST_USER_AGENT])


@lru_cache(maxsize=1024)
def _family(user_agent: bytes) -> str:
    found = _ANY_FAMILY.search(user_agent.lower().decode("latin-1"))
    if found and found.lastgroup:
        return found.lastgroup
    return OTHER
