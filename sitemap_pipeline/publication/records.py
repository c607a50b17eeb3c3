"""The two ways that things are stored: immutable objects named by their content, and small cells that are swapped."""

import json
import random
import time
from collections.abc import Callable
from hashlib import sha256
from typing import Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from sitemap_pipeline.errors import Conflict, Damaged, StoreError
from sitemap_pipeline.store import Store

FORMAT = 1


def object_key(folder: str, label: int | str, data: bytes) -> str:
    """The label is the pointer sequence that the writer planned from, or else unique. `sweep` tells why."""
    return f"{folder}/{label}-{sha256(data).hexdigest()}"


def digest_of(key: str) -> str:
    return key.rpartition("-")[2]


def save(store: Store, folder: str, label: int | str, data: bytes) -> str:
    key = object_key(folder, label, data)
    store.put(key, data)
    return key


def load(store: Store, key: str) -> bytes:
    found = store.get(key)
    noun = key.partition("/")[0].removesuffix("s")
    if found is None:
        raise Damaged(f"A {noun} is missing from the store. Generate again to rebuild it.")
    if sha256(found.data).hexdigest() != digest_of(key):
        raise Damaged(f"A {noun} in the store is not what was written. Generate again to rebuild it.")
    return found.data


def is_intact(store: Store, key: str) -> bool:
    try:
        load(store, key)
    except Damaged:
        return False
    return True


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)


class Record(Value):
    format: int = FORMAT

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        try:
            fields = json.loads(data)
            if fields["format"] == FORMAT:
                return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            raise Damaged(
                f"The store's {cls.__name__.lower()} record cannot be read. Put it back from a backup, or delete it."
            ) from None
        raise StoreError(
            f"The store is in format {fields['format']}, and this release reads format {FORMAT}. "
            "Upgrade sitemap-pipeline. Nothing was changed."
        )

    @classmethod
    def load(cls, store: Store, key: str) -> Self:
        return cls.decode(load(store, key))


R = TypeVar("R", bound=Record)


class Cell(Generic[R]):
    """One record under a fixed key. A disposable one, which the next run can write again, reads as empty if damaged."""

    def __init__(self, store: Store, key: str, empty: R, *, disposable: bool = True) -> None:
        self._store = store
        self._key = key
        self._empty = empty
        self._disposable = disposable

    def read(self) -> R:
        return self.read_versioned()[0]

    def read_versioned(self) -> tuple[R, str | None]:
        found = self._store.get(self._key)
        if found is None:
            return self._empty, None
        try:
            return self._empty.decode(found.data), found.version
        except Damaged:
            if not self._disposable:
                raise
            return self._empty, found.version

    def write(self, value: R) -> None:
        self._store.put(self._key, value.encode())

    def swap(self, value: R, *, expected: str | None) -> None:
        data = value.encode()
        try:
            self._store.swap(self._key, data, expected=expected)
        except (Conflict, StoreError):
            # A timed-out write may have landed, and its retry then conflicts with itself. So look before failing.
            found = self._store.get(self._key)
            if found is None or found.data != data:
                raise

    def update(self, change: Callable[[R], R]) -> R:
        """Apply a change to the newest value, again if someone else gets in between."""
        for attempt in range(30):
            old, version = self.read_versioned()
            if (new := change(old)) is old:
                return old
            try:
                self.swap(new, expected=version)
            except Conflict:
                time.sleep(random.uniform(0, 0.01 * attempt))
            else:
                return new
        raise Conflict(f"The store kept reporting concurrent writes to {self._key}. Try again.")
