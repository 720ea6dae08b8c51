"""Which inputs hold earlier targets, and so take the model's own answers where those targets are unknown."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import category_text
from nnrun.data.encoder import Encoder
from nnrun.data.series.timeline import NO_ROW, Timeline
from nnrun.data.targets import Target

# An answer that is fed back stays within this many widths of the training range. A trend has room to go on,
# and an unstable model cannot reach infinity.
FEEDBACK_WIDTHS = 10
LARGEST_LOGARITHM = 690  # of a double, with room to spare

RawPredictor = Callable[[Array], Array]  # from the encoder's raw rows to rows x output neurons


class FedInput(NamedTuple):
    column: int  # of the raw rows
    target: int  # its index
    lag: int
    class_cells: Array | None  # by class, the raw cell that stands for it; None for a number

    def cells(self, answers: Array) -> Array:
        """The raw cells for these numbers or class indexes. NaN stays."""
        if self.class_cells is None:
            return answers
        return np.where(np.isnan(answers), np.nan, self.class_cells[np.nan_to_num(answers).astype(np.int64)])


def fed_inputs(encoder: Encoder) -> list[FedInput]:
    lagged = encoder.used_lags.columns if encoder.used_lags else {}
    return [
        FedInput(column, index, lagged[name].lag, _class_cells(encoder, column, target, lagged[name].source))
        for column, name in enumerate(encoder.inputs.names)
        for index, target in enumerate(encoder.targets)
        if name in lagged and lagged[name].source in target.columns
    ]


def _class_cells(encoder: Encoder, column: int, target: Target, source: str) -> Array | None:
    if not target.classes:
        return None
    if len(target.columns) > 1:  # one-hot columns
        return np.array([name == source for name in target.columns], np.float64)
    if column in encoder.inputs.numbered_columns:
        labels = map(category_text, encoder.inputs.categories[column])
        numbers = {label: number for number, label in enumerate(labels, 1)}
        return np.array([numbers.get(label, 0) for label in target.class_names], np.float64)
    are_boolean_words = isinstance(target.classes[0], str)
    return np.array(range(len(target.classes)) if are_boolean_words else target.classes, np.float64)


def feedback_limits(encoder: Encoder) -> tuple[Array, Array]:
    """By target, the least and the greatest answer that is fed back."""
    lows, highs = np.array([_limits(target) for target in encoder.targets]).T.copy()
    return lows, highs


def _limits(target: Target) -> Array:
    if target.low is None or target.high is None:
        return np.array([-np.inf, np.inf])
    ends = np.log([target.low, target.high]) if target.is_log else np.array([target.low, target.high])
    widened: Array = ends + np.array([-1, 1]) * FEEDBACK_WIDTHS * np.ptp(ends)
    return np.exp(widened.clip(-LARGEST_LOGARITHM, LARGEST_LOGARITHM)) if target.is_log else widened


def known_targets(encoder: Encoder, timeline: Timeline) -> Array:
    """Rows x targets, with NaN where a target is empty or wild. A target whose column is absent is all NaN."""
    known = np.full((timeline.table.rows, len(encoder.targets)), np.nan)
    for index in {fed.target for fed in fed_inputs(encoder)}:
        target = encoder.targets[index]
        truth = target.truth(timeline.table)
        known[:, index] = np.where(target.fences.exclude(truth), np.nan, truth)
    return known


class RunStep(NamedTuple):
    """One step of the runs that are still going."""

    horizon: int  # 1 for the first row of a run
    runs: Array  # indexes into the runs' first rows
    rows: Array
    answers: Array  # runs x targets


def run_side_by_side(
    encoder: Encoder, predict: RawPredictor, timeline: Timeline, first_rows: Array, horizon: int, most_rows: int
) -> Iterator[RunStep]:
    """Forecasts `horizon` steps from each of `first_rows`, reading no target from that row's time on.

    The targets must be known a step before each. A run ends at a hole in time. To bound the work, only the first
    `most_rows / h` runs reach step h.
    """
    fed = fed_inputs(encoder)
    longest_lag = max(fed_input.lag for fed_input in fed)
    lows, highs = feedback_limits(encoder)
    all_raw = encoder.raw(timeline.table)
    answers: dict[int, Array] = {}  # by horizon: all runs x targets
    runs = np.arange(len(first_rows))
    for step in range(1, horizon + 1):
        rows = timeline.positions.shifted(first_rows[runs], step - 1)
        goes_on = np.flatnonzero((rows != NO_ROW) & timeline.has_past[rows])[: max(most_rows // step, 1)]
        runs = runs[goes_on]
        rows = rows[goes_on]
        if not len(runs):
            return
        raw = all_raw[rows]
        for fed_input in fed:
            if fed_input.lag < step:
                raw[:, fed_input.column] = fed_input.cells(answers[step - fed_input.lag][runs, fed_input.target])
        decided = encoder.decide(predict(raw))
        answers[step] = np.empty((runs[-1] + 1, len(encoder.targets)))
        answers[step][runs] = decided.clip(lows, highs)
        answers.pop(step - longest_lag, None)
        yield RunStep(step, runs, rows, decided)
