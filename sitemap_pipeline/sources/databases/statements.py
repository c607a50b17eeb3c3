"""Checks that a user's query is one statement that only reads, before it is sent.

This is no SQL parser. It knows only enough of each dialect to tell code from strings and comments, so that it sees the
semicolon in `select 1; drop table t` and passes over the one in `select ';'`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sitemap_pipeline.errors import SourceError

_LETTER = r"(?:\w|[^\x00-\x7f])"
_WORD = rf"{_LETTER}(?:{_LETTER}|\$)*"
_COMMENT_MARK = re.compile(r"/\*|\*/")
_DEPTH_CHANGES = {"(": 1, ")": -1}

DOLLAR_QUOTED = rf"(?P<tag>\$(?!\d){_LETTER}*\$).*?(?P=tag)"
"""The pattern of a string such as $$text$$ or $tag$text$tag$."""


def quoted(mark: str, *, backslashes: bool = False) -> str:
    """Give the pattern of text between two of these marks. A doubled mark stands for itself."""
    if backslashes:
        return rf"{mark}(?:[^{mark}\\]|\\.|{mark}{mark})*+{mark}"
    return rf"{mark}(?:[^{mark}]|{mark}{mark})*+{mark}"


@dataclass(frozen=True)
class Syntax:
    """A Syntax says how one dialect spells a query, and which words a query may hold."""

    strings: tuple[str, ...] = (quoted("'"), quoted('"'))
    """The patterns of strings and of quoted names."""
    line_comment: str = r"--[^\n\r]*"
    """The pattern of a comment that runs to the end of its line."""
    nested_comments: bool = False
    """Whether one /* comment */ may stand in another."""
    conditional_comment: str = "(?!)"
    """The pattern that opens a comment whose text the server may run, such as /*!50700. By default nothing does."""
    first_words: tuple[str, ...] = ("select", "with", "values", "table")
    """The words that a query may start with."""
    writing_words: tuple[str, ...] = ()
    """Words that are refused, because the connection would not stop what they write."""
    hints: tuple[str, ...] = ()
    """Words that change no row and that a subquery may not hold. They are dropped."""


@dataclass(frozen=True)
class _Token:
    """A token is one word, string or sign of a query."""

    text: str
    """The token in lower case."""
    start: int
    end: int
    depth: int
    """How many brackets are open after it."""
    is_name: bool
    """Whether it follows a . or an @. A word there names a column or a variable, and is no keyword."""
    opens_conditional_comment: bool


def one_statement(query: str, syntax: Syntax) -> str:
    """Give the query in a form that can be a subquery, or raise SourceError unless it is one statement that reads.

    `select sql_no_cache id from t; -- all` becomes `select  id from t`.
    """
    tokens = list(_tokens(query, syntax))
    while tokens and tokens[-1].text == ";":
        tokens.pop()
    if not tokens or tokens[0].text not in ("(", *syntax.first_words):
        raise SourceError("its query must only read: start it with SELECT or WITH. Sources run read-only.")
    if "\0" in query:
        raise SourceError("its query holds a NUL character. Save it as UTF-8.")
    for token in tokens:
        if token.text == ";":
            line = query.count("\n", 0, token.start) + 1
            raise SourceError(f"its query must be one statement, but goes on after the ; on its line {line}.")
        if token.text in syntax.writing_words and not token.is_name:
            raise SourceError(f"its query must only read, but holds {token.text.upper()}. Sources run read-only.")
    if tokens[-1].depth != 0 or any(token.depth < 0 for token in tokens):
        raise SourceError("its query has a ( or a ) without its partner.")
    _check_conditional_comments(query, tokens)
    statement = query[: tokens[-1].end]
    for token in reversed(tokens):
        if token.text in syntax.hints and not token.is_name:
            statement = statement[: token.start] + statement[token.end :]
    return statement


def words(query: str, syntax: Syntax) -> list[str]:
    """Give the query's words, strings and signs in lower case, without its comments."""
    return [token.text for token in _tokens(query, syntax)]


def _check_conditional_comments(query: str, tokens: list[_Token]) -> None:
    """Refuse a conditional comment unless what follows it means the same whether the server runs it or skips it.

    The tokens take its text for code. In `/*!999999 ' */ x '` they would hold x in a string, and the server would not.
    """
    depth_at = {token.start: token.depth for token in tokens}
    for token in tokens:
        if token.opens_conditional_comment and depth_at.get(query.find("*/", token.end)) != token.depth:
            raise SourceError(
                "its query has a /*! comment, which must close every quote and bracket that it opens, "
                "and may hold no other comment."
            )


def _tokens(query: str, syntax: Syntax) -> Iterator[_Token]:
    """Split a query into tokens, and pass over its white space and its comments."""
    alternatives = [
        rf"(?P<filler>\s+|{syntax.line_comment})",
        f"(?P<conditional_comment>{syntax.conditional_comment})",
        r"(?P<comment>/\*)",
        *syntax.strings,
        _WORD,
        ".",
    ]
    pattern = re.compile("|".join(alternatives), re.DOTALL | re.ASCII)
    position = depth = 0
    previous = ""
    while found := pattern.match(query, position):
        position = found.end()
        if found["comment"]:
            position = _comment_end(query, position, nested=syntax.nested_comments)
        elif not found["filler"]:
            depth += _DEPTH_CHANGES.get(found[0], 0)
            yield _Token(
                found[0].lower(),
                found.start(),
                position,
                depth,
                is_name=previous in (".", "@"),
                opens_conditional_comment=bool(found["conditional_comment"]),
            )
            previous = found[0]


def _comment_end(query: str, position: int, *, nested: bool) -> int:
    """Find where the query goes on after the comment whose text starts at this position."""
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
