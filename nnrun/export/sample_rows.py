"""The raw rows on which an export finds its ranges and measures its difference from the model."""

import math
from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.data.inputs import InputEncoder
from nnrun.model import Model

DRAWN_ROWS = 2000
DRAWN_GAP_FRACTION = 0.1  # in the columns that had gaps
# A sample has as many rows as this many multiply-adds allow, within these bounds. An export then takes seconds.
SAMPLE_WORK = 10**8
FEWEST_ROWS, MOST_ROWS = 200, 10_000
MARGIN_WIDTHS = 4  # integers follow an input past each end of its training range, by this many times that range
MOST_LOG_MARGIN = math.log(16)  # a logarithm's table grows with its range
STRETCH = 2.0  # a stretched row lies this many times as far from the columns' centres
PROBES_PER_END = 4  # the rows in which one column is set to one end of its margin


@dataclass(frozen=True, eq=False)
class Sample:
    raw: Array  # rows x input columns
    source: str  # to follow "1,000 rows", such as "of the training data"


def sample_of(model: Model, raw: Array, source: str) -> Sample:
    """All of `raw` or, if that is too much work, a random part with the rows that hold each column's extremes."""
    most = int(np.clip(SAMPLE_WORK // (model.topology.work * len(model.members)), FEWEST_ROWS, MOST_ROWS))
    if len(raw) > most:
        random = np.random.default_rng(0)
        lowest = np.where(np.isnan(raw), np.inf, raw).argmin(axis=0)
        highest = np.where(np.isnan(raw), -np.inf, raw).argmax(axis=0)
        raw = raw[np.unique(np.concatenate([lowest, highest, random.choice(len(raw), most, replace=False)]))]
    return Sample(np.array(raw, np.float64), source)


def drawn_sample(model: Model) -> Sample:
    """For a model whose data is not at hand."""
    return sample_of(model, drawn_rows(model.encoder.inputs, DRAWN_ROWS), "drawn within the model's ranges")


def drawn_rows(inputs: InputEncoder, count: int) -> Array:
    """Raw rows within the training ranges. Each column is drawn on its own, by what the model stores of it."""
    random = np.random.default_rng(0)
    raw = np.column_stack([_drawn_column(inputs, column, count, random) for column in range(len(inputs.names))])
    is_gap = random.random(raw.shape) < DRAWN_GAP_FRACTION
    is_gap[:, list(inputs.complete)] = False
    raw[is_gap] = np.nan
    return raw


def _drawn_column(inputs: InputEncoder, column: int, count: int, random: np.random.Generator) -> Array:
    if column in inputs.numbered_columns:
        return random.integers(1, len(inputs.categories[column]), count, endpoint=True).astype(np.float64)
    if column in inputs.categories:
        return random.choice(np.array(inputs.categories[column], np.float64), count)
    low, high = _as_modelled(inputs, column, np.array([inputs.low[column], inputs.high[column]]))
    if inputs.scale[column] in (0, 1):  # constant or not scaled, so its spread is not stored
        values = random.uniform(low, high, count)
    else:
        values = random.normal(inputs.fill[column], 1 / inputs.scale[column], count).clip(low, high)
    return _as_in_file(inputs, column, values)


def _as_modelled(inputs: InputEncoder, column: int, values: Array) -> Array:
    return np.log(values) if column in inputs.logs else values


def _as_in_file(inputs: InputEncoder, column: int, values: Array) -> Array:
    return np.exp(values) if column in inputs.logs else values


def followed_range(inputs: InputEncoder, column: int) -> tuple[float, float]:
    """A number column's training range with its margins, in the file's units. Integers stop following it there."""
    low, high = _as_modelled(inputs, column, np.array([inputs.low[column], inputs.high[column]]))
    margin = MARGIN_WIDTHS * (high - low)
    if column in inputs.logs:
        margin = min(margin, MOST_LOG_MARGIN)
    low, high = _as_in_file(inputs, column, np.array([low - margin, high + margin]))
    return float(low), float(high)


def probe_rows(inputs: InputEncoder, raw: Array) -> Array:
    """Rows that drive neurons further than `raw` does, as new rows may. Each stays within `followed_range`."""
    random = np.random.default_rng(0)
    stretched = raw.copy()
    probes = [stretched, drawn_rows(inputs, FEWEST_ROWS), np.full_like(raw[:1], np.nan)]
    for column in sorted(set(range(len(inputs.names))) - inputs.categories.keys()):
        ends = followed_range(inputs, column)
        centre = inputs.fill[column]
        values = centre + STRETCH * (_as_modelled(inputs, column, raw[:, column]) - centre)
        stretched[:, column] = _as_in_file(inputs, column, values).clip(*ends)

        pushed = raw[random.integers(len(raw), size=2 * PROBES_PER_END)]
        pushed[:, column] = np.repeat(ends, PROBES_PER_END)
        probes.append(pushed)
    return np.vstack(probes)
