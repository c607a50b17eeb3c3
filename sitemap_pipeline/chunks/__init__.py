"""Pages to files: duplicates, alternates, boundaries and XML."""
