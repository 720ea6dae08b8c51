"""Models, checkpoints and run directories on disk."""
