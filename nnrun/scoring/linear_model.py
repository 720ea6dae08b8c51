"""A linear model of the same rows, which shows what a network adds: ridge for numbers, logistic for classes."""

import math
from dataclasses import dataclass

import numpy as np

from nnrun.arrays import Array
from nnrun.data.inputs import InputEncoder
from nnrun.engine.runtime.predictor import encode
from nnrun.formulas.codings import CODING_CODES, Coding
from nnrun.model import Model
from nnrun.scoring.linear_solvers import Coefficients, PrincipalAxes, fit_ridge, fit_softmax, softmax

# These keep a fit near a tenth of a second. A larger table is sampled.
MOST_ROWS = 20_000
MOST_ROTATION_WORK = 1.5e9  # rows * inputs * the lesser of the two
MOST_ITERATION_WORK = 2e6  # rows * classes * (inputs + EXP_WORK)
EXP_WORK = 20  # multiply-adds that one class of one row costs in a softmax
# Past these, there is no linear model.
MOST_PIXELS = 500
MOST_INPUTS = 50_000
MOST_CLASS_TARGETS = 12
# A smaller sample would make a weak model, and so flatter the network.
LEAST_ROWS_PER_INPUT = 2
LEAST_ROWS_PER_CLASS = 20

BLOCK_CELLS = 2**20  # encoded at a time, so that memory does not grow with the rows
LOOKUP_FOLDS = 10
LOOKUP_PRIOR_ROWS = 2.0  # a category's mean is shrunk as if it had so many more rows at the overall mean
LEAST_DEVIATION = 1e-6  # an input that varies less is constant


@dataclass(frozen=True, eq=False)
class _Features:
    """The network's inputs without the ramps, which would bend the line.

    A looked-up category is replaced by the mean targets of its training rows.
    """

    coding: Coding
    dtype: np.dtype  # the model's, whose encoding kernel is loaded already
    lookups: dict[int, Array]  # by position in `coding`: categories x outputs

    def of(self, raw: Array) -> Array:
        encoded = encode(self.coding, raw, self.dtype).astype(np.float64)
        means = [table[encoded[:, position].astype(np.int64)] for position, table in self.lookups.items()]
        return np.hstack([np.delete(encoded, list(self.lookups), axis=1), *means]) if means else encoded


