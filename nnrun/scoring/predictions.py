"""Predictions as named columns, for `nnrun predict` and predictions.csv."""

from collections.abc import Iterator, Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.data import cells
from nnrun.data.cells import UNSEEN, category_text
from nnrun.data.table import Table
from nnrun.data.targets import Target
from nnrun.forecasting import PreparedRows
from nnrun.model import Bounds, Model
from nnrun.neuron_values import NeuronReader

Columns = dict[str, Array]


@np.errstate(all="ignore")  # far outside the training range, outputs overflow
def prediction_columns(
    model: Model, member_outputs: Array, truth: Array | None, bounds: Bounds | None = None
) -> Columns:
    """`NAME_pred` for each target, with `NAME_prob_CLASS` and `NAME_std` where the model gives them.

    `member_outputs` is rows x networks x output neurons. `truth` (rows x targets) adds the true values, `loss` and
    `correct`. `bounds` adds `NAME_low` and `NAME_high`.
    """
    outputs = member_outputs.mean(axis=1)
    is_empty = np.isnan(outputs[:, 0])  # too short a past
    columns: Columns = {}
    for target in model.encoder.targets:
        decided = target.decide(outputs)
        columns[f"{target.name}_pred"] = _as_file_values(target, np.where(is_empty, np.nan, decided))
        if bounds and target.name in bounds:
            low, high = bounds[target.name]
            columns[f"{target.name}_low"] = _as_file_values(target, low)
            columns[f"{target.name}_high"] = _as_file_values(target, high)
        if target.gives_probabilities:
            for label, probabilities in zip(target.class_names, target.scores(outputs).T, strict=True):
                columns[f"{target.name}_prob_{label}"] = probabilities
        if len(model.members) > 1:  # of the number, or of the chosen class's score
            deviations = member_outputs[:, :, target.span].std(axis=1, ddof=1)
            neurons = decided if target.width > 1 else 0
            columns[f"{target.name}_std"] = deviations[np.arange(len(deviations)), neurons]
    return columns if truth is None else join_columns(columns, _truth_columns(model, outputs, truth))


def predict_table(
    model: Model,
    given: Table,
    prepared: PreparedRows,
    keep: Sequence[int],
    coverage: float | None = None,
    neurons: NeuronReader | None = None,
) -> Iterator[Columns]:
    """The `keep` columns of the `given` table, then the predictions and any `neurons`, in pieces of bounded size.

    `prepared` comes from `Model.prepare`. Where that adds the lags, the columns of the time and the series are kept
    too. A `coverage`, which must have passed `Model.check_interval`, adds intervals.
    """
    encoder = model.encoder
    table = prepared.table
    if encoder.lags and prepared.has_past is not None:
        keep = list(dict.fromkeys([*cells.require(given, encoder.lags.key_columns), *keep]))
    kept = {table.names[column]: _kept_cells(given, table, column) for column in keep}
    truth = encoder.truth(table) if encoder.has_targets(table) else None
    typed_truth = {} if truth is None else _typed_truth(model, table, truth, keep)
    # The interval of a forecast reads that of an earlier row.
    is_whole = coverage is not None and prepared.horizons is not None
    for piece in [slice(None)] if is_whole else model.pieces(table.rows, len(neurons.columns) if neurons else 0):
        member_outputs = model.run_prepared(prepared, piece)
        bounds = None
        if coverage is not None:
            with np.errstate(all="ignore"):  # a prediction may overflow
                bounds = model.bounds(prepared.raw[piece], member_outputs.mean(axis=1), coverage, prepared.horizons)
        columns = prediction_columns(model, member_outputs, None if truth is None else truth[piece], bounds)
        for name, values in typed_truth.items():
            if values is None:
                del columns[name]
            else:
                columns[name] = values[piece]
        if neurons:
            columns = join_columns(columns, dict(zip(neurons.columns, neurons.values(prepared, piece).T, strict=True)))
        yield join_columns({name: values[piece] for name, values in kept.items()}, columns)


def _typed_truth(model: Model, table: Table, truth: Array, keep: Sequence[int]) -> dict[str, Array | None]:
    """The columns of true values that need the table: with the names of unseen classes, or None if one is kept."""
    columns: dict[str, Array | None] = {}
    for target, values in zip(model.encoder.targets, truth.T, strict=True):
        if len(target.columns) > 1:
            continue
        (column,) = cells.require(table, target.columns)
        if column in keep:
            columns[target.name] = None
        elif target.classes and (unseen := values == UNSEEN).any():
            labels = _as_file_values(target, values)
            labels[unseen] = list(map(category_text, cells.as_typed(table, column)[unseen]))
            columns[target.name] = labels
    return columns


def _kept_cells(given: Table, extended: Table, column: int) -> Array:
    """Those of the given rows as they were typed, then those of any rows past the end."""
    typed = cells.as_typed(given, column)
    if extended.rows == given.rows:
        return typed
    added = cells.as_typed(extended.take(slice(given.rows, None)), column)
    return np.append(typed.astype(object), added.astype(object))


def _as_file_values(target: Target, values: Array) -> Array:
    """Numbers and class indexes as a file holds them."""
    if target.classes:
        return cells.texts_at(target.class_names, values)
    return values if target.date_format is None else cells.date_texts(cells.as_dates(values, "s"))


def _truth_columns(model: Model, outputs: Array, truth: Array) -> Columns:
    """The true values, each row's `loss` and, where it is defined, `correct`. Unlabelled rows get blanks."""
    encoder = model.encoder
    unlabelled = np.isnan(truth).any(axis=1) | np.isnan(outputs[:, 0])
    columns = {
        target.name: _as_file_values(target, values) for target, values in zip(encoder.targets, truth.T, strict=True)
    }
    scores = {"loss": np.where(unlabelled, np.nan, model.row_losses(outputs, truth))}
    correct = encoder.correct(outputs, truth, model.tolerance)
    if correct is not None and unlabelled.any():
        scores["correct"] = cells.texts_at(["0", "1"], np.where(unlabelled, np.nan, correct))
    elif correct is not None:
        scores["correct"] = correct.astype(np.int64)
    return join_columns(columns, scores)


def join_columns(columns: Columns, more: Columns) -> Columns:
    """Both sets of columns. A name that is taken, as by a target called `loss`, gets `_2`."""
    joined = dict(columns)
    for name, values in more.items():
        while name in joined:
            name += "_2"
        joined[name] = values
    return joined
