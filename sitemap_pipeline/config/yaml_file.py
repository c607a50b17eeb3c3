"""This module reads a YAML file as plain data, and remembers the line of each value for error messages.

It works from the parser's events, so scalars stay text, and the config types give them their meaning. That is why the
culture `no` is Norwegian, and not false.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sitemap_pipeline.errors import ConfigError

KeyPath = tuple[str | int, ...]
"""The keys and list positions that lead to a value, such as `("sources", "static", "pages", 0)`, are its place."""

MAX_BYTES = 4 << 20
MAX_VALUES = 500_000
MAX_DEPTH = 20

_NO_BREAK_SPACE = re.compile("(?:^ *|:|^ *-)\xa0")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class YamlFile:
    """This is one YAML file. Call `read` once, and then `where` for the line of any value."""

    def __init__(self, file: Path) -> None:
        self.file = file.absolute()
        self._shown = str(file)
        self._lines: dict[KeyPath, int] = {}
        # Each anchor has its value, and how many values that holds. Every alias counts them again.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._value_count = 0

    def read(self) -> Any:
        """Return the file's dicts, lists and texts, with variables filled in. Raises ConfigError if it is not YAML."""
        data = self._bytes()
        try:
            documents = self._documents(data)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ConfigError(
                f"{self._shown}:{line}: this is not valid YAML: {error.problem}. {_advice(data, line)}"
            ) from None
        except yaml.YAMLError as error:
            raise ConfigError(f"{self._shown}: {str(error).splitlines()[0]}. Save the file as UTF-8.") from None
        if len(documents) > 1:
            raise ConfigError(f"{self._shown} holds several YAML documents. Give each site a file of its own.")
        return documents[0] if documents else {}

    def where(self, place: KeyPath) -> str:
        """Return `file:line` for a value, or for the nearest one around it."""
        while place and place not in self._lines:
            place = place[:-1]
        return f"{self._shown}:{self._lines.get(place, 1)}"

    def expand(self, text: str, place: KeyPath) -> str:
        """Replace each `${NAME}` and `${NAME:-default}` from the environment. `place` is for the error message."""

        def lookup(found: re.Match[str]) -> str:
            name, default = found.groups()
            if default is None and name not in os.environ:
                raise ConfigError(
                    f"{self.where(place)}: the environment variable {name} is not set. "
                    f"Set it, or write ${{{name}:-default}}."
                )
            return os.environ.get(name) or default or ""

        return _VARIABLE.sub(lookup, text)

    def _bytes(self) -> bytes:
        try:
            with self.file.open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise ConfigError(
                f"{self._shown}: {error.strerror}. Name a site file with --site or SITEMAP_SITE, "
                "or write one with `sitemap-pipeline init`."
            ) from None
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{self._shown} is over {MAX_BYTES >> 20} MiB. Move long page lists to a file source.")
        return data

    def _documents(self, data: bytes) -> list[Any]:
        """Return the value of each YAML document that is not empty."""
        documents = []
        events = yaml.parse(data, yaml.CSafeLoader)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                documents.append(self._value(next(events), events, ()))
        return [document for document in documents if document is not None]

    def _value(self, event: Any, events: Iterator[Any], place: KeyPath) -> Any:
        """Build the value that starts with this event, taking the events inside it from `events`."""
        self._lines.setdefault(place, event.start_mark.line + 1)
        before = self._value_count
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ConfigError(f"{self.where(place)}: *{event.anchor} names no anchor. Quote it if it is text.")
            value, size = self._anchors[event.anchor]
            self._count(size, place)
            return value
        self._count(1, place)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, events, (*place, at)) for at, item in enumerate(_children(events))]
        else:
            value = self._mapping(events, place)
        if event.anchor:
            self._anchors[event.anchor] = value, self._value_count - before
        return value

    def _scalar(self, event: yaml.ScalarEvent, place: KeyPath) -> str | None:
        if not event.style and event.value in ("", "~", "null", "Null", "NULL"):
            return None
        if "\0" in event.value:
            raise ConfigError(f"{self.where(place)}: this value holds a NUL character. Put it in single quotes.")
        # A database's URL is expanded only when it is used, so that the public app needs no password.
        return event.value if place[:1] == ("databases",) else self.expand(event.value, place)

    def _mapping(self, events: Iterator[Any], place: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in _children(events):
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarEvent):
                raise ConfigError(f"{self._shown}:{line}: a key must be plain text. Quote a value that starts with {{.")
            inner = (*place, key.value)
            if key.value in mapping:
                raise ConfigError(
                    f'{self._shown}:{line}: the key "{key.value}" is repeated; it is on line {self._lines[inner]} too.'
                )
            self._lines[inner] = line
            mapping[key.value] = self._value(next(events), events, inner)
        if isinstance(mapping.get("<<"), dict):
            return {**mapping.pop("<<"), **mapping}
        return mapping

    def _count(self, values: int, place: KeyPath) -> None:
        """Count values towards the limits, which keep a few nested aliases from filling the memory."""
        self._value_count += values
        if self._value_count > MAX_VALUES or len(place) > MAX_DEPTH:
            raise ConfigError(
                f"{self.where(place)}: a site file may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} deep."
            )


def _advice(data: bytes, line: int) -> str:
    """Say what to do about a syntax error. Text that was pasted from a web page has causes of its own."""
    lines = data.decode(errors="replace").splitlines()
    if any(each.lstrip("\ufeff ").startswith("```") for each in lines[:line]):
        return "Delete the lines that start with ```."
    for number, each in enumerate(lines[:line], 1):
        if _NO_BREAK_SPACE.search(each):
            return f"Line {number} has a no-break space. Type a plain space in its place."
    return "Indent with spaces, and quote a value that starts with * or {, or has a brace inside [ ] or { }."


def _children(events: Iterator[Any]) -> Iterator[Any]:
    """Yield the first event of each item, until the list or mapping ends. The caller takes the item's other events."""
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        yield event
