"""What is kept in the store: manifests, the pointer, saved settings and work in progress."""
