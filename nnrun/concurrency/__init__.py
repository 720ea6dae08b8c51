"""Waits that cannot hang, and worker processes. Nothing here knows of networks or data."""
