"""Forecasts the rows whose targets are empty, in order of time, and feeds each answer to the rows after it."""

from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.encoder import Encoder
from nnrun.data.series.feedback import fed_inputs, feedback_limits, known_targets
from nnrun.data.series.timeline import NO_ROW, Positions, Timeline, make_timeline
from nnrun.data.surprises import Surprises, find_surprises
from nnrun.data.table import Table
from nnrun.engine.runtime.predictor import FeedbackPlan, Predictor
from nnrun.errors import DataError, counted
from nnrun.intervals import Horizons


class PreparedRows(NamedTuple):
    """A table's rows as the networks read them."""

    table: Table  # with any lagged columns
    raw: Array  # rows x input columns
    has_past: Array | None = None  # by row, where there are lags. A row without gets no prediction.
    horizons: Horizons | None = None
    longest_lag: int = 0

    def surprises(self, encoder: Encoder) -> Surprises:
        """Among the rows that get a prediction."""
        if self.has_past is None:
            return find_surprises(encoder.inputs, self.raw, self.table)
        return find_surprises(encoder.inputs, self.raw[self.has_past], self.table.take(self.has_past))

    def notes(self) -> list[str]:
        short = 0 if self.has_past is None else int((~self.has_past).sum())
        if not short:
            return []
        return [
            f"No prediction for {counted(short, 'row')} with too short a past: the lags reach back "
            f"{counted(self.longest_lag, 'step')}. Start each series with so many rows that hold their targets. To "
            "forecast across a hole in time, add its rows with empty targets."
        ]


def has_lagged_columns(encoder: Encoder, table: Table) -> bool:
    """Whether the table needs none added: it brings its own, or the model has no lags."""
    return encoder.used_lags is None or None not in cells.locate(table, list(encoder.used_lags.columns))


def timeline_of(encoder: Encoder, table: Table) -> Timeline:
    assert encoder.used_lags is not None
    if not table.has_header and len(table.names) not in encoder.layouts:
        raise cells.missing_columns(table, [], encoder.layouts[min(encoder.layouts)])
    lags = encoder.used_lags
    for name in encoder.target_columns:
        if name in lags.by_column and None in cells.locate(table, [name]):
            raise DataError(
                f"{table.source}: there is no column '{name}', whose past the model reads. Add it, with values in "
                f"the first {counted(lags.longest, 'row')} or more, and empty where it is to be forecast."
            )
    return make_timeline(table, lags, encoder.target_columns)


def prepare_rows(encoder: Encoder, predictor: Predictor, table: Table) -> PreparedRows:
    """A lag of a target that is empty holds the forecast of that target."""
    if has_lagged_columns(encoder, table):
        return PreparedRows(table, encoder.raw(table))
    timeline = timeline_of(encoder, table)
    positions = timeline.positions
    raw = np.array(encoder.raw(timeline.table), np.float64)
    fed = fed_inputs(encoder)
    answers = known_targets(encoder, timeline)
    is_unknown = np.isnan(answers)
    is_open = np.asarray(is_unknown[:, [fed_input.target for fed_input in fed]].any(axis=1))
    if not is_open.any():
        return PreparedRows(timeline.table, raw, timeline.has_past, longest_lag=timeline.lags.longest)

    rows = positions.order[(is_open & timeline.has_past)[positions.order]]
    earlier = np.column_stack([positions.shifted(slice(None), -fed_input.lag) for fed_input in fed])
    answer_rows = _answer_one_by_one if any(encoder.output_is_class) else _answer_in_kernel
    answer_rows(encoder, predictor, raw[rows], rows, earlier[rows], answers)

    has_past = timeline.has_past.copy()
    for fed_input, sources in zip(fed, earlier.T, strict=True):
        is_fed = is_unknown[sources, fed_input.target] & timeline.has_past
        raw[is_fed, fed_input.column] = fed_input.cells(answers[sources[is_fed], fed_input.target])
        has_past &= ~np.isnan(raw[:, fed_input.column])
    for fed_input in fed:  # so that a message can quote a forecast that has run far
        if fed_input.class_cells is None:
            (column,) = cells.require(timeline.table, [encoder.inputs.names[fed_input.column]])
            timeline.table.cells[:, column] = raw[:, fed_input.column]
    return PreparedRows(timeline.table, raw, has_past, _horizons(positions, is_open), timeline.lags.longest)


def _horizons(positions: Positions, is_open: Array) -> Horizons:
    """A run is an unbroken stretch of rows with an unknown target, and the row after it."""
    previous = positions.shifted(slice(None), -1)
    starts_run = (previous == NO_ROW) | ~is_open[previous]
    first_rows = np.where(starts_run, np.arange(len(previous)), positions.latest_before(starts_run))
    return Horizons(positions.steps - positions.steps[first_rows] + 1, first_rows)


def _answer_in_kernel(
    encoder: Encoder, predictor: Predictor, raw: Array, rows: Array, earlier: Array, answers: Array
) -> None:
    """Fills in `answers` (all rows x targets) at `rows`. `earlier` is `rows` x fed inputs: the row that each reads."""
    fed = fed_inputs(encoder)
    targets = encoder.targets
    least, most = feedback_limits(encoder)
    plan = FeedbackPlan(
        fed_columns=np.array([fed_input.column for fed_input in fed], np.int32),
        fed_from=np.ascontiguousarray(earlier * len(targets) + [fed_input.target for fed_input in fed], np.int32),
        answer_starts=(rows * len(targets)).astype(np.int32),
        answers=answers,
        is_log=np.array([target.is_log for target in targets], np.int32),
        floor=np.array([-np.inf if target.floor is None else target.floor for target in targets]),
        least=least,
        most=most,
    )
    predictor.feed_back(np.ascontiguousarray(raw), plan)


def _answer_one_by_one(
    encoder: Encoder, predictor: Predictor, raw: Array, rows: Array, earlier: Array, answers: Array
) -> None:
    """As `_answer_in_kernel`, which cannot choose a class."""
    fed = fed_inputs(encoder)
    least, most = feedback_limits(encoder)
    is_given = ~np.isnan(answers)
    for row, raw_row, sources in zip(rows, raw, earlier, strict=True):
        for fed_input, source in zip(fed, sources, strict=True):
            if not is_given[source, fed_input.target]:
                raw_row[fed_input.column] = fed_input.cells(answers[source, fed_input.target])
        if not np.isnan(raw_row[[fed_input.column for fed_input in fed]]).any():
            outputs = encoder.finish(predictor(raw_row[None])[0]).mean(axis=1)
            answers[row] = np.where(is_given[row], answers[row], encoder.decide(outputs)[0].clip(least, most))
