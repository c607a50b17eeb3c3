"""This package keeps a folder or a bucket as the public app would answer: once for `export`, always for `publish_to`.

`updating` has the entry points. `contents` says what belongs there, `planning` compares that with the `inventory` of
what was written before, and `writing` carries the plan out on a `destination`. `copying` takes one run through
these steps, and starts it again if another run gets in between.
"""
