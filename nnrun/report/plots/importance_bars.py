"""Draws the bar chart of `nnrun explain`: the most important inputs and, under them, nodes and groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nnrun.arrays import Array
from nnrun.report.formatting import display_text
from nnrun.report.palette import INK, SPLITS
from nnrun.report.plots.axes_style import TICK_FONT_SIZE, label_axes, use_named_rows
from nnrun.report.plots.canvas import Canvas, Margins, text_inches
from nnrun.report.plots.series import plottable

MAX_BARS = 20  # in a panel, so that both fit on a screen
MAX_NAME_LENGTH = 48  # characters; the names of pathways are long

# In inches.
ROW_HEIGHT = 0.24
PANEL_PADDING = 0.95  # all of a panel's height but its rows
WIDTH_RIGHT_OF_NAMES = 5.5
NAMES_PADDING = 0.4


@dataclass(frozen=True)
class _BarPanel:
    title: str
    colour: str
    names: list[str]
    importances: Array
    deviations: Array  # 0 where none is known

    @property
    def height(self) -> float:
        return PANEL_PADDING + ROW_HEIGHT * len(self.names)


def importance_plot(inputs: list[dict[str, Any]], nodes: list[dict[str, Any]], title: str) -> bytes:
    """The bytes of a PNG. Each entry has `name`, `importance` and `std`; a node also `label` and `level`.

    Both lists come with the most important first. `nodes` may be empty.
    """
    panels = [_bar_panel("inputs", inputs, SPLITS["train"])]
    if nodes:
        panels.append(_bar_panel("nodes and groups", nodes, SPLITS["test"]))
    name_widths = [text_inches(name, TICK_FONT_SIZE) for panel in panels for name in panel.names]
    margins = Margins(left=NAMES_PADDING + max(name_widths, default=0), top=0.3, right=0.35)
    canvas = Canvas(title, margins.left + WIDTH_RIGHT_OF_NAMES, sum(panel.height for panel in panels))
    top = 0.0
    for panel in panels:
        _draw_bars(canvas.add_panel(0, top, canvas.width, panel.height, margins), panel)
        top += panel.height
    if any(panel.deviations.any() for panel in panels):
        canvas.add_legend_entry("± one standard deviation", INK)
    return canvas.png()


def _bar_panel(title: str, entries: list[dict[str, Any]], colour: str) -> _BarPanel:
    shown = entries[:MAX_BARS]
    if len(shown) < len(entries):
        title += f": the top {len(shown)} of {len(entries):,}"
    return _BarPanel(
        title=title,
        colour=colour,
        names=[_bar_name(entry) for entry in shown],
        importances=np.nan_to_num(plottable([entry.get("importance") for entry in shown])),
        deviations=np.nan_to_num(plottable([entry.get("std") for entry in shown])),
    )


def _bar_name(entry: dict[str, Any]) -> str:
    name = display_text(str(entry.get("label") or entry["name"]), MAX_NAME_LENGTH)
    return f"{name} (level {entry['level']})" if entry.get("level") else name


def _draw_bars(axes: Axes, panel: _BarPanel) -> None:
    rows = range(len(panel.names))
    axes.barh(rows, panel.importances, height=0.7, color=panel.colour, alpha=0.8)
    if panel.deviations.any():
        lows = panel.importances - panel.deviations
        highs = panel.importances + panel.deviations
        axes.hlines(rows, lows, highs, color=INK, linewidth=1.2)
    use_named_rows(axes, panel.names)
    label_axes(axes, panel.title, x_label="importance")
