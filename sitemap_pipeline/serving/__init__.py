"""This package is the public app, which answers crawlers. In published mode it loads no Dagster, SQL driver or Polars.

`app` takes each request. A site's `watcher` keeps its `policy` up to date with the store, and the policy says what each
host serves from the `catalog` of a publication. Chunks come through the `cache`, and `responses` does the HTTP.
"""
