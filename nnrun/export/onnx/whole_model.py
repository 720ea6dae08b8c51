"""Writes a model as an ONNX file: encodes the inputs, averages the networks, and picks each class."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.series.lags import LaggedColumn
from nnrun.data.targets import Target
from nnrun.errors import OutputError, listing
from nnrun.export.conventions import class_values, identifier
from nnrun.export.onnx.block_nodes import add_network
from nnrun.export.tracing import Symbol
from nnrun.formulas.codings import CODING_CODES, CODINGS, Coding
from nnrun.model import Model

if TYPE_CHECKING:
    from nnrun.export.onnx.graph_builder import OnnxBuilder

DESCRIPTION = (
    "`inputs` is rows x columns, in the training file's units, with NaN where a value is missing. "
    "`predictions` is rows x targets. In both, a numeric category is its value and a text category is its "
    "1-based number. The metadata lists the names and categories, as JSON."
)


def to_onnx(model: Model, name: str) -> bytes:
    """The file's bytes. Its input is `inputs`; its outputs are `predictions` and, if there are classes, `scores`.

    All three are matrices of doubles, with a row per row of data.
    """
    builder = _new_builder()
    targets = model.encoder.targets
    inputs = builder.add_input("inputs", len(model.inputs))
    builder.number_type = np.float64
    raw = _raw_rows(builder, model.encoder.inputs, inputs)
    coded = _encode(builder, model.encoder.inputs.coding, raw)
    builder.number_type = np.float32
    scores = _average_networks(builder, model, builder.cast(coded, np.float32))
    scores = _without_refused(builder, model.encoder.inputs, inputs, scores)
    if any(model.encoder.output_is_class):
        predictions = builder.concat([_predict_target(builder, target, scores) for target in targets])
        builder.add_output("predictions", len(targets), predictions)
        builder.add_output("scores", len(model.topology.outputs), scores)
    else:
        builder.add_output("predictions", len(targets), scores)
    return builder.serialize(identifier(name), DESCRIPTION, _metadata(model))


def notes_on_onnx(model: Model) -> list[str]:
    """What its user is told once the file is written."""
    if not (lagged := _lagged_inputs(model.encoder)):
        return []
    return [
        f"An ONNX file keeps no past, and predicts one step. Give it {listing(map(repr, lagged))} as inputs, in the "
        "order of its metadata. The C export keeps the past for you."
    ]


def _lagged_inputs(encoder: Encoder) -> dict[str, LaggedColumn]:
    lagged = encoder.lags.columns if encoder.lags else {}
    return {name: lagged[name] for name in encoder.inputs.names if name in lagged}


def _new_builder() -> "OnnxBuilder":
    try:
        from nnrun.export.onnx.graph_builder import OnnxBuilder
    except ImportError as error:
        raise OutputError(
            f'ONNX export needs the `onnx` extra ({error}). In nnrun\'s folder, run: pip install ".[onnx]"'
        ) from error
    return OnnxBuilder()


def _raw_rows(builder: "OnnxBuilder", encoder: InputEncoder, inputs: Symbol) -> Symbol:
    """Rows x columns: `inputs`, with each looked-up category of numbers turned from its value to its number."""
    lookups = encoder.numeric_lookups
    if not lookups:
        return inputs
    numbers = [
        _category_numbers(builder, builder.gather(inputs, [column]), categories)
        for column, categories in lookups.items()
    ]
    columns = np.arange(len(encoder.names))
    columns[list(lookups)] = len(columns) + np.arange(len(lookups))
    return builder.gather(builder.concat([inputs, *numbers]), columns)


def _category_numbers(builder: "OnnxBuilder", values: Symbol, categories: Array) -> Symbol:
    """Rows x 1: each value's place in the ascending `categories`, from 1, or 0 if it is not there. NaN is kept.

    It is an unrolled binary search, since to compare with every category would take rows x categories of memory.
    """
    table = builder.constant(categories, np.float64)
    first = builder.constant(0, np.int64)
    count = len(categories)
    while count > 1:
        half = count // 2
        middle = first + builder.constant(half, np.int64)
        first = builder.where(values < builder.node("Gather", table, middle), first, middle)
        count -= half
    is_seen = builder.node("Equal", builder.node("Gather", table, first), values)
    numbers = builder.where(is_seen, builder.cast(first, np.float64) + 1.0, 0.0)
    numbers_or_nan: Symbol = builder.where(builder.node("IsNaN", values), values, numbers)
    return numbers_or_nan


def _encode(builder: "OnnxBuilder", coding: Coding, raw: Symbol) -> Symbol:
    """Rows x coded inputs, from rows x columns. In double precision, so that a large offset costs no digits."""

    def constant(values: Array) -> Symbol:
        return builder.constant(values, np.float64)

    if not np.array_equal(coding.column, np.arange(coding.columns)):
        raw = builder.gather(raw, coding.column)
    values = raw
    for code, function in enumerate(CODINGS.values()):
        if code != CODING_CODES["identity"] and (coding.kind == code).any():
            of_kind = function(builder, raw, constant(coding.a), constant(coding.b))
            values = builder.where(builder.constant(coding.kind == code, bool), of_kind, values)
    is_outside = builder.node("Or", raw < constant(coding.low), raw > constant(coding.high))
    is_missing = builder.node("Or", builder.node("IsNaN", raw), is_outside)
    filled: Symbol = builder.where(is_missing, constant(coding.fill), values)
    return (filled - constant(coding.offset)) * constant(coding.scale)


def _average_networks(builder: "OnnxBuilder", model: Model, coded: Symbol) -> Symbol:
    """Rows x output neurons, in the targets' units, as `Model.outputs` gives them."""
    first, *others = (
        _decode(builder, model.encoder, add_network(builder, model.topology, member, coded)) for member in model.members
    )
    return sum(others, start=first) / builder.constant(len(model.members), np.float64)


