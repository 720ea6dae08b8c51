"""Response curves: partial dependence, and individual conditional expectations.

One column is set to each value of a grid in turn, in every row of a sample, and the model predicts the changed rows.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.config.references import Choices
from nnrun.data.cells import are_whole, category_text
from nnrun.data.date_cycles import CYCLES
from nnrun.data.inputs import InputEncoder
from nnrun.data.targets import Target
from nnrun.data.wild_values import NO_FENCES
from nnrun.errors import ConfigError, DataError, suggest
from nnrun.explaining.responses import ResponseCurve, ResponseCurves, ResponseOutput
from nnrun.model import Model

GRID_POINTS = 24  # at quantiles, and as many again at even steps, which fill in a long tail
SEASONAL_GRID_POINTS = 96  # enough to follow the seasons of several years
TAIL_FRACTION = 0.01  # of the rows, left off at each end, so that one outlier cannot squeeze the curve
MAX_CATEGORIES = 12  # the commonest; more names do not fit under a panel
HISTOGRAM_BINS = 24
SINGLE_ROWS = 12  # enough to show whether the rows respond alike
MAX_ROWS = 500  # more would hardly change the means
MIN_ROWS = 32  # a mean over fewer is too noisy, whatever the cost
WORK_BUDGET = 5e9  # multiply-adds for one curve; a large network is averaged over fewer rows
WORK_PER_NEURON = 20  # to code an input or apply a transfer function, in multiply-adds


class _Grid(NamedTuple):
    """The fields of `ResponseCurve` that follow from the data alone, and what to put in a raw row at each point."""

    kind: Literal["number", "logarithm", "date", "category"]
    points: Array
    raw_values: Array
    bin_edges: Array
    bin_counts: Array
    categories: tuple[str, ...] = ()
    omitted_categories: int = 0


def response_curves(model: Model, raw: Array, columns: Sequence[str], most_rows: int = MAX_ROWS) -> ResponseCurves:
    """A curve for each of the input `columns`, from the encoder's `raw` rows (rows x input columns).

    The grids follow all the rows. The means are over a random sample of them, the same each time.
    """
    if not len(raw):
        raise DataError("A response curve is a mean over rows, and there are none. Give some.")
    indexes = _column_indexes(model, columns)
    picks = np.random.default_rng(0).choice(len(raw), _sample_size(model, min(len(raw), most_rows)), replace=False)
    sample = raw[picks].astype(np.float64)
    return ResponseCurves(
        outputs=[output for target in model.encoder.targets for output in _outputs_of(target)],
        curves=[_curve(model, sample, index, raw[:, index].astype(np.float64)) for index in indexes],
        rows=len(sample),
    )


def _column_indexes(model: Model, columns: Sequence[str]) -> list[int]:
    choices = Choices.of_columns(model.inputs, "the model")
    indexes = []
    for name in columns:
        span = choices.named(name)
        if span is None:
            raise ConfigError(f"The model has no input named '{name}'. {suggest(name, model.inputs)}")
        indexes.append(span.start)
    return indexes


def _sample_size(model: Model, rows: int) -> int:
    topology = model.topology
    row_work = len(model.members) * (topology.work + WORK_PER_NEURON * topology.size)
    affordable = int(WORK_BUDGET / (2 * GRID_POINTS * row_work))
    return min(rows, MAX_ROWS, max(affordable, MIN_ROWS))


def _outputs_of(target: Target) -> list[ResponseOutput]:
    """Of two classes only the later, since the other mirrors it."""
    if not target.classes:
        return [ResponseOutput(target.name, "number" if target.date_format is None else "date")]
    kind: Literal["probability", "score"] = "probability" if target.gives_probabilities else "score"
    names = target.class_names[1:] if len(target.classes) == 2 else target.class_names
    return [ResponseOutput(target.name, kind, name) for name in names]


def _shown_neurons(model: Model) -> list[int]:
    """The output neuron behind each of `ResponseCurves.outputs`."""
    spans = [(target.span.stop, len(_outputs_of(target))) for target in model.encoder.targets]
    return [neuron for stop, count in spans for neuron in range(stop - count, stop)]


def _curve(model: Model, sample: Array, column: int, values: Array) -> ResponseCurve:
    """`values` are the column's in all the rows."""
    inputs = model.encoder.inputs
    known = _known_values(inputs, column, values)
    grid = _category_grid(inputs, column, known) if column in inputs.categories else _number_grid(inputs, column, known)
    neurons = _shown_neurons(model)
    changed = sample.copy()

    def predict_with(value: Array | float) -> Array:
        changed[:, column] = value
        outputs: Array = model.mean_outputs(changed)[:, neurons]
        return outputs

    period = _kept_period(inputs, column, grid.points)
    mean = np.empty((len(grid.points), len(neurons)))
    single_rows = np.empty((min(SINGLE_ROWS, len(sample)), *mean.shape))
    for point, value in enumerate(grid.raw_values.tolist()):
        outputs = predict_with(_in_phase(value, sample[:, column], period) if period else value)
        mean[point] = outputs.mean(axis=0)
        single_rows[:, point] = outputs[:SINGLE_ROWS]
    return ResponseCurve(
        column=inputs.names[column],
        kind=grid.kind,
        grid=grid.points,
        categories=list(grid.categories),
        omitted_categories=grid.omitted_categories,
        mean=mean,
        single_rows=single_rows,
        bin_edges=grid.bin_edges,
        bin_fractions=grid.bin_counts / len(values),
        missing_fraction=1 - len(known) / len(values),
        mean_if_missing=predict_with(np.nan).mean(axis=0) if len(known) < len(values) else None,
    )


