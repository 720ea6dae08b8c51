"""How wide a model's prediction intervals are on the reported rows, and how many of those rows they hold."""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import ConfigError
from nnrun.report.metric_lookup import reported_split
from nnrun.results import Run

COVERAGES = (0.5, 0.8, 0.9, 0.95)
MAX_TARGETS = 4


class IntervalCheck(NamedTuple):
    """The arrays have a value for each row."""

    target: str
    coverage: float  # that was asked for
    predicted: Array
    low: Array
    high: Array
    truth: Array

    @property
    def is_inside(self) -> Array:
        return np.asarray((self.low <= self.truth) & (self.truth <= self.high))


def interval_checks(run: Run) -> list[IntervalCheck]:
    """For the first few number targets, one for each coverage that the model can give, in rising order."""
    model = run.model
    scored = run.scored[reported_split(run)]
    numbers = [(index, target) for index, target in enumerate(model.encoder.targets) if target.name in model.intervals]
    checks = []
    for index, target in numbers[:MAX_TARGETS]:
        name = target.name if target.date_format is None else f"{target.name} (s since 1970)"
        for coverage in COVERAGES:
            try:
                low, high = model.intervals[target.name].bounds(target, scored.raw, scored.outputs, coverage)
            except ConfigError:  # too few rows were held out for so high a coverage
                break
            predicted = target.decide(scored.outputs)
            checks.append(IntervalCheck(name, coverage, predicted, low, high, scored.truth[:, index]))
    return checks