@dataclass(frozen=True, eq=False)
class LinearModel:
    model: Model  # whose encoder it uses
    features: _Features
    scales: Array  # by feature
    ridge: Coefficients | None  # for all the number targets
    logistic: list[Coefficients]  # for each class target
    rows: int  # that it was fitted to

    def outputs(self, raw: Array) -> Array:
        """Rows x output neurons, as `Model.outputs` gives them, from the encoder's raw rows."""
        block_rows = max(BLOCK_CELLS // len(self.scales), 1)
        starts = range(0, max(len(raw), 1), block_rows)
        return np.vstack([self._block_outputs(raw[start : start + block_rows]) for start in starts])

    def _block_outputs(self, raw: Array) -> Array:
        encoder = self.model.encoder
        inputs = self.features.of(raw) * self.scales
        is_number = ~np.array(encoder.output_is_class)
        values = np.zeros((len(raw), len(is_number)))
        if self.ridge:
            values[:, is_number] = inputs @ self.ridge.weights + self.ridge.intercepts
        outputs = encoder.from_neurons(values)
        class_targets = [target for target in encoder.targets if target.classes]
        for target, (weights, intercepts) in zip(class_targets, self.logistic, strict=True):
            probabilities = softmax((inputs @ weights + intercepts).T).T
            outputs[:, target.span] = probabilities[:, -target.width :]
        return outputs


def fit_linear_model(model: Model, raw: Array, truth: Array, row_weights: Array) -> LinearModel | None:
    """From the model's training rows, as in `ScoredRows`. None where a fair one would take too long.

    An autoencoder has none either: a line would just copy its inputs.
    """
    encoder = model.encoder
    if encoder.is_autoencoder:
        return None
    coding = _straight_coding(encoder.inputs)
    lookups = [position for position, column in enumerate(coding.column) if column in encoder.inputs.lookups]
    width = len(coding.column) + len(lookups) * (len(encoder.output_is_class) - 1)
    usable = np.flatnonzero(row_weights > 0)
    sample_size = _sample_size(model, len(usable), width)
    if not sample_size:
        return None
    sample = np.random.default_rng(0).permutation(usable)[:sample_size]
    features, inputs = _fit_features(model, coding, lookups, raw, truth, row_weights, sample)
    if not np.isfinite(inputs).all():
        return None
    scales = input_scales(inputs)
    axes = PrincipalAxes(inputs * scales, row_weights[sample])
    numbers = encoder.neuron_targets(truth[sample])[:, ~np.array(encoder.output_is_class)]
    logistic = [
        fit_softmax(axes, labels.astype(np.int64), len(target.classes))
        for target, labels in zip(encoder.targets, truth[sample].T, strict=True)
        if target.classes
    ]
    ridge = fit_ridge(axes, numbers) if numbers.size else None
    return LinearModel(model, features, scales, ridge, logistic, sample_size)


def _straight_coding(inputs: InputEncoder) -> Coding:
    coding = inputs.coding
    return Coding.of(coding.columns, [coded for coded in coding.inputs() if coded.kind != CODING_CODES["ramp"]])


def _sample_size(model: Model, rows: int, width: int) -> int:
    """How many of the rows to fit to; 0 for no model."""
    class_counts = [len(target.classes) for target in model.encoder.targets if target.classes]
    is_large_image = len(model.topology.input_shape) > 1 and width > MOST_PIXELS
    if rows < 2 or is_large_image or width > MOST_INPUTS or len(class_counts) > MOST_CLASS_TARGETS:
        return 0
    by_rotation = max(MOST_ROTATION_WORK / width**2, math.sqrt(MOST_ROTATION_WORK / width))
    by_iterations = MOST_ITERATION_WORK / (sum(class_counts) * (min(width, rows) + EXP_WORK)) if class_counts else rows
    size = int(min(rows, MOST_ROWS, by_rotation, by_iterations))
    least = max(LEAST_ROWS_PER_INPUT * width, LEAST_ROWS_PER_CLASS * max(class_counts, default=0))
    return size if size >= min(rows, least) else 0


def input_scales(inputs: Array) -> Array:
    """Bring each input to a deviation of 1. Those of 0s and 1s stay, so that a rare category is shrunk the most."""
    deviations = inputs.std(axis=0)
    is_left = (deviations < LEAST_DEVIATION) | ((inputs == 0) | (inputs == 1)).all(axis=0)
    return np.asarray(1 / np.where(is_left, 1, deviations))


def _fit_features(
    model: Model, coding: Coding, lookups: list[int], raw: Array, truth: Array, row_weights: Array, sample: Array
) -> tuple[_Features, Array]:
    """Also gives the features of the `sample`. There, no row's category mean holds the row's own target."""
    dtype = model.members.dtype
    encoded = encode(coding, raw[sample], dtype).astype(np.float64)
    if not lookups:
        return _Features(coding, dtype, {}), encoded
    targets = model.encoder.neuron_targets(truth)
    centred = targets - np.average(targets, axis=0, weights=row_weights)
    weights = row_weights / row_weights.mean()
    fold_of_row = np.random.default_rng(0).integers(LOOKUP_FOLDS, size=len(raw))
    coded_inputs = coding.inputs()
    tables = {}
    columns = [np.delete(encoded, lookups, axis=1)]
    for position in lookups:
        coded = coded_inputs[position]
        categories = encode(Coding.of(coding.columns, [coded]), raw, dtype)[:, 0].astype(np.int64)
        counts = np.zeros((LOOKUP_FOLDS, model.encoder.inputs.lookup_rows(coded.column) + 1, 1))  # 0 is for unseen ones
        sums = np.zeros((*counts.shape[:2], targets.shape[1]))
        np.add.at(counts, (fold_of_row, categories), weights[:, None])
        np.add.at(sums, (fold_of_row, categories), centred * weights[:, None])
        tables[position] = sums.sum(axis=0) / (counts.sum(axis=0) + LOOKUP_PRIOR_ROWS)
        out_of_fold = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts + LOOKUP_PRIOR_ROWS)
        columns.append(out_of_fold[fold_of_row[sample], categories[sample]])
    return _Features(coding, dtype, tables), np.hstack(columns)
