"""Metrics, cross-validation and importance."""
