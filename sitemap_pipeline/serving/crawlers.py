"""The families by which crawlers are counted. The list is fixed, so that no client can add a label to the metrics."""

import re
from functools import lru_cache

OTHER = "other"
_TOKENS = {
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
FAMILIES = (*_TOKENS, OTHER)

_ANY = re.compile("|".join(f"(?P<{family}>{tokens})" for family, tokens in _TOKENS.items()))
LONGEST_USER_AGENT = 300


def crawler_of(user_agent: bytes) -> str:
    """Name the family that a User-Agent header claims. Anyone can claim to be any crawler."""
    return _family(user_agent[:LONGEST_USER_AGENT])


@lru_cache(maxsize=1024)
def _family(user_agent: bytes) -> str:
    found = _ANY.search(user_agent.lower().decode("latin-1"))
    return (found.lastgroup if found else None) or OTHER
