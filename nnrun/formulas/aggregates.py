"""The ways in which a neuron may combine its weighted inputs."""

AGGREGATES = ("sum", "mean", "max", "min")
SUM, MEAN, MAX, MIN = range(len(AGGREGATES))  # their codes in the kernels
