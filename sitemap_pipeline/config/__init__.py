"""The site file and the settings, as validated types."""
