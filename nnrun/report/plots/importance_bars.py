"""Draws the bar chart of `nnrun explain`: the most important inputs and, under them, nodes and groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from nnrun.arrays import Array
from nnrun.report.fonts import text_and_font
from nnrun.report.formatting import display_text
from nnrun.report.palette import INK, MUTED, SPLITS
from nnrun.report.picture_formats import PictureFormat
from nnrun.report.plots.axes_style import TICK_FONT_SIZE, label_axes, use_named_rows
from nnrun.report.plots.canvas import LEGEND_ROW_HEIGHT, Canvas, Margins, text_inches
from nnrun.report.plots.node_status import NODE_COLOUR, STATUSES, Entry, is_significant, label_of, q_text, status_of
from nnrun.report.plots.series import plottable

MAX_BARS = 20  # in a panel, so that both fit on a screen
MAX_NAME_LENGTH = 48  # characters; the names of pathways are long

# In inches.
ROW_HEIGHT = 0.24
PANEL_PADDING = 0.95  # all of a panel's height but its rows
WIDTH_RIGHT_OF_NAMES = 5.5
NAMES_PADDING = 0.4
Q_WIDTH = 1.0


@dataclass(frozen=True)
class _BarPanel:
    title: str
    colour: str
    entries: Sequence[Entry]
    measure: str  # the key that the bars show

    @property
    def height(self) -> float:
        return PANEL_PADDING + ROW_HEIGHT * len(self.entries)

    @property
    def names(self) -> list[str]:
        return [_bar_name(entry) for entry in self.entries]

    @property
    def has_q(self) -> bool:
        return any(entry.get("q") is not None for entry in self.entries)

    @property
    def deviations(self) -> Array:
        """Of the importances. A score has none."""
        return self.values_of("std") if self.measure == "importance" else np.zeros(len(self.entries))

    def values_of(self, key: str) -> Array:
        """0 where none is known."""
        values: Array = np.nan_to_num(plottable([entry.get(key) for entry in self.entries]))
        return values


def importance_plot(
    inputs: Sequence[Entry], nodes: Sequence[Entry], title: str, format: PictureFormat = "png"
) -> bytes:
    """Each entry has `name`, `importance` and `std`; a node also `label` and `level`.

    Nodes that have a `score` show that instead, and are marked by their `q` and `inherits`. Both lists come with the
    best first. `nodes` may be empty.
    """
    panels = [_bar_panel("inputs", inputs, SPLITS["train"])]
    if nodes:
        panels.append(_bar_panel("nodes and groups", nodes, NODE_COLOUR))
    has_q = panels[-1].has_q
    name_widths = [text_inches(name, TICK_FONT_SIZE) for panel in panels for name in panel.names]
    margins = Margins(left=NAMES_PADDING + max(name_widths, default=0), top=0.3, right=Q_WIDTH if has_q else 0.35)
    has_deviations = any(panel.deviations.any() for panel in panels)
    top = LEGEND_ROW_HEIGHT if has_q and has_deviations else 0
    canvas = Canvas(title, margins.left + WIDTH_RIGHT_OF_NAMES, top + sum(panel.height for panel in panels))
    for panel in panels:
        _draw_bars(canvas.add_panel(0, top, canvas.width, panel.height, margins), panel)
        top += panel.height
    if has_deviations:
        canvas.add_legend_entry("± one standard deviation", INK)
        canvas.start_legend_row(LEGEND_ROW_HEIGHT)
    if has_q:
        for status in STATUSES:
            canvas.add_legend_box(status.legend, status.bar_style)
    return canvas.render(format)


def _bar_panel(title: str, entries: Sequence[Entry], colour: str) -> _BarPanel:
    shown = entries[:MAX_BARS]
    if len(shown) < len(entries):
        title += f": the top {len(shown)} of {len(entries):,}"
    has_scores = any(entry.get("score") is not None for entry in shown)
    return _BarPanel(title, colour, shown, measure="score" if has_scores else "importance")


def _bar_name(entry: Entry) -> str:
    name = display_text(label_of(entry), MAX_NAME_LENGTH)
    return f"{name} (level {entry['level']})" if entry.get("level") else name


def _draw_bars(axes: Axes, panel: _BarPanel) -> None:
    rows = range(len(panel.entries))
    values = panel.values_of(panel.measure)
    bars = axes.barh(rows, values, height=0.7, color=panel.colour, alpha=0.8)
    if panel.deviations.any():
        axes.hlines(rows, values - panel.deviations, values + panel.deviations, color=INK, linewidth=1.2)
    if panel.has_q:
        for row, entry in enumerate(panel.entries):
            bars[row].set(**status_of(entry).bar_style)
            text, font = text_and_font(q_text(entry), TICK_FONT_SIZE)
            colour = INK if is_significant(entry) else MUTED
            axes.text(1.02, row, text, color=colour, va="center", transform=axes.get_yaxis_transform(), **font)
    use_named_rows(axes, panel.names)
    label_axes(axes, panel.title, x_label=panel.measure)
