"""A model as an ONNX file."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from nnrun.data.cells import Categories
from nnrun.data.targets import Target
from nnrun.errors import OutputError
from nnrun.export.common import class_values, identifier
from nnrun.export.onnx_network import run_network
from nnrun.export.symbols import Symbol
from nnrun.formulas.codings import Coding
from nnrun.model import Model

if TYPE_CHECKING:
    from nnrun.export.onnx_graph import Graph

DESCRIPTION = (
    "`inputs` is rows x columns, in the training file's units, with NaN where a value is missing. "
    "`predictions` is rows x targets. In both, a numeric category is its value and a text category is its "
    "1-based number. The metadata lists the names and categories, as JSON."
)


def to_onnx(model: Model, name: str) -> bytes:
    """Input `inputs`; outputs `predictions` and, if there are classes, `scores`. All are double matrices."""
    graph, encoder = _new_graph(), model.encoder
    coded = _encode(graph, encoder.inputs.coding, graph.add_input("inputs", len(model.inputs)))
    scores = _average(graph, model, graph.cast(coded, np.float32))
    if any(encoder.output_is_class):
        decided = graph.join([_decide(graph, target, scores) for target in encoder.targets])
        graph.add_output("predictions", len(encoder.targets), decided)
        graph.add_output("scores", len(model.topology.outputs), scores)
    else:
        graph.add_output("predictions", len(encoder.targets), scores)
    return graph.serialize(identifier(name), DESCRIPTION, _metadata(model))


def _new_graph() -> "Graph":
    try:
        from nnrun.export.onnx_graph import Graph
    except ImportError as error:
        raise OutputError(
            f'ONNX export needs the `onnx` extra ({error}). In nnrun\'s folder, run: pip install ".[onnx]"'
        ) from error
    return Graph()


def _encode(graph: "Graph", coding: Coding, raw: Symbol) -> Symbol:
    """In double precision, so that a large offset costs the inputs no digits."""
    if not np.array_equal(coding.column, np.arange(coding.columns)):
        raw = graph.pick(raw, coding.column)
    chosen: Symbol = graph.where(graph.node("IsNaN", raw), graph.constant(coding.fill, np.float64), raw)
    if (is_code := ~np.isnan(coding.category)).any():
        codes = graph.cast(graph.node("Equal", raw, graph.constant(coding.category, np.float64)), np.float64)
        chosen = graph.where(graph.constant(is_code, bool), codes, chosen)
    return (chosen - graph.constant(coding.offset, np.float64)) * graph.constant(coding.scale, np.float64)


def _average(graph: "Graph", model: Model, coded: Symbol) -> Symbol:
    """Rows x output neurons, as `Model.outputs` gives them."""
    first, *others = (
        graph.cast(run_network(graph, model.topology, member, coded), np.float64) for member in model.members
    )
    scale = graph.constant(model.encoder.output_scale / len(model.members), np.float64)
    return sum(others, first) * scale + graph.constant(model.encoder.output_offset, np.float64)


def _decide(graph: "Graph", target: Target, scores: Symbol) -> Symbol:
    """Rows x 1: the number, or the class's value."""
    own = graph.pick(scores, np.arange(target.first, target.first + target.width))
    if not target.classes:
        return own
    if target.width == 1:
        index = graph.cast(own > graph.constant(0.5, np.float64), np.int64)
    else:
        index = graph.node("ArgMax", own, axis=1)
    return graph.node("Gather", graph.constant(class_values(target), np.float64), index)


def _metadata(model: Model) -> dict[str, str]:
    encoder, inputs = model.encoder, model.encoder.inputs
    categories: dict[str, Categories] = {inputs.names[at]: own for at, own in inputs.categories.items()}
    facts: dict[str, Any] = {
        "name": model.name,
        "inputs": model.inputs,
        "categories": categories,
        "dates": [inputs.names[at] for at in inputs.dates],
        "targets": model.targets,
        "classes": {target.name: target.classes for target in encoder.targets if target.classes},
        "scores": encoder.output_names(),
    }
    return {key: json.dumps(value) for key, value in facts.items()}
