"""Draws what a model of one or two inputs answers everywhere, under its rows: a curve, or a map of regions."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator

from nnrun.arrays import Array
from nnrun.model import Model
from nnrun.report.formatting import display_text, number_text
from nnrun.report.palette import INK, LEVEL_COLOURS, REGION_COLOURS, SPLITS
from nnrun.report.plots.axes_style import label_axes
from nnrun.report.plots.canvas import LEGEND_ROW_HEIGHT, Canvas
from nnrun.report.plots.series import plottable, sampled_rows
from nnrun.scoring.metrics import ScoredRows

GRID_POINTS = {1: 300, 2: 64}  # along each input, by the number of inputs
MARGIN_FRACTION = 0.08  # of an input's range, shown beyond each end
MAX_DOTS = 600
MAX_LARGE_DOTS = 100
MAX_LABEL_LENGTH = 22
LEGEND_ENTRIES_PER_ROW = 4
REGION_OPACITY = 0.22
LEAST_SCORE = 1e-30  # so that every score has a logarithm
RUG_Y = -0.07  # where the rows lie under the classes' curves
TAIL_FRACTION = 0.01  # of the true values, left off at each end so that outliers do not set the levels


def can_draw_input_space(model: Model) -> bool:
    """Whether the inputs are one or two numbers that vary, and each class of the first target can have a colour."""
    inputs = model.encoder.inputs
    are_numbers = len(inputs.names) in GRID_POINTS and not inputs.categories and bool((inputs.low < inputs.high).all())
    return are_numbers and len(model.encoder.targets[0].classes) <= len(REGION_COLOURS)


class InputSpace:
    """A grid over the inputs' ranges, and some of the `scored` rows. It shows the model's first target."""

    def __init__(self, model: Model, scored: ScoredRows) -> None:
        self.inputs = model.encoder.inputs
        self.target = model.encoder.targets[0]
        self.ticks = [self._ticks(column) for column in range(len(self.inputs.names))]
        self.grid = np.column_stack([values.ravel() for values in np.meshgrid(*self.ticks)])
        rows = sampled_rows(len(scored.truth), MAX_DOTS)
        self.points = plottable(scored.raw[rows])
        self.truth = plottable(scored.truth[rows, 0])
        self.is_map = len(self.ticks) == 2
        self.levels = self._levels() if self.is_map and not self.target.classes else np.zeros(0)

    def _ticks(self, column: int) -> Array:
        low, high = self.inputs.low[column], self.inputs.high[column]
        margin = MARGIN_FRACTION * (high - low)
        start = low if column in self.inputs.logs else low - margin
        return np.asarray(np.linspace(start, high + margin, GRID_POINTS[len(self.inputs.names)]))

    def _levels(self) -> Array:
        """Round numbers that part the target's range among the colours. The first and last colours are open-ended."""
        low, high = np.nanquantile(self.truth, [TAIL_FRACTION, 1 - TAIL_FRACTION])
        return np.asarray(MaxNLocator(len(LEVEL_COLOURS) - 1, min_n_ticks=3).tick_values(low, high))[1:-1]

    @property
    def _groups(self) -> list[tuple[str, str]]:
        """The name and colour of each class, or of each band between the levels. A curve of a number has none."""
        if self.target.classes:
            return list(zip(self.target.class_names, REGION_COLOURS, strict=False))
        if not len(self.levels):
            return []
        texts = [number_text(level) for level in self.levels]
        names = [f"under {texts[0]}", *(f"{low} to {high}" for low, high in pairwise(texts)), f"over {texts[-1]}"]
        picks = np.linspace(0, len(LEVEL_COLOURS) - 1, len(names)).round().astype(int)
        return [(name, LEVEL_COLOURS[pick]) for name, pick in zip(names, picks, strict=True)]

    @property
    def legend_height(self) -> float:
        """Inches that the legend needs below the canvas's header."""
        return LEGEND_ROW_HEIGHT * (max(len(self._groups) - 1, 0) // LEGEND_ENTRIES_PER_ROW)

    def add_legend(self, canvas: Canvas) -> None:
        for index, (name, colour) in enumerate(self._groups):
            if index and index % LEGEND_ENTRIES_PER_ROW == 0:
                canvas.start_legend_row(LEGEND_ROW_HEIGHT)
            canvas.add_legend_entry(display_text(name, MAX_LABEL_LENGTH), colour, line="", marker="o")
        if not self._groups:
            canvas.add_legend_entry("train rows", SPLITS["train"], line="", marker="o")
            canvas.add_legend_entry("prediction", INK)

    def draw(self, axes: Axes, outputs: Array, title: str) -> None:
        """`outputs` are the points of `grid` x output neurons."""
        names = [
            display_text(name, MAX_LABEL_LENGTH) + (" (s since 1970)" if column in self.inputs.dates else "")
            for column, name in enumerate(self.inputs.names)
        ]
        outputs = plottable(outputs)
        if self.is_map:
            draw_map = self._draw_class_regions if self.target.classes else self._draw_levels
            draw_map(axes, outputs)
            axes.set_ylim(*self.ticks[1][[0, -1]])
        elif self.target.classes:
            self._draw_class_curves(axes, outputs)
            names.append("probability" if self.target.gives_probabilities else "score")
        else:
            self._draw_curve(axes, outputs)
            names.append(display_text(self.target.name, MAX_LABEL_LENGTH))
        axes.set_xlim(*self.ticks[0][[0, -1]])
        label_axes(axes, title, x_label=names[0], y_label=names[1])

    def _draw_dots(self, axes: Axes, colour: str, x: Array, y: Array) -> None:
        size = 5.5 if len(self.truth) <= MAX_LARGE_DOTS else 3.2
        axes.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=0.85)

    def _draw_curve(self, axes: Axes, outputs: Array) -> None:
        self._draw_dots(axes, SPLITS["train"], self.points[:, 0], self.truth)
        axes.set_ylim(axes.get_ylim())  # the rows alone set the scale, so that all stages share it
        axes.plot(self.ticks[0], self.target.decide(outputs), color=INK, linewidth=1.8)

    def _draw_class_curves(self, axes: Axes, outputs: Array) -> None:
        scores = self.target.scores(outputs)
        for index, (_, colour) in enumerate(self._groups):
            x = self.points[self.truth == index, 0]
            self._draw_dots(axes, colour, x, np.full(len(x), RUG_Y))
            axes.plot(self.ticks[0], scores[:, index], color=colour, linewidth=1.8)
        axes.set_ylim(2 * RUG_Y, 1 - RUG_Y)

    def _draw_class_regions(self, axes: Axes, outputs: Array) -> None:
        """A class's region is where it leads all others. Between the grid's points, a logarithm runs straightest."""
        scores = np.log(np.fmax(self.target.scores(outputs) / self.target.divisors, LEAST_SCORE))
        for index, (_, colour) in enumerate(self._groups):
            lead = self._on_grid(scores[:, index] - np.delete(scores, index, axis=1).max(axis=1))
            if lead.max() > 0:
                axes.contourf(*self.ticks, lead, [0, lead.max()], colors=[to_rgba(colour, REGION_OPACITY)])
            if lead.min() < 0 < lead.max() and index:  # the other classes' borders make up the first one's
                axes.contour(*self.ticks, lead, [0], colors=INK, linewidths=1)
            self._draw_dots(axes, colour, *self.points[self.truth == index].T)

    def _draw_levels(self, axes: Axes, outputs: Array) -> None:
        colours = [colour for _, colour in self._groups]
        if not colours:  # the target is constant
            return
        predicted = self._on_grid(self.target.decide(outputs))
        fills = [to_rgba(colour, 2 * REGION_OPACITY) for colour in colours]
        axes.contourf(*self.ticks, predicted, [-np.inf, *self.levels, np.inf], colors=fills)
        bands = np.digitize(self.truth, self.levels)
        for index, colour in enumerate(colours):
            self._draw_dots(axes, colour, *self.points[bands == index].T)

    def _on_grid(self, values: Array) -> Array:
        return values.reshape(len(self.ticks[1]), len(self.ticks[0]))
