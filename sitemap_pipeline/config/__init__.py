"""This package turns the site file and the settings into validated types. Start at `loading`."""
