"""Ridge and penalised softmax regression, each of which chooses its penalty. They need only NumPy."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array

RANK_TOLERANCE = 1e-10  # of the largest eigenvalue: a direction with less is rounding error
RIDGE_PENALTIES = np.logspace(3, -8, 34)  # per row, strongest first
SOFTMAX_PENALTIES = np.logspace(1, -5, 9)
FOLDS = 3
ROWS_FOR_ONE_FOLD = 1_500  # from here, one fold has rows enough to choose by
MOST_ITERATIONS = 40
LEAST_GAIN = 1e-5  # in the mean loss, for another iteration to be worth its time
REMEMBERED_STEPS = 5
MOST_HALVINGS = 20  # of one step
SUFFICIENT_DECREASE = 1e-4  # Armijo's usual constant
TYPICAL_CURVATURE = 0.1  # of the log loss in a logit, p (1 - p); it only sets the first step's size


class Coefficients(NamedTuple):
    """A row's outputs are `inputs @ weights + intercepts`."""

    weights: Array  # inputs x outputs
    intercepts: Array


class PrincipalAxes:
    """Centred rows, rotated so that their columns are uncorrelated. An L2 penalty is the same after a rotation."""

    def __init__(self, inputs: Array, row_weights: Array) -> None:
        """`inputs` is rows x inputs, and `row_weights` are positive."""
        self.row_weights = row_weights / row_weights.sum()
        self.means = self.row_weights @ inputs
        centred = inputs - self.means
        weighted = centred * np.sqrt(self.row_weights)[:, None]
        is_wide = inputs.shape[1] > len(inputs)
        variances, vectors = np.linalg.eigh(weighted @ weighted.T if is_wide else weighted.T @ weighted)
        is_kept = variances > RANK_TOLERANCE * max(variances[-1], RANK_TOLERANCE)
        self.variances = variances[is_kept]
        self.rotation = vectors[:, is_kept]  # inputs x axes
        if is_wide:
            self.rotation = weighted.T @ self.rotation / np.sqrt(self.variances)
        self.rows = centred @ self.rotation

    def coefficients(self, weights: Array, intercepts: Array) -> Coefficients:
        """For the inputs as they were given, from `weights` that are axes x outputs."""
        unrotated = self.rotation @ weights
        return Coefficients(unrotated, intercepts - self.means @ unrotated)


def fit_ridge(axes: PrincipalAxes, targets: Array, penalties: Array = RIDGE_PENALTIES) -> Coefficients:
    """Minimises `mean squared error + penalty * |weights|^2` for each column of `targets` (rows x outputs).

    Each gets the penalty with the least generalised cross-validation error: `error / (rows - degrees of freedom)^2`.
    """
    means = axes.row_weights @ targets
    centred = targets - means
    covariances = axes.rows.T @ (centred * axes.row_weights[:, None])
    explainable = covariances**2 / axes.variances[:, None]  # axes x outputs
    unexplainable = np.maximum(axes.row_weights @ centred**2 - explainable.sum(axis=0), 0)
    shrinkage = penalties[:, None] / (axes.variances + penalties[:, None])  # penalties x axes
    errors = unexplainable + shrinkage**2 @ explainable
    # One is kept back beside the intercept's, so that a fit that runs through every row never looks best.
    spare_rows = len(targets) - 2 - (1 - shrinkage).sum(axis=1)
    generalised_errors = np.full_like(errors, np.inf)
    np.divide(errors, spare_rows[:, None] ** 2, out=generalised_errors, where=spare_rows[:, None] > 0)
    chosen = penalties[generalised_errors.argmin(axis=0)]
    return axes.coefficients(covariances / (axes.variances[:, None] + chosen), means)


def softmax(logits: Array) -> Array:
    """Of classes x rows."""
    powers = np.exp(logits - logits.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))


