"""Which rows each step takes, and at what rate. Both follow from the step's number alone."""

import math
from dataclasses import dataclass

import numpy as np

from nnrun.network.blocks import Array
from nnrun.training.settings import ResolvedSettings

WINDOW_ROWS = 2**16


@dataclass(frozen=True)
class Window:
    """Whole passes over the rows. Its step i takes `order[bounds[i]:bounds[i + 1]]`."""

    first_step: int
    order: Array
    bounds: Array

    @property
    def steps(self) -> int:
        return len(self.bounds) - 1


def window_at(step: int, rows: int, settings: ResolvedSettings, restart: int) -> Window:
    batch = settings.batch
    steps_per_pass = math.ceil(rows / batch)
    length = steps_per_pass * batch if settings.sampling == "random" else rows
    passes = max(WINDOW_ROWS // length, 1)
    number = step // (passes * steps_per_pass)
    random = np.random.default_rng([settings.seed, restart, number + 1])
    if settings.sampling == "random":
        order = random.integers(rows, size=passes * length, dtype=np.int32)
    else:
        order = np.tile(np.arange(rows, dtype=np.int32), (passes, 1))
        if settings.sampling == "shuffle" and batch < rows:
            random.permuted(order, axis=1, out=order)
    starts = np.arange(passes)[:, None] * length + np.arange(steps_per_pass) * batch
    return Window(number * passes * steps_per_pass, order.ravel(), np.append(starts, passes * length).astype(np.int32))


def schedule(settings: ResolvedSettings, steps: Array) -> Array:
    """The share of the learning rate that each of these steps, counted from 0, uses."""
    done = steps / max(settings.epochs * settings.steps_per_epoch, 1)
    if settings.schedule == "constant":
        return np.ones(len(steps))
    return 1 - done if settings.schedule == "linear" else (1 + np.cos(np.pi * done)) / 2
