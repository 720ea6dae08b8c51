"""Draws a pruned network's error against its size, beside the full model's error."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnrun.report.palette import ALARM, MUTED, SPLITS
from nnrun.report.plots.axes_style import label_axes, use_integer_ticks, use_log_scale_if_wide
from nnrun.report.plots.canvas import PAGE_WIDTH, Canvas
from nnrun.report.plots.series import plottable

ERROR_HEIGHT = 3.6  # inches
COUNT_HEIGHT = 2.0
ROWS_WORDS = {
    "folds": "on held-out folds of the training rows",
    "validation": "on the validation rows",
    "seen": "on rows that the full model may have been trained on",
}


def size_plot(pruning: Mapping[str, Any], title: str) -> Canvas:
    """`pruning` is that entry of summary.json."""
    path = pruning["path"]
    links = np.array([row["links"] for row in path])
    errors = plottable(np.array([row["error"] for row in path], np.float64))
    chosen = next(index for index, row in enumerate(path) if row["chosen"])
    teacher = pruning["teacher"]

    canvas = Canvas(title, PAGE_WIDTH, ERROR_HEIGHT + COUNT_HEIGHT)
    top = canvas.add_panel(0, 0, PAGE_WIDTH, ERROR_HEIGHT)
    label_axes(top, title=ROWS_WORDS[pruning["judged_on"]], y_label=pruning["error_name"])
    top.plot(links, errors, color=SPLITS["train"], marker="o", markersize=3.5)
    canvas.add_legend_entry("pruned", SPLITS["train"], marker="o")
    top.plot(links[chosen], errors[chosen], color=ALARM, marker="D", markersize=7)
    canvas.add_legend_entry("chosen", ALARM, "none", marker="D")
    top.axhline(teacher["error"], color=SPLITS["test"], linestyle="--", linewidth=1.2)
    canvas.add_legend_entry(f"full model, {teacher['links']:,} links", SPLITS["test"], "--")
    if pruning["error_limit"] is not None:
        top.axhline(pruning["error_limit"], color=MUTED, linestyle=":", linewidth=1.2)
        canvas.add_legend_entry("tolerance", MUTED, ":")
    use_log_scale_if_wide(top, np.append(errors, teacher["error"]))

    bottom = canvas.add_panel(0, ERROR_HEIGHT, PAGE_WIDTH, COUNT_HEIGHT)
    label_axes(bottom, title="input columns that are still read", x_label="links")
    bottom.plot(links, [row["inputs"] for row in path], color=SPLITS["train"], marker="o", markersize=3.5)
    bottom.plot(links[chosen], path[chosen]["inputs"], color=ALARM, marker="D", markersize=7)
    bottom.set_ylim(0, 1.1 * path[0]["inputs"])
    use_integer_ticks(bottom.yaxis)
    for axes in (top, bottom):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
    return canvas
