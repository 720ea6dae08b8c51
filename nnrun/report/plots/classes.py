"""Panels for targets that are classes."""

import numpy as np
from matplotlib.axes import Axes

from nnrun.report.confusion import Confusion
from nnrun.report.palette import FAINT, INK, PAPER
from nnrun.report.plots.sheet import TEXT, Margins, name_panel, name_ticks
from nnrun.report.words import shown, text_width
from nnrun.scoring.metrics import Metrics

CLASS_LETTERS = 18


def _names(confusion: Confusion) -> tuple[list[str], float]:
    """The classes, and the inches that the longest takes."""
    names = [shown(name, CLASS_LETTERS) for name in confusion.classes]
    return names, max(text_width(name, TEXT - 0.5) for name in names) / 72


def confusion_margins(confusion: Confusion) -> Margins:
    longest = _names(confusion)[1]
    return max(0.85, longest + 0.5), 0.4, 0.25, 0.55 + 0.7 * longest * (longest > 0.25)


def draw_confusion(axes: Axes, confusion: Confusion, title: str) -> None:
    """Right answers are blue and mistakes red, each as dark as its share of the true class."""
    count, (names, longest) = len(confusion.classes), _names(confusion)
    is_right = np.eye(count, dtype=bool)
    # The root lets rare mistakes show.
    strength = np.where(is_right, confusion.shares, np.sqrt(confusion.shares))
    ink = np.where(is_right[..., None], (0.13, 0.4, 0.67), (0.84, 0.27, 0.17))
    edges = np.arange(count + 1) - 0.5
    axes.pcolormesh(edges, edges, 1 - strength[..., None] * (1 - ink), edgecolors=FAINT, linewidth=0.4, clip_on=False)
    axes.set_ylim(count - 0.5, -0.5)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    cell = axes.bbox.width / axes.figure.dpi / count
    size = min(11, 72 * cell / (0.7 * len(str(confusion.counts.max())) + 0.4))
    for true, predicted in np.argwhere(confusion.counts):
        colour = PAPER if strength[true, predicted] > 0.6 else INK
        number = str(confusion.counts[true, predicted])
        axes.text(predicted, true, number, ha="center", va="center", size=size, color=colour)
    slanted = longest > max(cell - 0.05, 0.25)
    name_ticks(axes.xaxis, range(count), names, 40 * slanted)
    name_ticks(axes.yaxis, range(count), names)
    name_panel(axes, title, "predicted", "true", (0.27 + 0.65 * longest * slanted, longest + 0.18))


def draw_labels(axes: Axes, names: list[str], each: list[Metrics], title: str) -> None:
    """Many class targets side by side: a row each, with its accuracy and MCC."""
    rows = np.arange(len(names))
    for shift, key, colour in ((-0.19, "accuracy", "#a9c7fa"), (0.19, "mcc", "#2166ac")):
        axes.barh(rows + shift, [own[key] for own in each], 0.38, color=colour, label=key.replace("mcc", "MCC"))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=TEXT, borderaxespad=0)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlim=(min(0, *(own["mcc"] for own in each)), 1))
    axes.grid(False, axis="y")
    name_ticks(axes.yaxis, range(len(names)), [shown(name, 26) for name in names])
    name_panel(axes, title)
