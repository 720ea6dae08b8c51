"""The season, the weekday and the hour of a date, as sine waves of its seconds since 1970."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array

DAY = 86_400


class Cycle(NamedTuple):
    seconds: float
    harmonics: int  # each gives a sine and a cosine
    least_turns: float  # that the training rows must span; with fewer, a wave would only fit their trend


# model.json stores these names.
CYCLES = {
    "season": Cycle(365.2425 * DAY, harmonics=2, least_turns=0.95),
    "weekday": Cycle(7 * DAY, harmonics=3, least_turns=2),  # three give each of the seven days a level of its own
    "hour": Cycle(DAY, harmonics=3, least_turns=2),
}


class Wave(NamedTuple):
    """`sin(frequency * seconds + phase)`."""

    name: str
    frequency: float
    phase: float


def waves(cycle_name: str) -> Iterator[Wave]:
    cycle = CYCLES[cycle_name]
    for harmonic in range(1, cycle.harmonics + 1):
        frequency = 2 * math.pi * harmonic / cycle.seconds
        yield Wave(f"{cycle_name} sin {harmonic}", frequency, 0.0)
        yield Wave(f"{cycle_name} cos {harmonic}", frequency, math.pi / 2)


def visible_cycles(seconds: Array) -> list[str]:
    """The cycles that these dates span, and are fine enough to show. Monthly dates have no weekday, for one."""
    seconds = seconds[~np.isnan(seconds)]
    if not len(seconds):
        return []
    days = (seconds // DAY).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    month_ends = (months + np.timedelta64(1, "M")).astype("datetime64[D]")
    is_monthly = _is_constant(days - months) or _is_constant(month_ends - days)
    is_fine_enough = {
        "season": not _is_constant(months.astype(np.int64) % 12),
        "weekday": not (is_monthly or _is_constant(days.astype(np.int64) % 7)),
        # Midnights with a zone differ by an hour between summer and winter.
        "hour": np.ptp((seconds - seconds[0] + DAY / 2) % DAY) > 3600,
    }
    span = np.ptp(seconds)
    return [
        name for name, cycle in CYCLES.items() if is_fine_enough[name] and span >= cycle.least_turns * cycle.seconds
    ]


def _is_constant(values: Array) -> bool:
    return bool((values == values[0]).all())
