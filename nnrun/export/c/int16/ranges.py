"""Finds how large each neuron's total and value may get, by running the network in floating point."""

from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import OutputError
from nnrun.export.c.int16.neurons import Neuron
from nnrun.export.c.int16.steps import value_step

HEADROOM = 2  # a total's range is widened by this, for rows that no probe foresaw
# Probes can drive `exp` so far that no digits are left for the usual rows. So a value may reach this many times its
# largest on those rows, or this many times a standardised value's largest.
MOST_GROWTH = 64
STANDARD_REACH = 4
LEAST_REACH = 2.0**-60  # of what is always 0, which still needs a step
RANGE_SAMPLES = 65


@dataclass(frozen=True)
class Reach:
    """The largest sizes that a neuron's integers must hold."""

    total: float
    value: float
    value_step: float


def find_reaches(neurons: list[Neuron], coded: Array, usual_rows: int) -> list[Reach]:
    """`coded` is coded inputs x rows: first the sample's `usual_rows`, then the probes."""
    values = np.vstack([coded, np.empty((len(neurons), coded.shape[1]))])
    reaches = []
    for place, neuron in enumerate(neurons, len(coded)):
        total = neuron.total(values)
        value = neuron.activation(total)
        usual_value = float(np.abs(value[:usual_rows]).max())
        if not np.isfinite([usual_value, *total]).all():
            raise OutputError("A neuron of this model overflows, so it has no range in integers. Train it again.")

        centre, half_width = (total.max() + total.min()) / 2, HEADROOM * np.ptp(total) / 2
        totals = np.linspace(centre - half_width, centre + half_width, RANGE_SAMPLES)
        largest = max(np.abs(neuron.activation(totals)).max(), np.abs(value).max())
        if neuron.activation.repeats:  # the samples may have missed its peaks
            largest = np.abs(neuron.activation(np.linspace(0, 1, RANGE_SAMPLES))).max()
        reach = float(np.clip(largest, LEAST_REACH, MOST_GROWTH * max(usual_value, STANDARD_REACH)))
        values[place] = value.clip(-reach, reach)
        step = value_step(reach, value[:usual_rows])
        reaches.append(Reach(max(float(np.abs(totals).max()), LEAST_REACH), reach, step))
    return reaches
