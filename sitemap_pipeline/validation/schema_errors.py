"""Validates a tree against our schemas, and puts libxml2's messages into plain words.

libxml2  Element '{...}priority': [facet 'maxInclusive'] The value '7' is greater than the maximum ... ('1').
we       <priority> is "7", and may be at most 1
"""

import re
from collections.abc import Iterator

from lxml import etree

from sitemap_pipeline.protocol import parsing, xml
from sitemap_pipeline.validation.findings import Finding

_PREFIXES = {uri: f"{prefix}:" for prefix, uri in xml.NAMESPACES.items()}
_QUALIFIED = re.compile(r"\{([^}]*)\}([\w.-]+)")
_ERROR = re.compile(r"(?s)Element '(?P<element>[^']*)'(?:, attribute '(?P<attribute>[^']*)')?: (?P<problem>.*)")
_BAD_VALUE = r"(?:The value )?'(?P<value>.*)' is not (?:accepted by the pattern|a valid value of)"
# Each regex for a problem in libxml2's words, with our sentence for it. The first that matches is used.
_WORDS = {
    _BAD_VALUE: '{subject} may not be "{value}"',
    r"The value '(?P<value>.*)' is greater .*'(?P<limit>.*)'": '{subject} is "{value}", and may be at most {limit}',
    r"The value '(?P<value>.*)' is less .*'(?P<limit>.*)'": '{subject} is "{value}", and must be at least {limit}',
    r"The value .*has a length of '(?P<length>\d+)'.* maximum length of '(?P<limit>\d+)'": (
        "{subject} has {length} characters, and may have at most {limit}"
    ),
    r"Missing child element.* \(.*? (?P<missing>\S+) \)": "{subject} lacks <{missing}>",
    r"This element is not expected. Expected is \( (?P<due>[\w:]+) \)": "{subject} stands where <{due}> must be",
    "This element is not expected": "{subject} does not belong here",
    "The attribute '(?P<missing>.*)' is required": "{subject} lacks the attribute {missing}",
    "The attribute .* is not allowed": "{subject} is not part of the protocol",
    "Character content other than whitespace": "{subject} has text outside its elements",
    "Element content is not allowed": "{subject} may hold only text",
}
# Our own rules for these values are stricter than the schemas, and say more.
_CHECKED_BY_US = re.compile(
    r"(?:image:)?loc|lastmod|video:(?:thumbnail|content|player)_loc|(?:video|news):(?:publication|expiration)_date"
)


def written_name(tag: str) -> str:
    """Rewrites each `{namespace}name` in a text with its usual prefix, as in `image:loc`."""
    return _QUALIFIED.sub(lambda found: _PREFIXES.get(found[1], "") + found[2], tag)


def schema_findings(root: etree._Element, file: str) -> list[Finding] | None:
    """Lists what the schemas object to, or gives None if they accept the tree.

    Bad URLs and dates are left to `ValueChecker`, so the list for a refused tree may be empty.
    """
    schema = parsing.schema()
    if schema.validate(root):
        return None
    return [
        Finding("schema", file, error.line, message)
        for error in schema.error_log
        for message in _in_plain_words(written_name(error.message))
    ]


def _in_plain_words(message: str) -> Iterator[str]:
    """Yields one sentence, or none if a rule of our own reports the same."""
    error = _ERROR.fullmatch(message)
    if error is None:
        yield message.rstrip(". ")[:300]
        return
    problem = re.sub(r"^\[facet '\w+'\] ", "", error["problem"])
    is_about_value = problem.startswith(("'", "The value"))
    if is_about_value and not error["attribute"] and _CHECKED_BY_US.fullmatch(error["element"]):
        return
    subject = f"{error['attribute']} of <{error['element']}>" if error["attribute"] else f"<{error['element']}>"
    for pattern, words in _WORDS.items():
        if found := re.match(pattern, problem, re.DOTALL):
            yield words.format(subject=subject, **{name: text[:80] for name, text in found.groupdict().items()})
            return
    yield f"{subject}: {problem.rstrip('. ')[:300]}"
