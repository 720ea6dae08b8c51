"""The formulas of the metrics for classes: of a ranking, of probabilities, and of a confusion matrix."""

import numpy as np

from nnrun.arrays import Array

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # keeps a log loss finite; scikit-learn's choice too
# A score that is not a probability strays below 0 without meaning "impossible", so it is clipped well short of that.
SMALLEST_SCORE = 1e-3


class Ranking:
    """Where the positive rows' scores stand among those of all rows, which may be added a piece at a time."""

    def __init__(self, positive_scores: Array) -> None:
        self._positives = np.sort(positive_scores)
        self._rows = 0
        self._rows_below = np.zeros(len(self._positives), np.int64)  # by positive row
        self._rows_not_above = np.zeros(len(self._positives), np.int64)

    def add(self, scores: Array) -> "Ranking":
        """Counts these rows, positive or not."""
        ordered = np.sort(scores)
        self._rows += len(ordered)
        self._rows_below += ordered.searchsorted(self._positives, "left")
        self._rows_not_above += ordered.searchsorted(self._positives, "right")
        return self

    def area_under_curve(self) -> float | None:
        """ROC AUC: the chance that a positive row outscores a negative one, with ties counted half.

        None if all rows are on one side.
        """
        positives = len(self._positives)
        negatives = self._rows - positives
        if not (positives and negatives):
            return None
        # Both sums also count pairs of positives: between them, each ordered pair once.
        doubled_wins = self._rows_below.sum() + self._rows_not_above.sum() - positives**2
        return float(doubled_wins / (2 * positives * negatives))

    def average_precision(self) -> float | None:
        """The mean, over the positive rows, of the precision among the rows that score as high. None without any."""
        if not len(self._positives):
            return None
        positives_as_high = len(self._positives) - self._positives.searchsorted(self._positives)
        return float(np.mean(positives_as_high / (self._rows - self._rows_below)))


def average_precision(scores: Array, positive: Array) -> float | None:
    """`scores` and the mask `positive` have a value per row."""
    return Ranking(scores[positive]).add(scores).average_precision()


def as_probabilities(scores: Array, are_probabilities: bool) -> Array:
    """Rows x classes, with rows that sum to 1 and no zeros."""
    smallest = SMALLEST_PROBABILITY if are_probabilities else SMALLEST_SCORE
    clipped = np.clip(scores, smallest, 1, dtype=np.float64)
    clipped /= clipped.sum(axis=1, keepdims=True)
    return np.asarray(clipped)


def matthews_correlation(confusion: Array) -> float:
    """The MCC of a confusion matrix (true x predicted): 1 is perfect, and 0 is chance or a single class."""
    counts = confusion.astype(np.float64)
    total = counts.sum()
    true = counts.sum(axis=1)
    predicted = counts.sum(axis=0)
    covariance = np.trace(counts) * total - true @ predicted
    deviations = np.sqrt((total**2 - true @ true) * (total**2 - predicted @ predicted))
    return float(covariance / deviations) if deviations else 0.0


def decision_rates(confusion: Array, is_binary: bool) -> dict[str, float]:
    """Balanced accuracy, precision, recall and F1, from a confusion matrix (true x predicted). 0 / 0 counts as 0.

    The last three are of the later class if `is_binary`, and else means over the classes that are true or predicted.
    """
    hits = np.diag(confusion)
    true = confusion.sum(axis=1)
    predicted = confusion.sum(axis=0)
    precision = hits / np.maximum(predicted, 1)
    recall = hits / np.maximum(true, 1)
    f1 = 2 * hits / np.maximum(true + predicted, 1)
    counted = [1] if is_binary else np.flatnonzero(true + predicted)
    return {
        "balanced_accuracy": float(recall[true > 0].mean()),
        "precision": float(precision[counted].mean()),
        "recall": float(recall[counted].mean()),
        "f1": float(f1[counted].mean()),
    }
