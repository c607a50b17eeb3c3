"""Read-only connections to databases. `base` has the standard way, and each dialect's module has what differs."""
