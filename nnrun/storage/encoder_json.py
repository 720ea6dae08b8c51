"""An encoder as JSON."""

from typing import Any

import numpy as np

from nnrun.data.cells import Categories
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.targets import Target
from nnrun.storage.fields import Fields, check, packed

_ARRAYS = ("fill", "offset", "scale", "low", "high")


def encoder_to_json(encoder: Encoder) -> dict[str, Any]:
    inputs = encoder.inputs
    return {
        "inputs": {
            "names": inputs.names,
            **{key: packed(getattr(inputs, key)) for key in _ARRAYS},
            "categories": {inputs.names[at]: categories for at, categories in inputs.categories.items()},
            "dates": {inputs.names[at]: spelling for at, spelling in inputs.dates.items()},
        },
        "targets": [
            {key: value for key, value in vars(target).items() if key != "first"} for target in encoder.targets
        ],
        "file_columns": encoder.file_columns,
        "link_columns": encoder.link_columns,
        "decimal_comma": encoder.decimal_comma,
    }


def _categories(fields: Fields, key: str) -> Categories:
    stored = fields.get(key, list)
    values = fields.texts(key) if stored and isinstance(stored[0], str) else fields.array(key, np.float64).tolist()
    check(len(set(values)) == len(values), f"'{key}' repeats a category")
    return values


def _inputs(fields: Fields) -> InputEncoder:
    names = fields.texts("names")
    index = {name: at for at, name in enumerate(names)}
    categories, dates = fields.child("categories"), fields.child("dates")
    check(names and len(index) == len(names), "the input 'names' are missing or repeated")
    check(index.keys() >= {*categories.stored, *dates.stored}, "'categories' or 'dates' names no input")
    check(all(categories.stored.values()), "a column has no categories")
    fill, offset, scale, low, high = (fields.array(key, np.float64, len(names)) for key in _ARRAYS)
    return InputEncoder(
        names, fill, offset, scale, low, high,
        {index[name]: _categories(categories, name) for name in categories.stored},
        {index[name]: dates.get(name, str) for name in dates.stored},
    )  # fmt: skip


def _target(fields: Fields, first: int) -> Target:
    classes, columns, width = _categories(fields, "classes"), fields.texts("columns"), fields.get("width", int)
    widths = {0: [1], 1: [], 2: [1, 2]}.get(len(classes), [len(classes)])  # two classes may share a neuron
    check(width in widths, "a target's 'width' is wrong")
    check(len(columns) in (1, width), "a target's 'columns' are wrong")
    offset, scale, baseline = (fields.get(key, float) for key in ("offset", "scale", "baseline"))
    check(
        scale > 0 and (not classes or baseline in range(len(classes))),
        "a target's 'scale' or 'baseline' is wrong",
    )
    likely = fields.get("gives_probabilities", bool) and bool(classes)
    date_format = None if classes or fields.stored.get("date_format") is None else fields.get("date_format", str)
    return Target(fields.get("name", str), columns, first, width, classes, offset, scale, baseline, likely, date_format)


def encoder_from_json(fields: Fields) -> Encoder:
    targets: list[Target] = []
    for target in fields.children("targets"):
        targets.append(_target(target, targets[-1].span.stop if targets else 0))
    inputs, link_columns = _inputs(fields.child("inputs")), fields.texts("link_columns")
    check(set(inputs.names) <= set(link_columns), "'link_columns' lacks an input")
    return Encoder(
        inputs, targets, fields.texts("file_columns"), link_columns, fields.stored.get("decimal_comma") is True
    )
