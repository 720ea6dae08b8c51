"""Rules that the C and ONNX exports both follow: for names, classes and lags, and for when indexes need a table."""

import re
import unicodedata

import numpy as np

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.data.targets import Target


def ascii_name(text: str) -> str:
    """The ASCII letters and digits of `text`, without accents, with an underscore for each gap. It may be empty."""
    decomposed = unicodedata.normalize("NFKD", text)
    unaccented = "".join(character for character in decomposed if not unicodedata.combining(character))
    return "_".join(re.findall("[A-Za-z0-9]+", unaccented))


def identifier(name: str) -> str:
    """`name` if it can start a C identifier, else the nearest that can: `3d` becomes `model_3d`."""
    if name.isascii() and name.isidentifier():
        return name
    cleaned = ascii_name(name)
    if cleaned[:1].isalpha():
        return cleaned
    return f"model_{cleaned}".rstrip("_")


def class_values(target: Target) -> list[float]:
    """The number that an export predicts for each class: a numeric class's value, or a text's position from 1."""
    if not target.classes:
        return []
    labels = target.labels()
    is_text = labels.dtype == object
    values = np.arange(1, len(labels) + 1) if is_text else labels
    return [float(value) for value in values]


def columns_by_source(encoder: Encoder) -> dict[str, list[int]]:
    """By the name of a file's column, the model's input columns that hold its present value or its lags."""
    columns: dict[str, list[int]] = {}
    for column, name in enumerate(encoder.inputs.names):
        columns.setdefault(encoder.lags.source_of(name) if encoder.lags else name, []).append(column)
    return columns


def target_of(encoder: Encoder, source: str) -> int | None:
    """The index of the target, if any, whose earlier values this column brings as inputs."""
    if encoder.lags is None or source not in encoder.lags.by_column:
        return None
    return next((index for index, target in enumerate(encoder.targets) if source in target.columns), None)


def is_consecutive(indexes: Array) -> bool:
    """Whether each index is one more than the last, so that they can be read as a slice, with no table."""
    return bool((np.diff(indexes) == 1).all())