def _known_values(inputs: InputEncoder, column: int, values: Array) -> Array:
    """Sorted, and without those that the model reads as gaps."""
    low, high = inputs.gap_fences.get(column, NO_FENCES)
    is_known = np.isfinite(values) & (low <= values) & (values <= high)
    if column in inputs.logs:
        is_known &= values > 0
    return np.sort(values[is_known])


def _category_grid(inputs: InputEncoder, column: int, known: Array) -> _Grid:
    """The commonest categories, in the model's order."""
    categories = inputs.categories[column]
    is_numbered = column in inputs.numbered_columns
    codes = np.arange(1.0, len(categories) + 1) if is_numbered else np.array(categories, np.float64)
    counts = np.searchsorted(known, codes, side="right") - np.searchsorted(known, codes, side="left")
    shown = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
    return _Grid(
        kind="category",
        points=np.arange(len(shown), dtype=np.float64),
        raw_values=codes[shown],
        bin_edges=np.arange(len(shown) + 1) - 0.5,
        bin_counts=counts[shown],
        categories=tuple(category_text(categories[index]) for index in shown),
        omitted_categories=len(categories) - len(shown),
    )


def _number_grid(inputs: InputEncoder, column: int, known: Array) -> _Grid:
    kind: Literal["number", "logarithm", "date"] = "number"
    if column in inputs.dates:
        kind = "date"
    elif column in inputs.logs:
        kind = "logarithm"
    if not len(known):
        return _Grid(kind, known, known, bin_edges=known, bin_counts=known)
    count = SEASONAL_GRID_POINTS if "season" in inputs.cycles.get(column, ()) else GRID_POINTS
    points = _grid_points(known, count, is_log=kind == "logarithm")
    if kind == "number" and are_whole(points) and np.ptp(points) <= 2 * HISTOGRAM_BINS:
        bin_edges = points[0] - 0.5 + np.arange(np.ptp(points) + 2)  # one for each whole number
    else:
        bin_edges = _even_steps(points[0], points[-1], HISTOGRAM_BINS + 1, is_log=kind == "logarithm")
    return _Grid(kind, points, points, bin_edges, bin_counts=np.histogram(known, bin_edges)[0])


def _grid_points(known: Array, count: int, is_log: bool) -> Array:
    """Values that occur in the sorted `known`: all if they are few, or else at `count` quantiles and even steps."""
    distinct = np.unique(known)
    if len(distinct) <= count:
        return distinct
    fractions = np.linspace(TAIL_FRACTION, 1 - TAIL_FRACTION, count)
    quantiles = np.quantile(known, fractions, method="nearest")
    if quantiles[0] == quantiles[-1]:  # one value fills nearly all the rows
        quantiles = np.append(np.quantile(distinct, fractions, method="nearest"), quantiles[0])
    steps = _even_steps(quantiles.min(), quantiles.max(), count, is_log)
    return np.union1d(quantiles, distinct[np.searchsorted(distinct, steps)])


def _even_steps(low: float, high: float, count: int, is_log: bool) -> Array:
    steps = np.geomspace(low, high, count) if is_log else np.linspace(low, high, count)
    return np.sort(np.clip(steps, low, high))  # rounding must not carry a step past an end or a neighbour


def _kept_period(inputs: InputEncoder, column: int, points: Array) -> float:
    """Of a date, the seconds in a week or a day if the grid is too coarse to follow that cycle, or else 0.

    Each row then keeps its weekday and hour. Otherwise the curve would jump with those that each point happens to have.
    """
    span = np.ptp(points) if len(points) else 0
    periods = [CYCLES[name].seconds for name in inputs.cycles.get(column, ()) if name != "season"]
    return max((period for period in periods if span > period * GRID_POINTS / 2), default=0)


def _in_phase(date: float, row_dates: Array, period: float) -> Array:
    """For each row, the time nearest to `date` that is whole periods from the row's. For a gap it is `date`."""
    moved = row_dates + np.round((date - row_dates) / period) * period
    return np.where(np.isnan(moved), date, moved)
