"""Gives every panel the same look: its grid, labels, ticks and scale."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from nnrun.arrays import Array
from nnrun.report.fonts import text_and_font
from nnrun.report.palette import FAINT, INK, MUTED
from nnrun.report.plots.series import MAX_PLOTTABLE

# In points.
FONT_SIZE = 9
TICK_FONT_SIZE = 8.5
PANEL_TITLE_FONT_SIZE = 9.5

# Inches from the axes to their labels: room for a line of ticks below, and for a number's digits on the left.
X_LABEL_GAP = 0.27
Y_LABEL_GAP = 0.62

ROUNDING_ERROR = 1e-9  # of an axis's range: a tick this near to 0 is 0

MIN_LOG_RATIO = 20  # of the largest value to the smallest; under it, a linear scale shows them all
LOG_MARGIN_FRACTION = 0.05  # of the range, above and below, as on a linear scale
MIN_LOG_MARGIN = 0.01  # in decades, so that the two limits always differ
MAX_LOG_INTERVALS = 5
FEW_DECADES = 2.5  # under this, powers of ten are too few, so 3, 30, 300 get ticks too


def style_axes(axes: Axes, tick_intervals: int) -> None:
    """Two muted spines, a faint grid, and plain numbers on at most `tick_intervals` + 1 ticks."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(labelsize=TICK_FONT_SIZE, colors=MUTED, length=3)
    axes.grid(color=FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(partial(_linear_tick_text, axis))
    axes.locator_params(nbins=tick_intervals)


def label_axes(
    axes: Axes,
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    x_label_gap: float = X_LABEL_GAP,
    y_label_gap: float = Y_LABEL_GAP,
) -> None:
    """The gaps are given, in inches, because Matplotlib would lay out all the ticks again to find them."""
    text, font = text_and_font(title, PANEL_TITLE_FONT_SIZE)
    axes.set_title(text, loc="left", y=1, color=INK, **font)
    inches = axes.figure.dpi_scale_trans
    for axis, label in ((axes.xaxis, x_label), (axes.yaxis, y_label)):
        text, font = text_and_font(label, FONT_SIZE)
        axis.set_label_text(text, color=INK, **font)
    axes.xaxis.set_label_coords(0.5, 0, axes.transAxes + ScaledTranslation(0, -x_label_gap, inches))
    axes.yaxis.set_label_coords(0, 0.5, axes.transAxes + ScaledTranslation(-y_label_gap, 0, inches))


def use_named_ticks(axis: Axis, names: Sequence[str], rotation: float = 0) -> None:
    """Puts the names at 0, 1, 2 and so on. `rotation` is in degrees."""
    texts_and_fonts = [text_and_font(name, TICK_FONT_SIZE) for name in names]
    axis.set_ticks(range(len(names)), [text for text, _ in texts_and_fonts], color=INK, rotation=rotation)
    alignment = {"ha": "right", "rotation_mode": "anchor"} if rotation else {}
    for label, (_, font) in zip(axis.get_majorticklabels(), texts_and_fonts, strict=True):
        label.update(font | alignment)


def use_named_rows(axes: Axes, names: Sequence[str]) -> None:
    """For horizontal bars at 0, 1, 2 and so on: the first on top, each with its name."""
    axes.set_ylim(len(names) - 0.4, -0.6)  # 0.6 of a row beyond the middle of each end bar
    axes.grid(False, axis="y")
    use_named_ticks(axes.yaxis, names)


def use_integer_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(nbins=6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:,.0f}")


def use_log_scale_if_wide(axes: Axes, values: Array) -> None:
    """Makes the y axis logarithmic if the positive values span a wide range. Zeros then lie below the panel."""
    positive = values[values > 0]
    if not len(positive) or positive.max() < MIN_LOG_RATIO * positive.min():
        return
    low = math.log10(max(positive.min(), 1 / MAX_PLOTTABLE))
    high = math.log10(positive.max())
    decades = high - low
    margin = LOG_MARGIN_FRACTION * abs(decades) + MIN_LOG_MARGIN
    axes.set_ylim(10 ** (low - margin), 10 ** (high + margin))
    axes.set_yscale("log")
    axes.minorticks_off()

    decades_per_tick = max(math.ceil(decades / MAX_LOG_INTERVALS), 1)
    exponents = np.arange(math.floor(low), math.ceil(high) + 1, decades_per_tick)
    multiples = [1, 3] if decades < FEW_DECADES else [1]
    ticks = np.outer(10.0**exponents, multiples).ravel()
    is_in_view = np.abs(np.log10(ticks) - (low + high) / 2) <= decades / 2 + margin
    axes.set_yticks(ticks[is_in_view])
    axes.yaxis.set_major_formatter(_tick_text)


def _linear_tick_text(axis: Axis, value: float, tick_index: float) -> str:
    low, high = axis.get_view_interval()
    is_zero = abs(value) < ROUNDING_ERROR * abs(high - low)
    return _tick_text(0 if is_zero else value, tick_index)


def _tick_text(value: float, _tick_index: float) -> str:
    """Such as `0.25` or `1e6`. Matplotlib's formatters put a factor where the title is, or write slow mathtext."""
    text = f"{value:.7g}".replace("e-0", "e-").replace("e+0", "e")
    return text.replace("-", "\N{MINUS SIGN}")
