"""YAML as plain data that remembers its lines.

Scalars stay text, and the config types give them their meaning. So the culture `no` is Norwegian, not false.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sitemap_pipeline.errors import ConfigError

Place = tuple[str | int, ...]

MAX_BYTES = 4 << 20
MAX_VALUES = 500_000
MAX_DEPTH = 20

_NO_BREAK_SPACE = re.compile("(?:^ *|:|^ *-)\xa0")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class Document:
    """One YAML file. A value's place is the keys and list positions that lead to it."""

    def __init__(self, file: Path) -> None:
        self.file = file.absolute()
        self._shown = str(file)
        self._lines: dict[Place, int] = {}
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def read(self) -> Any:
        try:
            with self.file.open("rb") as stream:
                text = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise ConfigError(
                f"{self._shown}: {error.strerror}. Name a site file with --site or SITEMAP_SITE, "
                "or write one with `sitemap-pipeline init`."
            ) from None
        if len(text) > MAX_BYTES:
            raise ConfigError(f"{self._shown} is over {MAX_BYTES >> 20} MiB. Move long page lists to a file source.")
        events = yaml.parse(text, yaml.CSafeLoader)
        try:
            documents = [self._value(next(events), events, ()) for e in events if type(e) is yaml.DocumentStartEvent]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ConfigError(
                f"{self._shown}:{line}: this is not valid YAML: {error.problem}. {_advice(text, line)}"
            ) from None
        except yaml.YAMLError as error:
            raise ConfigError(f"{self._shown}: {str(error).splitlines()[0]}. Save the file as UTF-8.") from None
        documents = [document for document in documents if document is not None]
        if len(documents) > 1:
            raise ConfigError(f"{self._shown} holds several YAML documents. Give each site a file of its own.")
        return documents[0] if documents else {}

    def where(self, place: Place) -> str:
        """`file:line` of a value, or of the nearest one around it."""
        while place and place not in self._lines:
            place = place[:-1]
        return f"{self._shown}:{self._lines.get(place, 1)}"

    def expand(self, text: str, place: Place) -> str:
        def lookup(found: re.Match[str]) -> str:
            name, default = found.groups()
            if default is None and name not in os.environ:
                raise ConfigError(
                    f"{self.where(place)}: the environment variable {name} is not set. "
                    f"Set it, or write ${{{name}:-default}}."
                )
            return os.environ.get(name) or default or ""

        return _VARIABLE.sub(lookup, text)

    def _value(self, event: Any, events: Iterator[Any], place: Place) -> Any:
        self._lines.setdefault(place, event.start_mark.line + 1)
        before = self._values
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
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _scalar(self, event: yaml.ScalarEvent, place: Place) -> str | None:
        if not event.style and event.value in ("", "~", "null", "Null", "NULL"):
            return None
        if "\0" in event.value:
            raise ConfigError(f"{self.where(place)}: this value holds a NUL character. Put it in single quotes.")
        return event.value if place[:1] == ("databases",) else self.expand(event.value, place)

    def _mapping(self, events: Iterator[Any], place: Place) -> dict[str, Any]:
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

    def _count(self, values: int, place: Place) -> None:
        self._values += values
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise ConfigError(
                f"{self.where(place)}: a site file may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} deep."
            )


def _advice(data: bytes, line: int) -> str:
    """What to do about a syntax error. Text that was pasted from a web page has causes of its own."""
    lines = data.decode(errors="replace").splitlines()
    if any(each.lstrip("\ufeff ").startswith("```") for each in lines[:line]):
        return "Delete the lines that start with ```."
    for number, each in enumerate(lines[:line], 1):
        if _NO_BREAK_SPACE.search(each):
            return f"Line {number} has a no-break space. Type a plain space in its place."
    return "Indent with spaces, and quote a value that starts with * or {, or has a brace inside [ ] or { }."


def _children(events: Iterator[Any]) -> Iterator[Any]:
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        yield event
