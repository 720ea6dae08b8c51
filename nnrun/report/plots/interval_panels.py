"""Draws some rows' prediction intervals, in the order of their predictions, with the true values."""

import numpy as np

from nnrun.report.formatting import display_text
from nnrun.report.interval_checks import IntervalCheck
from nnrun.report.palette import ALARM, BUNDLE, INK, SPLITS
from nnrun.report.plots.axes_style import label_axes, use_integer_ticks
from nnrun.report.plots.canvas import PAGE_WIDTH, Canvas
from nnrun.report.plots.series import plottable, sampled_rows

DRAWN_COVERAGE = 0.9  # or the highest below it that the model can give
MAX_ROWS = 80  # so that each bar stands apart on a phone
MAX_NAME_LENGTH = 30
PANEL_HEIGHT = 3.2  # inches


def intervals_plot(checks: list[IntervalCheck]) -> Canvas | None:
    """A panel for each target. None if there are no `checks`."""
    by_target = {check.target: check for check in checks if check.coverage <= DRAWN_COVERAGE}
    if not by_target:
        return None
    canvas = Canvas("prediction intervals", PAGE_WIDTH, len(by_target) * PANEL_HEIGHT)
    canvas.add_legend_entry("prediction", INK)
    canvas.add_legend_entry("interval", BUNDLE, line="", marker="|")
    canvas.add_legend_entry("true value", SPLITS["train"], line="", marker="o")
    canvas.add_legend_entry("true value outside it", ALARM, line="", marker="D")
    for index, check in enumerate(by_target.values()):
        rows = sampled_rows(len(check.truth), MAX_ROWS)
        rows = rows[np.argsort(check.predicted[rows])]
        ranks = np.arange(1, len(rows) + 1)
        truth = plottable(check.truth[rows])
        is_inside = check.is_inside[rows]
        axes = canvas.add_panel(0, index * PANEL_HEIGHT, PAGE_WIDTH, PANEL_HEIGHT)
        axes.vlines(ranks, plottable(check.low[rows]), plottable(check.high[rows]), color=BUNDLE, linewidth=1.4)
        axes.plot(ranks, plottable(check.predicted[rows]), color=INK, linewidth=1)
        axes.plot(ranks[is_inside], truth[is_inside], "o", color=SPLITS["train"], markersize=3.5)
        axes.plot(ranks[~is_inside], truth[~is_inside], "D", color=ALARM, markersize=3.5)
        use_integer_ticks(axes.xaxis)
        title = f"{check.coverage:.0%} intervals of {len(rows):,} of the {len(check.truth):,} rows"
        label_axes(axes, title, "rows, by their prediction", display_text(check.target, MAX_NAME_LENGTH))
    return canvas
