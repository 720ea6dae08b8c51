"""Draws the loss curves of all the candidates of a comparison: a colour for each, and a line for each fold."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import LineStyleType

from nnrun.report.formatting import display_text
from nnrun.report.loss_history import LossHistory
from nnrun.report.plots.axes_style import label_axes, use_integer_ticks, use_log_scale_if_wide
from nnrun.report.plots.canvas import PAGE_WIDTH, Canvas
from nnrun.report.plots.series import plottable

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")  # Okabe and Ito's
LINE_STYLES: tuple[LineStyleType, ...] = ("-", "--", ":", "-.")
PANEL_HEIGHT = 3.6  # inches
LEGEND_ROW_HEIGHT = 0.2
LONGEST_NAME = 120  # characters that fit across the page
MOST_LINEAR_EPOCHS = 30  # beyond, a logarithmic axis shows short and long runs alike


def comparison_plot(histories: Mapping[str, Sequence[LossHistory]], title: str) -> bytes:
    """The bytes of a PNG. `histories` holds each candidate's folds under its name, best first."""
    legend_height = LEGEND_ROW_HEIGHT * (len(histories) - 1)
    canvas = Canvas(title, PAGE_WIDTH, legend_height + PANEL_HEIGHT)
    training = canvas.add_panel(0, legend_height, PAGE_WIDTH / 2, PANEL_HEIGHT)
    held_out = canvas.add_panel(PAGE_WIDTH / 2, legend_height, PAGE_WIDTH / 2, PANEL_HEIGHT)
    label_axes(training, title="training rows", x_label="epoch", y_label="loss")
    label_axes(held_out, title="held-out rows", x_label="epoch")

    looks = cycle(product(LINE_STYLES, COLOURS))
    for rank, (name, folds) in enumerate(histories.items()):
        line, colour = next(looks)
        if rank:
            canvas.start_legend_row(LEGEND_ROW_HEIGHT)
        canvas.add_legend_entry(display_text(name, LONGEST_NAME), colour, line)
        for fold in folds:
            for axes, losses in ((training, fold.training), (held_out, fold.held_out)):
                axes.plot(
                    fold.epochs,
                    plottable(losses),
                    color=colour,
                    linestyle=line,
                    linewidth=1,
                    alpha=0.75,
                    marker="o",
                    markevery=[-1],
                    markersize=3.5,
                    zorder=2 + 1 / (1 + rank),  # the best lies on top
                )

    all_folds = [fold for folds in histories.values() for fold in folds]
    last_epoch = max(int(fold.epochs[-1]) for fold in all_folds)
    for axes in (training, held_out):
        _scale_epochs(axes, last_epoch)
    use_log_scale_if_wide(training, plottable(np.concatenate([fold.training for fold in all_folds])))
    use_log_scale_if_wide(held_out, plottable(np.concatenate([fold.held_out for fold in all_folds])))
    return canvas.png()


def _scale_epochs(axes: Axes, last_epoch: int) -> None:
    if last_epoch <= MOST_LINEAR_EPOCHS:
        use_integer_ticks(axes.xaxis)
        return
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)  # linear from 0 to 1, so that the start has a place
    axes.set_xlim(0, 1.3 * last_epoch)
    axes.xaxis.set_major_formatter("{x:,.0f}")
