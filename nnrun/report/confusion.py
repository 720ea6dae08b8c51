"""The part of a confusion matrix that can be read, for the plot and for the page."""

from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.results import Run
from nnrun.scoring.metrics import Metrics


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    counts: Array  # true x predicted
    shares: Array  # of each true class's rows
    note: str  # what is left out


def judging_split(run: Run) -> str:
    """The rows that had the least to do with training."""
    return next(split for split in ("test", "validation", "train") if split in run.metrics)


def target_metrics(metrics: Metrics, name: str) -> Metrics:
    own: Metrics = metrics["targets"][name] if "targets" in metrics else metrics
    return own


def readable_confusion(metrics: Metrics, most: int) -> Confusion:
    """With more than `most` classes: those in the commonest mistakes, and the others as one."""
    classes, counts, note = metrics["classes"], np.array(metrics["confusion"]), ""
    if len(classes) > most:
        kept = _most_confused(counts, most - 1)
        note = f"the {len(kept)} most confused of {len(classes):,} classes; others against others is left blank"
        place = np.full(len(classes), len(kept))
        place[kept] = np.arange(len(kept))
        true, predicted = np.nonzero(counts)
        merged = np.zeros((most, most), np.int64)
        np.add.at(merged, (place[true], place[predicted]), counts[true, predicted])
        merged[-1, -1] = 0  # right and wrong answers alike, and so many that they would say nothing
        classes, counts = [*(classes[at] for at in kept), "(others)"], merged
    return Confusion(classes, counts, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), note)


def _most_confused(counts: Array, most: int) -> list[int]:
    mistakes = np.argwhere(counts)
    mistakes = mistakes[mistakes[:, 0] != mistakes[:, 1]]
    worst = mistakes[np.argsort(-counts[tuple(mistakes.T)], kind="stable")]
    return sorted(list(dict.fromkeys([*worst.ravel().tolist(), *range(most)]))[:most])
