"""The bar chart of `explain`."""

from typing import Any

import numpy as np

from nnrun.report.palette import INK, SPLITS
from nnrun.report.plots.sheet import TEXT, Sheet, drawable, name_panel, name_ticks
from nnrun.report.words import shown, text_width

MOST_BARS = 20
BAR, FRAME, BARS_WIDTH = 0.24, 0.95, 5.5  # inches


def importance_plot(inputs: list[dict[str, Any]], nodes: list[dict[str, Any]], title: str) -> bytes:
    """Each entry has `name`, `importance` and `std`; a node also `label` and `level`. Largest first."""
    parts = [("inputs", inputs, SPLITS["train"])] + [("nodes and groups", nodes, SPLITS["test"])] * bool(nodes)
    names = [[_name(entry) for entry in entries[:MOST_BARS]] for _, entries, _ in parts]
    left = 0.4 + max((text_width(name, TEXT - 0.5) for own in names for name in own), default=0) / 72
    sheet = Sheet(title, left + BARS_WIDTH, sum(FRAME + BAR * len(own) for own in names))
    top, has_spread = 0.0, False
    for (noun, entries, colour), own in zip(parts, names, strict=True):
        height, rows = FRAME + BAR * len(own), range(len(own))
        axes = sheet.panel(0, top, sheet.width, height, (left, 0.3, 0.35, 0.55))
        top += height
        values, spreads = (
            np.nan_to_num(drawable([entry.get(key) for entry in entries[:MOST_BARS]])) for key in ("importance", "std")
        )
        axes.barh(rows, values, 0.7, color=colour, alpha=0.8)
        if spreads.any():
            axes.hlines(rows, values - spreads, values + spreads, color=INK, linewidth=1.2)
            has_spread = True
        axes.set_ylim(len(own) - 0.4, -0.6)
        axes.grid(False, axis="y")
        name_ticks(axes.yaxis, rows, own)
        name_panel(axes, noun + f": the top {len(own)} of {len(entries):,}" * (len(entries) > len(own)), "importance")
    if has_spread:
        sheet.add_key("± one standard deviation", INK)
    return sheet.png()


def _name(entry: dict[str, Any]) -> str:
    name = shown(str(entry.get("label") or entry["name"]), 48)
    return f"{name} (level {entry['level']})" if entry.get("level") else name