def _decode(builder: "OnnxBuilder", encoder: Encoder, values: Symbol) -> Symbol:
    """As `Encoder.from_neurons`."""
    outputs = builder.cast(values, np.float64) * builder.constant(encoder.output_scale, np.float64)
    outputs += builder.constant(encoder.output_offset, np.float64)
    targets = [target for target in encoder.targets for _ in range(target.width)]
    if any(is_log := [target.is_log for target in targets]):
        outputs = builder.where(builder.constant(is_log, bool), builder.exp(outputs), outputs)
    if any(target.floor is not None for target in targets):
        floors = builder.constant([-np.inf if target.floor is None else target.floor for target in targets], np.float64)
        outputs = builder.where(outputs < floors, floors, outputs)
    return outputs


def _without_refused(builder: "OnnxBuilder", encoder: InputEncoder, inputs: Symbol, scores: Symbol) -> Symbol:
    """NaN in each row that `predict` would refuse: for an infinite input, or for one that has no logarithm."""
    has_log = [column in encoder.logs and is_used for column, is_used in enumerate(encoder.is_used)]
    floors = builder.constant(np.where(has_log, 0, -np.inf), np.float64)
    is_too_low = builder.node("LessOrEqual", inputs, floors)
    is_refused = builder.node("Or", is_too_low, builder.node("IsInf", inputs))
    refusals = builder.reshape(builder.reduce("max", builder.cast(is_refused, np.float32), axis=1), 1)
    kept: Symbol = builder.where(refusals > 0.0, builder.constant(np.nan, np.float64), scores)
    return kept


def _predict_target(builder: "OnnxBuilder", target: Target, scores: Symbol) -> Symbol:
    """Rows x 1, from rows x output neurons: the target's number, or the value of its best class."""
    neurons = np.arange(target.deciding_span.start, target.deciding_span.stop)
    target_scores = builder.gather(scores, neurons)
    if not target.classes:
        return target_scores
    if len(neurons) == 1:
        is_second = target_scores > builder.constant(target.cutoff, np.float64)
        best_class = builder.cast(is_second, np.int64)
    else:
        if target.is_balanced:
            target_scores /= builder.constant(target.divisors, np.float64)
        best_class = builder.node("ArgMax", target_scores, axis=1)
    value = builder.node("Gather", builder.constant(class_values(target), np.float64), best_class)
    last_score = builder.gather(scores, neurons[-1:])
    value_or_nan: Symbol = builder.where(builder.node("IsNaN", last_score), last_score, value)
    return value_or_nan


def _metadata(model: Model) -> dict[str, str]:
    """The names of the columns and categories, each entry as JSON."""
    encoder = model.encoder
    inputs = encoder.inputs
    entries: dict[str, Any] = {
        "name": model.name,
        "inputs": model.inputs,
        "categories": {inputs.names[column]: categories for column, categories in inputs.categories.items()},
        "dates": [inputs.names[column] for column in inputs.dates],
        "targets": model.targets,
        "classes": {target.name: target.classes for target in encoder.targets if target.classes},
        "scores": encoder.output_names(),
    }
    if lagged := _lagged_inputs(encoder):
        entries["lags"] = {name: {"column": source, "lag": lag} for name, (source, lag) in lagged.items()}
    return {key: json.dumps(value) for key, value in entries.items()}
