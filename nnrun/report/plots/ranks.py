"""Panels that show how much the random start matters."""

from typing import Any

import numpy as np

from nnrun.report.palette import PANEL, SPLITS
from nnrun.report.plots.loss import PREFIXES, extremes
from nnrun.report.plots.sheet import Sheet, count_along, drawable, name_panel, scale_to_suit

HEIGHT = 2.9


def draw_ranks(sheet: Sheet, top: float, restarts: list[dict[str, Any]]) -> None:
    """Loss, and MCC or RMSE, against the restart's rank. `restarts` come best first."""
    score = "mcc" if restarts[0].get("mcc") is not None else "rmse"
    kept = sum(bool(row.get("kept")) for row in restarts)
    is_shaded = 1 < kept < len(restarts)
    across = f"rank among {len(restarts):,} restarts" + f" (shaded: the {kept:,} kept)" * is_shaded
    for place, (key, name) in enumerate((("loss", "loss"), (score, score.upper()))):
        axes = sheet.panel(place * sheet.width / 2, top, sheet.width / 2, HEIGHT)
        series = {
            split: drawable([row.get(prefix + key) for row in restarts])
            for split, prefix in PREFIXES.items()
            if prefix + key in restarts[0]
        }
        # Later splits are drawn smaller, so that equal values hide nothing.
        for shrink, (split, values) in enumerate(series.items()):
            ranks, size = extremes(values), (6 if len(restarts) <= 40 else 4) * 0.65**shrink
            axes.plot(ranks + 1, values[ranks], "o", color=SPLITS[split], markersize=size, markeredgewidth=0)
        if is_shaded:
            axes.axvspan(0.5, kept + 0.5, color=PANEL, zorder=0)
        if key != "mcc" and series:
            scale_to_suit(axes, np.concatenate(list(series.values())))
        axes.set_xlim(0.5 - 0.02 * len(restarts), 0.5 + 1.02 * len(restarts))
        count_along(axes.xaxis)
        name_panel(axes, f"{name} of each restart", across, name)
