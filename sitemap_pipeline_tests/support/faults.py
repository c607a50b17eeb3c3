"""A store that does something of a test's choosing around each operation."""

import threading

from sitemap_pipeline.store import Store


class Crash(BaseException):
    """The process died: no handler runs to any effect, because every later operation crashes too."""


class Hooked(Store):
    threads = 1

    def __init__(self, inner, hook=lambda operation, key, when: None):
        self.inner, self.hook, self.log = inner, hook, []
        self._lock = threading.RLock()

    def _do(self, operation, key, *arguments, **options):
        with self._lock:
            self.log.append((operation, key))
            self.hook(operation, key, "before")
        result = getattr(self.inner, operation)(key, *arguments, **options)
        with self._lock:
            self.hook(operation, key, "after")
        return result

    def get(self, key):
        return self._do("get", key)

    def put(self, key, data):
        self._do("put", key, data)

    def swap(self, key, data, *, expected):
        self._do("swap", key, data, expected=expected)

    def list(self, folder):
        return self._do("list", folder)

    def delete(self, keys):
        for key in keys:
            self._do("delete", [key])


class FailAt:
    """Raise at the nth moment, counting each operation's before and after."""

    def __init__(self, moment, error):
        self.left, self.error, self.fired = moment, error, False

    def __call__(self, operation, key, when):
        self.left -= 1
        if self.left == -1 or (self.fired and isinstance(self.error, Crash)):
            self.fired = True
            raise self.error


def contents(store):
    return {each.key: store.get(each.key).data for each in store.list("")}
