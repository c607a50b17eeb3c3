"""Whole commands, timed beside their peers. `make bench` runs them."""
