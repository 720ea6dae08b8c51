"""Standalone copies of a model."""
