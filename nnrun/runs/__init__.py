"""A whole run: its directory, its callbacks and its results."""
