"""The two ways in which things are stored: immutable objects named by their content, and small cells that are swapped.

An object's key is `<folder>/<label>-<SHA-256 of its bytes>`, so whoever loads it can tell that it is whole. A cell is
one record under a fixed key, such as `pointer.json`, and changes only by compare-and-swap.
"""

import json
import random
import re
import time
from collections.abc import Callable
from hashlib import sha256
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from sitemap_pipeline.errors import Conflict, Damaged, StoreError
from sitemap_pipeline.store import Store

FORMAT = 2
SWAP_ATTEMPTS = 30


class DamagedObject(Damaged):
    """The stored object under `object_key` is missing, or is not what was written."""

    def __init__(self, object_key: str, problem: str) -> None:
        super().__init__(
            f"A file in the store's {folder_of(object_key)} folder {problem}. Generate again to rebuild it."
        )
        self.object_key = object_key


def object_key(folder: str, label: int | str, data: bytes) -> str:
    """Name an object. The label is the pointer's sequence when its writer began, or else unique; `sweep` tells why."""
    return f"{folder}/{label}-{sha256(data).hexdigest()}"


def folder_of(key: str) -> str:
    return key.partition("/")[0]


def digest_of(key: str) -> str:
    return key.rpartition("-")[2]


def sequence_of(key: str) -> int:
    """Return the sequence in an object's key, or -1 if it has none."""
    found = re.fullmatch(r"\w+/(\d{1,18})-[0-9a-f]{64}", key)
    return int(found[1]) if found else -1


def digest_of_json(value: object) -> str:
    """Digest plain data, such as the settings that shaped something."""
    return sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def save(store: Store, folder: str, label: int | str, data: bytes) -> str:
    """Store an object, and return its key."""
    key = object_key(folder, label, data)
    store.put(key, data)
    return key


def load(store: Store, key: str) -> bytes:
    """Return an object's bytes, checked against its name."""
    found = store.get(key)
    if found is None:
        raise DamagedObject(key, "is missing")
    if sha256(found.data).hexdigest() != digest_of(key):
        raise DamagedObject(key, "is not what was written")
    return found.data


def is_intact(store: Store, key: str) -> bool:
    try:
        load(store, key)
    except Damaged:
        return False
    return True


class Value(BaseModel):
    """Immutable data that is stored as part of a record."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)


class Record(Value):
    """Data that is stored by itself, as JSON with the number of its format."""

    format: int = FORMAT

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Read a record of any released format. Only the pointer differs by more than new fields: see `format_1`."""
        try:
            fields: dict[str, Any] = json.loads(data)
            if fields["format"] <= FORMAT:
                return cls.model_validate(fields | {"format": FORMAT})
        except (ValueError, KeyError, TypeError):
            raise Damaged(
                f"The store's {cls.__name__.lower()} record cannot be read. Put it back from a backup, or delete it."
            ) from None
        raise StoreError(
            f"The store is in format {fields['format']}, and this release reads formats up to {FORMAT}. "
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
        """Return the record, and the version that `swap` expects."""
        found = self._store.get(self._key)
        if found is None:
            return self._empty, None
        try:
            return self.decode(found.data), found.version
        except Damaged:
            if not self._disposable:
                raise
            return self._empty, found.version

    def decode(self, data: bytes) -> R:
        return self._empty.decode(data)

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
        """Apply a change to the newest value, and again if someone else gets in between.

        A change that returns its argument writes nothing.
        """
        for attempt in range(SWAP_ATTEMPTS):
            old, version = self.read_versioned()
            new = change(old)
            if new is old:
                return old
            try:
                self.swap(new, expected=version)
            except Conflict:
                time.sleep(random.uniform(0, 0.01 * attempt))
            else:
                return new
        raise Conflict(f"The store kept reporting concurrent writes to {self._key}. Try again.")
