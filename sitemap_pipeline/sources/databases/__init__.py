"""Read-only connections to databases, with one module for each dialect that has ways of its own."""
