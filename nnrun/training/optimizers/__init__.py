"""The Python side of the optimizers: each runs one restart to its end."""
