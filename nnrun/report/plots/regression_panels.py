"""The panels of fit.png for a numeric target: its prediction curve, predicted against true, and residuals.

Each `draw_` function takes the target's `index` among the model's targets, and `samples` by split.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from nnrun.arrays import Array
from nnrun.model import Model
from nnrun.report.formatting import display_text
from nnrun.report.palette import INK, SPLITS
from nnrun.report.plots.axes_style import label_axes
from nnrun.report.plots.series import plottable, sampled_rows
from nnrun.scoring.metrics import ScoredRows

CURVE_POINTS = 400  # about one to a pixel
MAX_LABEL_LENGTH = 30  # characters that fit along an axis
MAX_LARGE_DOTS = 600  # more are drawn smaller and fainter, so that their density shows


@dataclass(frozen=True)
class RowSample:
    """Some rows of one split."""

    first_input: Array  # rows
    truth: Array  # rows x targets
    outputs: Array  # rows x output neurons


def sample_rows(scored: ScoredRows, max_rows: int) -> RowSample:
    rows = sampled_rows(len(scored.truth), max_rows)
    return RowSample(
        first_input=plottable(scored.raw[rows, 0]),
        truth=plottable(scored.truth[rows]),
        outputs=plottable(scored.outputs[rows]),
    )


def has_one_input(model: Model) -> bool:
    """Whether the only input is a number that varies, so that the prediction can be drawn as a curve."""
    inputs = model.encoder.inputs
    return len(inputs.names) == 1 and not inputs.categories and bool(inputs.low[0] < inputs.high[0])


def draw_prediction_curve(axes: Axes, model: Model, index: int, samples: dict[str, RowSample], title: str) -> None:
    """The prediction over the data, for a model of one input."""
    inputs = model.encoder.inputs
    target = model.encoder.targets[index]
    seen = np.concatenate([inputs.low, inputs.high, *(sample.first_input for sample in samples.values())])
    grid = np.linspace(np.nanmin(seen), np.nanmax(seen), CURVE_POINTS)
    predicted = model.mean_outputs(grid[:, None])[:, target.first]
    _scatter(axes, {split: (sample.first_input, sample.truth[:, index]) for split, sample in samples.items()})
    axes.plot(grid, plottable(predicted), color=INK, linewidth=1.8)
    x_label = display_text(inputs.names[0], MAX_LABEL_LENGTH)
    if inputs.dates:
        x_label += " (seconds since 1970)"
    label_axes(axes, title, x_label, y_label=display_text(target.name, MAX_LABEL_LENGTH))


def draw_against_truth(axes: Axes, model: Model, index: int, samples: dict[str, RowSample], title: str) -> None:
    """Predicted against true values, on equal scales, with the diagonal of a perfect fit."""
    output = model.encoder.targets[index].first
    _scatter(axes, {split: (sample.truth[:, index], sample.outputs[:, output]) for split, sample in samples.items()})
    x_low, x_high = axes.get_xlim()
    y_low, y_high = axes.get_ylim()
    limits = (min(x_low, y_low), max(x_high, y_high))
    axes.plot(limits, limits, color=INK, linewidth=0.8)
    axes.set(xlim=limits, ylim=limits)
    label_axes(axes, title, x_label="true", y_label="predicted")


def draw_residuals(axes: Axes, model: Model, index: int, samples: dict[str, RowSample], title: str) -> None:
    """True minus predicted values, against the predicted."""
    output = model.encoder.targets[index].first
    points = {}
    for split, sample in samples.items():
        predicted = sample.outputs[:, output]
        points[split] = (predicted, sample.truth[:, index] - predicted)
    _scatter(axes, points)
    axes.axhline(0, color=INK, linewidth=0.8)
    label_axes(axes, title, x_label="predicted", y_label="true \N{MINUS SIGN} predicted")


def _scatter(axes: Axes, points: dict[str, tuple[Array, Array]]) -> None:
    """`points` has the x and y values of each split."""
    is_crowded = sum(len(x) for x, _ in points.values()) > MAX_LARGE_DOTS
    size = 2.6 if is_crowded else 4.5
    opacity = 0.45 if is_crowded else 0.7
    for split, (x, y) in points.items():
        axes.plot(x, y, "o", color=SPLITS[split], markersize=size, markeredgewidth=0, alpha=opacity)
