"""Metrics and prediction columns, from a model's outputs and the true values."""
