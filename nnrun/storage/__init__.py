"""Models and run directories on disk."""
