"""Panels for a target that is a number."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from nnrun.arrays import Array
from nnrun.model import Model
from nnrun.report.palette import INK, SPLITS
from nnrun.report.plots.sheet import drawable, name_panel
from nnrun.report.words import shown
from nnrun.scoring.metrics import ScoredRows

CURVE_POINTS = 400


@dataclass(frozen=True)
class Sample:
    """Some rows of one split."""

    first_input: Array
    truth: Array  # rows x targets
    outputs: Array  # rows x output neurons


def sample_rows(scored: ScoredRows, most: int) -> Sample:
    count = len(scored.truth)
    rows = np.random.default_rng(0).choice(count, most, replace=False) if count > most else slice(None)
    outputs = scored.member_outputs[rows].mean(axis=1)
    return Sample(drawable(scored.raw[rows, 0]), drawable(scored.truth[rows]), drawable(outputs))


def has_one_input(model: Model) -> bool:
    inputs = model.encoder.inputs
    return len(inputs.names) == 1 and not inputs.categories and bool(inputs.low[0] < inputs.high[0])


def draw_curve(axes: Axes, model: Model, index: int, samples: dict[str, Sample], title: str) -> None:
    """The prediction over the data, for a model of one input."""
    inputs, target = model.encoder.inputs, model.encoder.targets[index]
    seen = np.concatenate([inputs.low, inputs.high, *(sample.first_input for sample in samples.values())])
    grid = np.linspace(np.nanmin(seen), np.nanmax(seen), CURVE_POINTS)
    predicted = model.member_outputs(grid[:, None])[:, :, target.first].mean(axis=1)
    _scatter(axes, {split: (own.first_input, own.truth[:, index]) for split, own in samples.items()})
    axes.plot(grid, drawable(predicted), color=INK, linewidth=1.8)
    unit = " (seconds since 1970)" * bool(inputs.dates)
    name_panel(axes, title, shown(inputs.names[0], 30) + unit, shown(target.name, 30))


def draw_against_truth(axes: Axes, model: Model, index: int, samples: dict[str, Sample], title: str) -> None:
    output = model.encoder.targets[index].first
    _scatter(axes, {split: (own.truth[:, index], own.outputs[:, output]) for split, own in samples.items()})
    lows, highs = zip(axes.get_xlim(), axes.get_ylim(), strict=True)
    ends = min(lows), max(highs)
    axes.plot(ends, ends, color=INK, linewidth=0.8)
    axes.set(xlim=ends, ylim=ends)
    name_panel(axes, title, "true", "predicted")


def draw_residuals(axes: Axes, model: Model, index: int, samples: dict[str, Sample], title: str) -> None:
    output = model.encoder.targets[index].first
    points = {
        split: (own.outputs[:, output], own.truth[:, index] - own.outputs[:, output]) for split, own in samples.items()
    }
    _scatter(axes, points)
    axes.axhline(0, color=INK, linewidth=0.8)
    name_panel(axes, title, "predicted", "true \N{MINUS SIGN} predicted")


def _scatter(axes: Axes, points: dict[str, tuple[Array, Array]]) -> None:
    many = sum(len(across) for across, _ in points.values()) > 600
    size, alpha = (2.6, 0.45) if many else (4.5, 0.7)
    for split, (across, up) in points.items():
        axes.plot(across, up, "o", color=SPLITS[split], markersize=size, markeredgewidth=0, alpha=alpha)
