"""The steps of one generation, free of Dagster: read, build, validate, publish, announce."""
