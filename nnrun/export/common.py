"""What both exports agree on: names, the numbers that stand for classes, and runs of neurons."""

import re
import unicodedata

import numpy as np

from nnrun.arrays import Array
from nnrun.data.targets import Target


def plain_word(text: str) -> str:
    """The ASCII letters and digits of `text`, with an underscore for each gap. It may be empty."""
    letters = (each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return "_".join(re.findall("[A-Za-z0-9]+", "".join(letters)))


def identifier(name: str) -> str:
    """`name` if it can start a C identifier, else the nearest that can."""
    if name.isascii() and name.isidentifier():
        return name
    word = plain_word(name)
    return word if word[:1].isalpha() else f"model_{word}".rstrip("_")


def class_values(target: Target) -> list[float]:
    """What an export predicts for each class: a number's value, or a text's 1-based number."""
    labels = target.labels() if target.classes else np.empty(0)
    values = np.arange(1, len(labels) + 1) if labels.dtype == object else labels
    return [float(value) for value in values]


def is_run(indexes: Array) -> bool:
    """Whether each index is one more than the last, so that they need no list."""
    return bool((np.diff(indexes) == 1).all())
