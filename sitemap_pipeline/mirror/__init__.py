"""Keeps a folder or a bucket as the public app would answer: once for `export`, and for good for `publish_to`.

`updating` has the entry points. `contents` says what belongs there, `planning` compares that with the `inventory` of
what was written before, and `copying` carries the plan out on a `destination`.
"""
