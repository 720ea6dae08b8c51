"""Predictions as named columns, for `nnrun predict` and predictions.csv."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nnrun.data.cells import UNSEEN, Array, as_typed, category_text, require
from nnrun.data.table import Table
from nnrun.data.targets import Target
from nnrun.model import Model


def class_names(target: Target, indexes: Array) -> Array:
    """None where the index is NaN, or of a class that the model does not know."""
    names = np.array([*map(category_text, target.classes), None], object)
    named: Array = names[np.nan_to_num(indexes, nan=UNSEEN).astype(np.int64)]
    return named


def prediction_columns(model: Model, member_outputs: Array, truth: Array | None) -> dict[str, Array]:
    outputs, several = member_outputs.mean(axis=1), len(model.members) > 1
    columns = {}
    for target in model.encoder.targets:
        decided = target.decide(outputs)
        columns[f"{target.name}_pred"] = class_names(target, decided) if target.classes else decided
        if target.gives_probabilities:
            for label, chances in zip(target.classes, target.scores(outputs).T, strict=True):
                columns[f"{target.name}_prob_{category_text(label)}"] = chances
        if several:  # of the number, or of the chosen class's score
            spread = member_outputs[:, :, target.span].std(axis=1, ddof=1)
            columns[f"{target.name}_std"] = spread[np.arange(len(spread)), decided if target.width > 1 else 0]
    return columns if truth is None else with_more(columns, _judgement(model, outputs, truth))


def predict_table(
    model: Model, table: Table, keep: Sequence[str], surprises: Counter[tuple[str, str]]
) -> dict[str, Array]:
    """The `keep` columns and the predictions. What is odd about the rows is counted in `surprises`."""
    encoder = model.encoder
    raw, truth = encoder.raw(table), encoder.truth(table) if encoder.has_targets(table) else None
    surprises += encoder.inputs.surprises(raw)
    columns = prediction_columns(model, model.member_outputs(raw), truth)
    for target in encoder.targets:
        if truth is not None and target.classes and len(target.columns) == 1:  # as typed, in case it is unseen
            known, typed = columns[target.name], as_typed(table, require(table, target.columns)[0])
            unseen = truth[:, encoder.targets.index(target)] == UNSEEN
            known[unseen] = [category_text(label) for label in typed[unseen]]
    kept = {table.names[column]: as_typed(table, column) for column in require(table, keep)}
    repeated = set(encoder.target_columns) & kept.keys()
    return with_more(kept, {name: values for name, values in columns.items() if name not in repeated})


def _judgement(model: Model, outputs: Array, truth: Array) -> dict[str, Array]:
    columns = {
        target.name: class_names(target, values) if target.classes else values
        for target, values in zip(model.encoder.targets, truth.T, strict=True)
    }
    unlabelled = np.isnan(truth).any(axis=1)
    scores = {"loss": np.where(unlabelled, np.nan, model.row_losses(outputs, truth))}
    if (correct := model.encoder.correct(outputs, truth, model.tolerance)) is not None:
        scores["correct"] = (
            np.where(unlabelled, None, correct.astype(np.int64)) if unlabelled.any() else correct.astype(np.int64)
        )  # type: ignore[call-overload]
    return with_more(columns, scores)


def with_more(columns: dict[str, Array], more: dict[str, Array]) -> dict[str, Array]:
    """Both sets of columns. A name that is taken, as by a target called `loss`, gets `_2`."""
    joined = dict(columns)
    for name, values in more.items():
        while name in joined:
            name += "_2"
        joined[name] = values
    return joined
