"""scikit-learn estimators. They need the `sklearn` extra."""

import datetime
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from nnrun.api import train
from nnrun.arrays import Array
from nnrun.concurrency.cores import usable_cores
from nnrun.errors import DataError
from nnrun.scaffold.default_layers import default_bins, default_layers

_TRAINING_KEYS = ("optimizer", "learning_rate", "epochs", "batch", "l2", "restarts", "keep")
_WEIGHT_COLUMN = "(sample_weight)"
_ARRAY_CHECKS = {"ensure_all_finite": "allow-nan", "dtype": np.float64}
_LARGEST_SEED = 2**31 - 1  # the most that `randint` takes on every platform
_LEAST_SCORE = 1e-300  # above 0, so that a row's scores never sum to 0

Columns = dict[str, Any]  # by name, an array or a series for each input


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """`layers` are as in a config, output layer included; by default they suit the data.

    `training` is a config's `training` section, and the parameters before it are short cuts to its keys.
    `validation` is the fraction of the rows that steers stopping. `n_jobs` defaults to all cores, and does not
    change the result. `model_` is the trained `nnrun.Model`.
    """

    def __init__(
        self,
        layers: Any = None,
        *,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        epochs: int | None = None,
        batch: int | str | None = None,
        l2: float | str | None = None,
        restarts: int | None = None,
        keep: int | None = None,
        training: dict[str, Any] | None = None,
        validation: float | None = None,
        scale: str = "standard",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.layers = layers
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch = batch
        self.l2 = l2
        self.restarts = restarts
        self.keep = keep
        self.training = training
        self.validation = validation
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate(self, inputs: Any, y: Any, **target_checks: bool) -> tuple[Columns, Array]:
        """Check the arguments of `fit`, and record the inputs' names."""
        self._has_text = _has_text(inputs)
        if not self._has_text:
            x, y = validate_data(self, inputs, y, **target_checks, **_ARRAY_CHECKS)
            return dict(zip(self._column_names(), x.T, strict=True)), y
        y = validate_data(self, y=y, **target_checks)  # first, since a call with no inputs forgets their names
        check_consistent_length(inputs, y)
        return self._typed_columns(inputs, reset=True), y

    def _typed_columns(self, inputs: Any, reset: bool) -> Columns:
        """Each column with the type that it came with, so that categories and dates stay what they are."""
        if not _is_data_frame(inputs):
            inputs = check_array(np.asarray(inputs, object), dtype=None, ensure_all_finite=False)
        validate_data(self, inputs, reset=reset, skip_check_array=True)
        columns = [inputs[label] for label in inputs.columns] if _is_data_frame(inputs) else inputs.T
        return dict(zip(self._column_names(), columns, strict=True))

    def _column_names(self) -> list[str]:
        numbered = [f"c{column + 1}" for column in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def _fit(self, columns: Columns, targets: Array, sample_weight: Any, classes: int) -> None:
        """`targets` are rows x numbers or, if there are `classes`, a column of their indexes."""
        shortcuts = {key: getattr(self, key) for key in _TRAINING_KEYS if getattr(self, key) is not None}
        data = self._data_section(columns, targets, sample_weight)
        if classes:
            data["categorical"] = ["target"]
        config = {
            "seed": self._seed(),
            "data": data,
            "layers": _default_layers(targets, classes) if self.layers is None else self.layers,
            "training": (self.training or {}) | shortcuts,
        }
        self.model_ = train(config, jobs=self._jobs(), progress=False).model

    def _data_section(self, columns: Columns, targets: Array, sample_weight: Any) -> dict[str, Any]:
        data = {
            "train": {"inputs": columns, "targets": targets},
            "scale": self.scale,
            "validation": self.validation or "none",
        }
        number_columns = sum(map(_holds_numbers, columns.values()))
        if self.layers is None and (bins := default_bins(len(targets), number_columns)):
            data["bins"] = bins
        if sample_weight is not None:
            columns[_WEIGHT_COLUMN] = _checked_weights(sample_weight, len(targets))
            data["weight"] = _WEIGHT_COLUMN
        return data

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(_LARGEST_SEED))

    def _jobs(self) -> int | None:
        """As in scikit-learn, -1 is all cores and -2 is all but one."""
        return usable_cores() + 1 + self.n_jobs if self.n_jobs and self.n_jobs < 0 else self.n_jobs

    def _outputs(self, x: Any) -> Array:
        check_is_fitted(self)
        if self._has_text:
            return self.model_.outputs(self._typed_columns(x, reset=False))
        return self.model_.outputs(validate_data(self, x, reset=False, **_ARRAY_CHECKS))


def _is_data_frame(inputs: Any) -> bool:
    return hasattr(inputs, "columns") and hasattr(inputs, "dtypes")


def _holds_numbers(column: Any) -> bool:
    """Whether a column of NumPy, pandas or Polars holds only numbers or booleans, and gaps."""
    if hasattr(column.dtype, "is_numeric"):  # Polars
        return bool(column.dtype.is_numeric()) or str(column.dtype) == "Boolean"
    if column.dtype == object:
        return not any(isinstance(value, str | datetime.date) for value in column)
    return column.dtype.kind in "biufc"


def _has_text(inputs: Any) -> bool:
    """Whether any column holds text, categories or dates, which scikit-learn's checks would refuse or make numbers."""
    if _is_data_frame(inputs):
        series = inputs.get_columns() if hasattr(type(inputs), "get_columns") else (item for _, item in inputs.items())
        return not all(map(_holds_numbers, series))
    return isinstance(inputs, np.ndarray | list | tuple) and not _holds_numbers(np.asarray(inputs).ravel())


def _checked_weights(sample_weight: Any, rows: int) -> Array:
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(rows, sample_weight)
    weights: Array = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,) or not weights.any():
        raise DataError("sample_weight needs a weight for each row, and not all of them zero.")
    return weights


def _default_layers(targets: Array, classes: int) -> list[dict[str, Any]]:
    """The layers that `nnrun init` would write. `classes` is their number, or 0 for a regressor."""
    if classes:
        return default_layers(1 if classes == 2 else classes)
    *hidden, output = default_layers(targets.shape[1])
    return [*hidden, output | {"transfer": "linear"}]  # to a regressor, a target of 0s and 1s is still a number


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts one number or several."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, y = self._validate(X, y, multi_output=True, y_numeric=True)
        self._has_flat_target = y.ndim == 1
        self._fit(columns, y.reshape(len(y), -1).astype(np.float64), sample_weight, classes=0)
        return self

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        # A target of 0s and 1s under the user's own layers may take two neurons: the later is the chance of 1.
        numbers = np.column_stack([outputs[:, target.span.stop - 1] for target in self.model_.encoder.targets])
        return numbers[:, 0] if self._has_flat_target else numbers


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts one of two classes or more."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, y = self._validate(X, y)
        check_classification_targets(y)
        self.classes_, indexes = np.unique(y, return_inverse=True)
        self._fit(columns, indexes[:, None], sample_weight, len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> Array:
        outputs = self._outputs(X)
        (target,) = self.model_.encoder.targets
        scores = np.zeros((len(outputs), len(self.classes_)))
        # Scores need not be probabilities: a `linear` output may fall below 0.
        scores[:, target.labels()] = np.maximum(target.scores(outputs), _LEAST_SCORE)
        probabilities: Array = scores / scores.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        (target,) = self.model_.encoder.targets
        labels: Array = self.classes_[target.answers(outputs)]
        return labels