class _SoftmaxRows:
    """Some of the rows, and the loss on them of parameters that are classes x (axes + 1), with the intercepts last."""

    def __init__(self, axes: PrincipalAxes, labels: Array, is_taken: Array) -> None:
        self.inputs = np.column_stack([axes.rows[is_taken], np.ones(is_taken.sum())])
        self.row_weights = axes.row_weights[is_taken] / axes.row_weights[is_taken].sum()
        self.true_cells = (labels[is_taken], np.arange(is_taken.sum()))
        self.variances = np.append(axes.variances, 1)

    def loss_and_gradient(self, parameters: Array) -> tuple[float, Array]:
        errors = softmax(parameters @ self.inputs.T)
        loss = -self.row_weights @ np.log(errors[self.true_cells] + np.finfo(np.float64).tiny)
        errors[self.true_cells] -= 1
        return float(loss), (errors * self.row_weights) @ self.inputs

    def fit(self, start: Array, penalty: float) -> Array:
        decays = np.append(np.full(len(self.variances) - 1, penalty), 0)

        def objective(parameters: Array) -> tuple[float, Array]:
            loss, gradient = self.loss_and_gradient(parameters)
            decay = decays * parameters
            return loss + float(np.vdot(decay, parameters)) / 2, gradient + decay

        return _minimise(objective, start, 1 / (TYPICAL_CURVATURE * self.variances + decays))


def fit_softmax(axes: PrincipalAxes, labels: Array, classes: int, penalties: Array = SOFTMAX_PENALTIES) -> Coefficients:
    """Minimises `mean log loss + penalty / 2 * |weights|^2`. `labels` are class indexes; the outputs are logits.

    The penalty falls for as long as the loss on held-out folds does.
    """
    rows = len(labels)
    fold_of_row = np.empty(rows, np.int64)
    fold_of_row[np.argsort(labels, kind="stable")] = np.arange(rows) % FOLDS  # each fold gets its part of each class
    folds = range(1 if rows >= ROWS_FOR_ONE_FOLD else min(FOLDS, rows))
    trainings = [_SoftmaxRows(axes, labels, fold_of_row != fold) for fold in folds]
    held_outs = [_SoftmaxRows(axes, labels, fold_of_row == fold) for fold in folds]

    best_fits = [np.zeros((classes, len(axes.variances) + 1))] * len(folds)
    best_loss = np.inf
    best_penalty = penalties[0]
    for penalty in penalties:
        fits = [training.fit(start, penalty) for training, start in zip(trainings, best_fits, strict=True)]
        loss = np.mean([held_out.loss_and_gradient(fit)[0] for held_out, fit in zip(held_outs, fits, strict=True)])
        if loss > best_loss + LEAST_GAIN:
            break
        best_fits = fits
        best_loss = float(loss)
        best_penalty = penalty
    parameters = _SoftmaxRows(axes, labels, np.ones(rows, bool)).fit(np.mean(best_fits, axis=0), best_penalty)
    return axes.coefficients(parameters[:, :-1].T, parameters[:, -1])


def _minimise(objective: Callable[[Array], tuple[float, Array]], start: Array, step_sizes: Array) -> Array:
    """L-BFGS with backtracking, for a convex `objective` that gives its value and gradient."""
    point = start
    value, gradient = objective(point)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=REMEMBERED_STEPS)
    for _ in range(MOST_ITERATIONS):
        step = -_inverse_hessian_times(gradient, history, step_sizes)
        for _ in range(MOST_HALVINGS):
            new_value, new_gradient = objective(point + step)
            if new_value <= value + SUFFICIENT_DECREASE * np.vdot(gradient, step):
                break
            step /= 2
        else:
            break
        point = point + step
        change = new_gradient - gradient
        curvature = float(np.vdot(step, change))
        if value - new_value < LEAST_GAIN or curvature <= 0:
            break
        history.append((step, change, curvature))
        value = new_value
        gradient = new_gradient
    return point


def _inverse_hessian_times(gradient: Array, history: deque[tuple[Array, Array, float]], step_sizes: Array) -> Array:
    """The two-loop recursion. `history` has each recent step, the change in the gradient, and their dot product."""
    result = gradient.copy()
    factors = []
    for step, change, curvature in reversed(history):
        factors.append(np.vdot(step, result) / curvature)
        result -= factors[-1] * change
    result *= step_sizes
    if history:
        _, change, curvature = history[-1]
        result *= curvature / np.vdot(change, change * step_sizes)
    for step, change, curvature in history:
        result += (factors.pop() - np.vdot(change, result) / curvature) * step
    return result
