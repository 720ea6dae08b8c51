"""Optimizers, stopping, recovery, events and restarts."""
