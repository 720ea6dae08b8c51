"""The panels of fit.png that compare the restarts, and so show how much the random start matters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nnrun.report.palette import PANEL, SPLITS
from nnrun.report.plots.axes_style import label_axes, use_integer_ticks, use_log_scale_if_wide
from nnrun.report.plots.canvas import Canvas
from nnrun.report.plots.series import SPLIT_PREFIXES, plottable, thinned_indexes

HEIGHT = 2.9  # inches
RANK_PADDING = 0.02  # of the x axis, left free at each end so that no dot is cut
MAX_LARGE_DOTS = 40  # more would touch
DOT_SHRINKAGE = 0.65  # each split's dots are smaller than the last's, so that equal values hide nothing


def draw_restarts(canvas: Canvas, top: float, restarts: list[dict[str, Any]]) -> None:
    """Two panels side by side: the loss, and MCC or RMSE, against the restart's rank. `restarts` come best first."""
    score = "mcc" if restarts[0].get("mcc") is not None else "rmse"
    width = canvas.width / 2
    _draw_metric(canvas.add_panel(0, top, width, HEIGHT), restarts, metric="loss", label="loss")
    _draw_metric(canvas.add_panel(width, top, width, HEIGHT), restarts, metric=score, label=score.upper())


def _draw_metric(axes: Axes, restarts: list[dict[str, Any]], metric: str, label: str) -> None:
    count = len(restarts)
    by_split = {
        split: plottable([row.get(prefix + metric) for row in restarts])
        for split, prefix in SPLIT_PREFIXES.items()
        if prefix + metric in restarts[0]
    }
    largest_dot = 6 if count <= MAX_LARGE_DOTS else 4
    for position, (split, values) in enumerate(by_split.items()):
        drawn = thinned_indexes(values)
        size = largest_dot * DOT_SHRINKAGE**position
        axes.plot(drawn + 1, values[drawn], "o", color=SPLITS[split], markersize=size, markeredgewidth=0)

    x_label = f"rank among {count:,} restarts"
    kept = sum(bool(row.get("kept")) for row in restarts)
    if 1 < kept < count:
        axes.axvspan(0.5, kept + 0.5, color=PANEL, zorder=0)
        x_label += f" (shaded: the {kept:,} kept)"
    if metric != "mcc" and by_split:
        use_log_scale_if_wide(axes, np.concatenate(list(by_split.values())))
    axes.set_xlim(0.5 - RANK_PADDING * count, 0.5 + (1 + RANK_PADDING) * count)
    use_integer_ticks(axes.xaxis)
    label_axes(axes, f"{label} of each restart", x_label, y_label=label)
