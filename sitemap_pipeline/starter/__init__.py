"""This package holds what `init` writes: a commented site file, and the demo with its catalogue."""
