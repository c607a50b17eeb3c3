"""Rows from SQL, files or Python, as snapshots of normalised pages."""
