"""The encoder of a pruned network: the teacher's, without bins, look-ups and whatever is not read."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.targets import Target
from nnrun.errors import ModelError
from nnrun.explaining.explanation import Explanation
from nnrun.model import Model
from nnrun.training.setup import Split

MOST_CATEGORIES = 512  # of one column; the rarer ones count as unseen
MOST_INPUTS = 1024  # that a student starts with; of a wider table, it gets the columns that the teacher uses most


def first_encoder(teacher: Model, train: Split) -> Encoder:
    """That of a student before it is pruned. It keeps the teacher's `link_columns`, so the same rows suit both."""
    targets = [
        _standardised_target(teacher, target, truth)
        for target, truth in zip(teacher.encoder.targets, train.truth.T, strict=True)
    ]
    return replace(teacher.encoder, inputs=_first_inputs(teacher, train.raw), targets=targets)


def _first_inputs(teacher: Model, raw: Array) -> InputEncoder:
    inputs = teacher.encoder.inputs
    categories = dict(inputs.categories)
    for column, known in inputs.categories.items():
        if len(known) > MOST_CATEGORIES and column in inputs.numbered_columns:
            counts = np.bincount(np.nan_to_num(raw[:, column]).astype(np.int64), minlength=len(known) + 1)[1:]
            categories[column] = _picked(known, np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]))
    # A look-up has 8 weights for each category, where a one-hot code needs 1. Relu neurons do the work of bins.
    plain = replace(
        inputs, categories=categories, bins={}, lookups=frozenset(), flagged=inputs.flagged - inputs.lookups
    )
    plain = _standardised(plain, raw)

    columns = np.flatnonzero(inputs.is_used)
    if not len(columns):
        raise ModelError("No input of this model varied in training, so there is nothing to prune.")
    if plain.widths[columns].sum() > MOST_INPUTS:
        places = {name: column for column, name in enumerate(inputs.names)}
        ranked = np.array([places[row["name"]] for row in Explanation(teacher, raw, has_skill=None).inputs])
        ranked = ranked[inputs.is_used[ranked]]
        columns = np.sort(ranked[np.cumsum(plain.widths[ranked]) <= MOST_INPUTS])
    return _with_columns(plain, columns.tolist())


def keep_inputs(inputs: InputEncoder, is_kept: Array) -> InputEncoder:
    """`is_kept` has a flag for each coded input. Only a category's may differ within a column."""
    by_column = np.split(is_kept, np.cumsum(inputs.widths)[:-1])
    categories = {
        column: _picked(known, np.flatnonzero(by_column[column])) for column, known in inputs.categories.items()
    }
    columns = [column for column, flags in enumerate(by_column) if flags.any()]
    return _with_columns(replace(inputs, categories=categories), columns)


def convert_raw(raw: Array, source: InputEncoder, wanted: InputEncoder) -> Array:
    """The raw rows of `wanted`, which looks nothing up, from those of `source`, which has all its columns."""
    places = {name: column for column, name in enumerate(source.names)}
    converted = raw[:, [places[name] for name in wanted.names]].astype(np.float64)
    for column, categories in wanted.categories.items():
        source_column = places[wanted.names[column]]
        if source_column not in source.numbered_columns:
            continue
        known = source.categories[source_column]
        if column in wanted.text_columns:
            numbers = {category: number for number, category in enumerate(categories, 1)}
            by_number = np.array([0, *(numbers.get(category, 0) for category in known)], np.float64)
        else:
            by_number = np.array([np.nan, *known])
        values = converted[:, column]
        is_present = ~np.isnan(values)
        values[is_present] = by_number[values[is_present].astype(np.int64)]
    return converted


def _standardised(inputs: InputEncoder, raw: Array) -> InputEncoder:
    """With mean 0 and deviation 1 in the columns that `scale: none` left as they were, as the student's rate needs."""
    offset = inputs.offset.copy()
    scale = inputs.scale.copy()
    for column in np.flatnonzero((offset == 0) & (scale == 1)).tolist():
        if column not in inputs.categories:
            values = np.log(raw[:, column]) if column in inputs.logs else raw[:, column].astype(np.float64)
            values = np.where(np.isnan(values), inputs.fill[column], values)
            offset[column] = values.mean()
            scale[column] = 1 / (values.std() or 1)
    return replace(inputs, offset=offset, scale=scale)


def _standardised_target(teacher: Model, target: Target, truth: Array) -> Target:
    """Likewise for a number that was left unscaled, unless its transfer function or its loss counts on its unit."""
    is_unscaled = not target.classes and (target.offset, target.scale) == (0, 1)
    is_linear = teacher.topology.output_transfers[target.first] == "linear"
    if not (is_unscaled and is_linear and teacher.losses[target.first] in ("squared", "absolute")):
        return target
    values = np.log(truth) if target.is_log else truth
    return replace(target, offset=float(values.mean()), scale=float(values.std() or 1))


def _picked(values: list[Any], indexes: Array) -> list[Any]:
    return [values[index] for index in indexes.tolist()]


def _with_columns(inputs: InputEncoder, columns: list[int]) -> InputEncoder:
    """Only these columns, which are in rising order."""
    new_index = {column: index for index, column in enumerate(columns)}

    def narrowed(by_column: Any) -> Any:
        match by_column:
            case np.ndarray():
                return by_column[columns]
            case list():
                return [by_column[column] for column in columns]
            case dict():
                return {new_index[column]: value for column, value in by_column.items() if column in new_index}
            case frozenset():
                return frozenset(new_index[column] for column in by_column if column in new_index)
            case _:
                raise TypeError(f"an encoder's field of type {type(by_column)} is not by column")

    return InputEncoder(**{field.name: narrowed(getattr(inputs, field.name)) for field in fields(inputs)})
