"""Fits a model's prediction intervals to rows that did not fit the networks which predict them."""

from dataclasses import replace

import numpy as np

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.intervals import Calibration, NoiseCurve, noise_scales
from nnrun.model import Model
from nnrun.training.fold_selection import HeldOut
from nnrun.training.noise_curves import NoiseFitter
from nnrun.training.setup import Split, TrainingSetup

# Each of these bounds the time. The rows that are scored pin a coverage of 90% to within 0.3%.
MOST_ROWS, MOST_CURVE_ROWS = 10_000, 3000
MOST_CELLS, MOST_CURVE_CELLS = 2_000_000, 300_000
LEAST_ROW_LIMIT = 1000  # however many columns there are
MOST_TARGETS_WITH_CURVES = 10
LEAST_CURVE_ROWS = 50  # fewer cannot tell uneven noise from chance
CURVE_FOLDS = 4
EVEN_RANKS, TAIL_RANKS = 150, 50  # of the scores that are stored; the largest lie far apart, so they get more


def calibrate(model: Model, setup: TrainingSetup, held_out: HeldOut | None) -> dict[str, Calibration]:
    """By number target, from the folds' `held_out` rows or else the validation rows. Empty if there are neither."""
    encoder = model.encoder
    if all(target.classes for target in encoder.targets):
        return {}
    random = np.random.default_rng(setup.settings.seed)
    train = setup.splits["train"]
    # A `start_from` model may have been fitted to the rows of any fold.
    if held_out is not None and setup.spec.start is None:
        chosen = _sample(train.weights[held_out.rows], encoder, random)
        split = train.take(held_out.rows[chosen])
        outputs = held_out.outputs[chosen]
    elif validation := setup.splits.get("validation"):
        split = validation.take(_sample(validation.weights, encoder, random))
        outputs = model.mean_outputs(split.raw)
    else:
        return {}
    return fit_calibrations(encoder, split, outputs, train.truth.min(axis=0))


def _sample(weights: Array, encoder: Encoder, random: np.random.Generator) -> Array:
    """The positions of some rows that have any weight, in a random order."""
    return random.permutation(np.flatnonzero(weights))[: _row_limit(MOST_ROWS, MOST_CELLS, encoder)]


def _row_limit(most_rows: int, most_cells: int, encoder: Encoder) -> int:
    return min(most_rows, max(most_cells // len(encoder.inputs.names), LEAST_ROW_LIMIT))


def fit_calibrations(encoder: Encoder, split: Split, outputs: Array, least_truths: Array) -> dict[str, Calibration]:
    """`split` is in a random order, with its rows x output neurons. `least_truths` is by target, in training."""
    numbers = [(index, target) for index, target in enumerate(encoder.targets) if not target.classes]
    calibrations = {}
    for index, target in numbers:
        predictions = target.decide(outputs)
        truth = split.truth[:, index]
        with np.errstate(all="ignore"):
            errors = np.abs(np.log(truth / predictions) if target.is_log else truth - predictions)
        if not len(errors) or not np.isfinite(errors).all():
            return {}
        curves: list[NoiseCurve] = []
        scores = errors
        if len(errors) >= LEAST_CURVE_ROWS and len(numbers) <= MOST_TARGETS_WITH_CURVES:
            curves, scores = _curves_and_scores(encoder, split.raw, predictions, errors)
        ranks = _stored_ranks(len(scores))
        never_negative = bool(min(least_truths[index], truth.min(), target.low or 0) >= 0)
        calibrations[target.name] = Calibration(curves, ranks, np.sort(scores)[ranks - 1], never_negative)
    return calibrations


def _curves_and_scores(
    encoder: Encoder, raw: Array, predictions: Array, errors: Array
) -> tuple[list[NoiseCurve], Array]:
    """The noise curves, and each row's score under curves that were fitted without it."""
    count = min(len(errors), _row_limit(MOST_CURVE_ROWS, MOST_CURVE_CELLS, encoder))
    fitter = NoiseFitter(raw[:count], predictions[:count], errors[:count])
    rows = np.arange(count)
    curves = fitter.fit(rows)
    if not curves:
        return [], errors
    scales = noise_scales(curves, raw, predictions)
    for fold in range(CURVE_FOLDS):
        left_out = slice(fold, count, CURVE_FOLDS)
        fold_curves = fitter.fit(np.delete(rows, left_out))
        scales[left_out] = noise_scales(fold_curves, raw[left_out], predictions[left_out])
    text_columns = encoder.inputs.text_columns
    return [_with_unseen(curve) if curve.column in text_columns else curve for curve in curves], errors / scales


def _with_unseen(curve: NoiseCurve) -> NoiseCurve:
    """An unseen category, whose raw value is 0, counts as the noisiest one."""
    if curve.knots[0] == 0:
        return curve
    return replace(curve, knots=np.append(0, curve.knots), effects=np.append(curve.effects.max(), curve.effects))


def _stored_ranks(rows: int) -> Array:
    if rows <= EVEN_RANKS + TAIL_RANKS:
        return np.arange(1, rows + 1)
    even = np.linspace(1, rows, EVEN_RANKS)
    tail = rows + 1 - np.geomspace(1, rows, TAIL_RANKS)
    return np.unique(np.append(even, tail).round().astype(np.int64))
