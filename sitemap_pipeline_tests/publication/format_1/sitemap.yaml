# The store beside this file was written in format 1. Never write it again: later releases must open it as it is.
store: store
cultures: {en: {prefix: ""}, de: {}}
sources:
  static:
    pages: [/a, /b, /c]
settings:
  canonical_origin: https://example.com
