"""From a config and its rows to trained parameters: defaults, optimizers, stopping, recovery and restarts."""
