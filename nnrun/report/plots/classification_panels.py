"""The panels of fit.png for class targets: a confusion matrix, or bars of accuracy and MCC for many targets."""

import numpy as np
from matplotlib.axes import Axes

from nnrun.report.confusion import ConfusionMatrix
from nnrun.report.fonts import POINTS_PER_INCH
from nnrun.report.formatting import display_text
from nnrun.report.palette import FAINT, INK, PAPER
from nnrun.report.plots.axes_style import (
    FONT_SIZE,
    TICK_FONT_SIZE,
    X_LABEL_GAP,
    label_axes,
    use_named_rows,
    use_named_ticks,
)
from nnrun.report.plots.canvas import USUAL_MARGINS, Margins, text_inches
from nnrun.scoring.metrics import Metrics

# Characters, so that names leave most of the room to the data.
MAX_CLASS_NAME_LENGTH = 18
MAX_TARGET_NAME_LENGTH = 26

# A confusion matrix's cells.
RIGHT_RGB = (0.13, 0.4, 0.67)
WRONG_RGB = (0.84, 0.27, 0.17)
MAX_DARKNESS_FOR_INK = 0.6  # on a darker cell, the count is white
MAX_COUNT_FONT_SIZE = 11
DIGIT_WIDTH = 0.7  # in font sizes
COUNT_PADDING = 0.4  # in font sizes

# Its class names. Those below it slant if they are too wide for a cell.
SLANT_DEGREES = 40
SLANTED_HEIGHT = 0.65  # of a name's width: the sine of the slant
SLANTED_MARGIN = 0.7  # of a name's width: that, and a little to spare
# In inches:
MAX_ALWAYS_LEVEL_WIDTH = 0.25
NAME_GAP = 0.05  # between level names
Y_LABEL_CLEARANCE = 0.18  # from the names on the left to the axis's label
Y_LABEL_MARGIN = 0.5  # from those names to the panel's edge
TOP_MARGIN = 0.4

# The two bars of a target.
BAR_HEIGHT = 0.38  # of a row
ACCURACY_COLOUR = "#a9c7fa"
MCC_COLOUR = "#2166ac"


def confusion_margins(matrices: list[ConfusionMatrix]) -> Margins:
    """Margins with room for the class names of any of these matrices."""
    widest = max(_widest_name(matrix) for matrix in matrices)
    slanted_height = SLANTED_MARGIN * widest if widest > MAX_ALWAYS_LEVEL_WIDTH else 0
    return Margins(
        left=max(USUAL_MARGINS.left, widest + Y_LABEL_MARGIN),
        top=TOP_MARGIN,
        bottom=USUAL_MARGINS.bottom + slanted_height,
    )


def draw_confusion(axes: Axes, matrix: ConfusionMatrix, title: str) -> None:
    """Right answers are blue and mistakes red, each as dark as its fraction of the true class."""
    classes = len(matrix.classes)
    is_right = np.eye(classes, dtype=bool)
    darkness = np.where(is_right, matrix.fractions, np.sqrt(matrix.fractions))  # the root lets rare mistakes show
    full_colours = np.where(is_right[..., None], RIGHT_RGB, WRONG_RGB)
    colours = 1 - darkness[..., None] * (1 - full_colours)
    edges = np.arange(classes + 1) - 0.5
    axes.pcolormesh(edges, edges, colours, edgecolors=FAINT, linewidth=0.4, clip_on=False)
    axes.set_ylim(edges[-1], edges[0])
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)

    cell_inches = axes.bbox.width / axes.figure.dpi / classes
    digits = len(str(matrix.counts.max()))
    font_size = min(MAX_COUNT_FONT_SIZE, POINTS_PER_INCH * cell_inches / (DIGIT_WIDTH * digits + COUNT_PADDING))
    for true, predicted in np.argwhere(matrix.counts):
        colour = PAPER if darkness[true, predicted] > MAX_DARKNESS_FOR_INK else INK
        count = str(matrix.counts[true, predicted])
        axes.text(predicted, true, count, ha="center", va="center", size=font_size, color=colour)
    _label_confusion(axes, matrix, title, cell_inches)


def _label_confusion(axes: Axes, matrix: ConfusionMatrix, title: str, cell_inches: float) -> None:
    names = _class_names(matrix)
    widest = _widest_name(matrix)
    is_slanted = widest > max(cell_inches - NAME_GAP, MAX_ALWAYS_LEVEL_WIDTH)
    use_named_ticks(axes.xaxis, names, rotation=SLANT_DEGREES if is_slanted else 0)
    use_named_ticks(axes.yaxis, names)
    slanted_height = SLANTED_HEIGHT * widest if is_slanted else 0
    label_axes(
        axes,
        title,
        x_label="predicted",
        y_label="true",
        x_label_gap=X_LABEL_GAP + slanted_height,
        y_label_gap=widest + Y_LABEL_CLEARANCE,
    )


def _class_names(matrix: ConfusionMatrix) -> list[str]:
    return [display_text(name, MAX_CLASS_NAME_LENGTH) for name in matrix.classes]


def _widest_name(matrix: ConfusionMatrix) -> float:
    """In inches."""
    return max(text_inches(name, TICK_FONT_SIZE) for name in _class_names(matrix))


def draw_class_scores(axes: Axes, names: list[str], metrics_by_target: list[Metrics], title: str) -> None:
    """A row for each target, with bars of its accuracy and its MCC."""
    rows = np.arange(len(names))
    accuracies = [metrics["accuracy"] for metrics in metrics_by_target]
    mccs = [metrics["mcc"] for metrics in metrics_by_target]
    axes.barh(rows - BAR_HEIGHT / 2, accuracies, BAR_HEIGHT, color=ACCURACY_COLOUR, label="accuracy")
    axes.barh(rows + BAR_HEIGHT / 2, mccs, BAR_HEIGHT, color=MCC_COLOUR, label="MCC")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=FONT_SIZE, borderaxespad=0)
    axes.set_xlim(min(0, *mccs), 1)
    use_named_rows(axes, [display_text(name, MAX_TARGET_NAME_LENGTH) for name in names])
    label_axes(axes, title)
