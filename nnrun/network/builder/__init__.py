"""Lowers the layers of a config to a topology."""
