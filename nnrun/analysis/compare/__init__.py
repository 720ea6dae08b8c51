"""Cross-validation of several configs, and of controls, on the same folds."""
