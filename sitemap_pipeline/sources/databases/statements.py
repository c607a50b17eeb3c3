"""Enough of each dialect's spelling to tell a query's code from its strings and comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from sitemap_pipeline.errors import SourceError

_LETTER = r"(?:\w|[^\x00-\x7f])"
_WORD = rf"{_LETTER}(?:{_LETTER}|\$)*"
_COMMENT_MARK = re.compile(r"/\*|\*/")

DOLLAR_QUOTED = rf"(?P<tag>\$(?!\d){_LETTER}*\$).*?(?P=tag)"


def quoted(mark: str, *, backslashes: bool = False) -> str:
    """The pattern of text between two of these marks. A doubled mark stands for itself."""
    if backslashes:
        return rf"{mark}(?:[^{mark}\\]|\\.|{mark}{mark})*+{mark}"
    return rf"{mark}(?:[^{mark}]|{mark}{mark})*+{mark}"


@dataclass(frozen=True)
class Syntax:
    """How one dialect spells a query."""

    strings: tuple[str, ...] = (quoted("'"), quoted('"'))
    """The patterns of strings and of quoted names."""
    line_comment: str = r"--[^\n\r]*"
    comment_start: str = r"/\*"
    nested_comments: bool = False
    first_words: tuple[str, ...] = ("select", "with", "values", "table")
    writing_words: tuple[str, ...] = ()
    """Words that are refused, because the connection would not stop what they write."""
    hints: tuple[str, ...] = ()
    """Words that change no row and that a subquery may not hold. They are dropped."""


@dataclass(frozen=True)
class _Token:
    text: str
    """In lower case."""
    start: int
    end: int
    depth: int
    """How many brackets are open after it."""


def one_statement(query: str, syntax: Syntax) -> str:
    """The query without its last semicolon, fit to stand in brackets. Anything but one reading statement is refused."""
    tokens = list(_tokens(query, syntax))
    while tokens and tokens[-1].text == ";":
        tokens.pop()
    if not tokens or tokens[0].text not in ("(", *syntax.first_words):
        raise SourceError("its query must only read: start it with SELECT or WITH. Sources run read-only.")
    if "\0" in query:
        raise SourceError("its query holds a NUL character. Save it as UTF-8.")
    for before, token in pairwise(tokens):
        if token.text == ";":
            line = query.count("\n", 0, token.start) + 1
            raise SourceError(f"its query must be one statement, but goes on after the ; on its line {line}.")
        if token.text in syntax.writing_words and before.text not in (".", "@"):
            raise SourceError(f"its query must only read, but holds {token.text.upper()}. Sources run read-only.")
    if tokens[-1].depth != 0 or any(token.depth < 0 for token in tokens):
        raise SourceError("its query has a ( or a ) without its partner.")
    statement = query[: tokens[-1].end]
    for token in reversed(tokens):
        if token.text in syntax.hints:
            statement = statement[: token.start] + statement[token.end :]
    return statement


def words(query: str, syntax: Syntax) -> list[str]:
    """The query's words, strings and signs in lower case, without its comments."""
    return [token.text for token in _tokens(query, syntax)]


def _tokens(query: str, syntax: Syntax) -> Iterator[_Token]:
    skipped = [rf"(?P<filler>\s+|{syntax.line_comment})", f"(?P<comment>{syntax.comment_start})"]
    pattern = re.compile("|".join([*skipped, *syntax.strings, _WORD, "."]), re.DOTALL | re.ASCII)
    position = depth = 0
    while found := pattern.match(query, position):
        position = found.end()
        if found["comment"]:
            position = _comment_end(query, position, nested=syntax.nested_comments)
        elif not found["filler"]:
            depth += {"(": 1, ")": -1}.get(found[0], 0)
            yield _Token(found[0].lower(), found.start(), position, depth)


def _comment_end(query: str, position: int, *, nested: bool) -> int:
    if not nested:
        end = query.find("*/", position)
        if end >= 0:
            return end + 2
    else:
        depth = 1
        for mark in _COMMENT_MARK.finditer(query, position):
            depth += 1 if mark[0] == "/*" else -1
            if depth == 0:
                return mark.end()
    raise SourceError("its query has a /* comment that is never closed.")
