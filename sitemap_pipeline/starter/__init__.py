"""What `init` writes: a commented site file, and the demo catalogue."""
