"""Cuts a confusion matrix down to a size that can be read, for the plot and for the page."""

from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.scoring.metrics import Metrics


@dataclass(frozen=True)
class ConfusionMatrix:
    classes: list[str]
    counts: Array  # true x predicted
    note: str = ""  # says what is left out

    @property
    def fractions(self) -> Array:
        """True x predicted: each count as a fraction of its true class's rows."""
        class_sizes = self.counts.sum(axis=1, keepdims=True)
        fractions: Array = self.counts / np.maximum(class_sizes, 1)
        return fractions


def readable_confusion(metrics: Metrics, max_classes: int) -> ConfusionMatrix:
    """One target's matrix. With too many classes: those in the commonest mistakes, and all the others as one."""
    classes = metrics["classes"]
    counts = np.array(metrics["confusion"])
    if len(classes) <= max_classes:
        return ConfusionMatrix(classes, counts)

    kept = _most_confused(counts, max_classes - 1)
    others = len(kept)
    new_index = np.full(len(classes), others)
    new_index[kept] = np.arange(len(kept))
    true, predicted = np.nonzero(counts)
    merged = np.zeros((max_classes, max_classes), np.int64)
    np.add.at(merged, (new_index[true], new_index[predicted]), counts[true, predicted])
    merged[others, others] = 0  # right and wrong answers alike, and so many that they would say nothing
    return ConfusionMatrix(
        classes=[*(classes[index] for index in kept), "(others)"],
        counts=merged,
        note=f"the {len(kept)} most confused of {len(classes):,} classes; others against others is left blank",
    )


def _most_confused(counts: Array, wanted: int) -> list[int]:
    """The sorted indexes of `wanted` classes: those in the commonest mistakes and, if they are too few, the first."""
    pairs = np.argwhere(counts)  # each is a true and a predicted class
    mistakes = pairs[pairs[:, 0] != pairs[:, 1]]
    frequencies = counts[mistakes[:, 0], mistakes[:, 1]]
    commonest_first = mistakes[np.argsort(-frequencies, kind="stable")]
    candidates = [*commonest_first.ravel().tolist(), *range(wanted)]
    distinct = list(dict.fromkeys(candidates))
    return sorted(distinct[:wanted])
