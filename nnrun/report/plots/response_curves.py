"""Draws response curves: a panel for each input column and target, with a histogram of the rows along its foot."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateFormatter, AutoDateLocator, date2num
from matplotlib.ticker import LogLocator

from nnrun.arrays import Array
from nnrun.data.cells import as_dates
from nnrun.errors import counted
from nnrun.explaining.responses import ResponseCurve, ResponseCurves, ResponseOutput
from nnrun.report.formatting import display_text, number_text
from nnrun.report.palette import BUNDLE, CLASS_COLOURS, INK, MUTED
from nnrun.report.picture_formats import PictureFormat
from nnrun.report.plots.axes_style import (
    FEW_DECADES,
    FONT_SIZE,
    MIN_LOG_RATIO,
    TICK_FONT_SIZE,
    X_LABEL_GAP,
    Y_LABEL_GAP,
    label_axes,
    use_named_ticks,
)
from nnrun.report.plots.canvas import LEGEND_ROW_HEIGHT, PAGE_WIDTH, USUAL_MARGINS, Canvas, Margins, text_inches
from nnrun.report.plots.series import plottable

PANELS_ACROSS = 3
CLASSES_ACROSS = 3  # in the legend
MAX_TARGETS = 4
MAX_COLUMNS = 24  # about two pages for each target
SINGLE_ROWS_PER_CLASS = 3  # with several classes, more would hide the means
MAX_MARKED_POINTS = 12  # a grid of so few values shows each
CLASS_MARKERS = "os^Dv*"  # one for each of CLASS_COLOURS, for print in grey
HISTOGRAM_FRACTION = 0.12  # of a panel's height
BAR_GAP_FRACTION = 0.075  # of a bin, left free on each side of its bar
Y_MARGIN_FRACTION = 0.05
HISTOGRAM_COLOUR = (BUNDLE, 0.6)  # with its opacity
SINGLE_ROW_OPACITY = 0.3
NAME_ROTATION = 65  # degrees

# In characters.
MAX_LABEL_LENGTH = 26
MAX_DATE_CHARACTERS = 20  # of all the dates along an axis
MAX_NAME_LENGTH = 14  # of a category

# In inches.
PANEL_HEIGHT = 2.3
PANEL_WIDTH = PAGE_WIDTH / PANELS_ACROSS
DATE_TICKS_WIDTH = 0.25  # more than a number's


class _Line(NamedTuple):
    output: ResponseOutput
    place: int  # in `ResponseCurves.outputs`
    colour: str
    marker: str


@dataclass(frozen=True)
class _TargetLines:
    """What is drawn for one target: a line, or one for each class."""

    lines: list[_Line]
    omitted: int  # classes

    @property
    def first(self) -> ResponseOutput:
        return self.lines[0].output

    @property
    def y_label(self) -> str:
        name = self.first.name if len(self.lines) == 1 else self.first.target
        if self.first.class_name is not None:
            name = f"P({name})" if self.first.kind == "probability" else f"score of {name}"
        return display_text(name, MAX_LABEL_LENGTH)


def response_plot(responses: ResponseCurves, title: str, format: PictureFormat = "png") -> bytes:
    return response_canvas(responses, title).render(format)


def response_canvas(responses: ResponseCurves, title: str) -> Canvas:
    """A target's panels share their y scale, so that the sizes of the responses can be compared."""
    curves = responses.curves[:MAX_COLUMNS]
    names = list(dict.fromkeys(output.target for output in responses.outputs))
    targets = [_lines_of(responses, name) for name in names[:MAX_TARGETS]]
    omissions = (
        (len(responses.curves) - len(curves), "more input"),
        (len(names) - len(targets), "more target"),
        (sum(target.omitted for target in targets), "flatter class curve"),
    )
    omitted = [counted(count, noun) for count, noun in omissions if count]
    notes = [f"Not shown: {', '.join(omitted)}."] if omitted else []
    class_rows = _class_legend(targets)
    rows = [curves[first : first + PANELS_ACROSS] for first in range(0, len(curves), PANELS_ACROSS)]
    row_heights = [PANEL_HEIGHT + max(map(_names_height, row)) for row in rows]
    top = (len(class_rows) + len(notes)) * LEGEND_ROW_HEIGHT
    canvas = Canvas(title, PAGE_WIDTH, top + len(targets) * sum(row_heights))
    _add_legend(canvas, responses, class_rows, notes)
    for target in targets:
        y_limits = _y_limits(curves, target)
        ticks_width = DATE_TICKS_WIDTH if target.first.kind == "date" else 0
        for row, height in zip(rows, row_heights, strict=True):
            bottom = USUAL_MARGINS.bottom + height - PANEL_HEIGHT
            margins = Margins(left=USUAL_MARGINS.left + ticks_width, top=0.25, bottom=bottom)
            width = PAGE_WIDTH / len(rows[0])
            for place, curve in enumerate(row):
                axes = canvas.add_panel(place * width, top, width, height, margins)
                _draw_panel(axes, curve, target, y_limits)
                label_axes(
                    axes,
                    x_label=_x_label(curve),
                    y_label="" if place else target.y_label,
                    x_label_gap=X_LABEL_GAP + _names_height(curve),
                    y_label_gap=Y_LABEL_GAP + ticks_width,
                )
            top += height
    return canvas


def _lines_of(responses: ResponseCurves, target: str) -> _TargetLines:
    """Of many classes, those that respond most."""
    places = [place for place, output in enumerate(responses.outputs) if output.target == target]
    ranges = np.zeros(len(responses.outputs))
    for curve in responses.curves:
        if len(curve.grid):
            ranges += np.ptp(np.nan_to_num(plottable(curve.mean)), axis=0)
    shown = sorted(sorted(places, key=lambda place: -ranges[place])[: len(CLASS_COLOURS)])
    colours = CLASS_COLOURS if len(shown) > 1 else (INK,)
    lines = [
        _Line(responses.outputs[place], place, colour, marker)
        for place, colour, marker in zip(shown, colours, CLASS_MARKERS, strict=False)
    ]
    return _TargetLines(lines, omitted=len(places) - len(shown))


def _class_legend(targets: list[_TargetLines]) -> list[list[_Line]]:
    """The legend's rows after the first."""
    classes = [line for target in targets if len(target.lines) > 1 for line in target.lines]
    return [classes[first : first + CLASSES_ACROSS] for first in range(0, len(classes), CLASSES_ACROSS)]


def _add_legend(canvas: Canvas, responses: ResponseCurves, class_rows: list[list[_Line]], notes: list[str]) -> None:
    canvas.add_legend_entry(f"mean of {counted(responses.rows, 'row')}", INK)
    canvas.add_legend_box("single rows", {"facecolor": (INK, SINGLE_ROW_OPACITY), "linewidth": 0}, height=0.012)
    if any(curve.mean_if_missing is not None for curve in responses.curves):
        canvas.add_legend_entry("mean if missing", INK, line=":")
    canvas.add_legend_box("where the rows lie", {"facecolor": HISTOGRAM_COLOUR, "linewidth": 0})
    for row in class_rows:
        canvas.start_legend_row(LEGEND_ROW_HEIGHT)
        for line in row:
            canvas.add_legend_entry(display_text(line.output.name, MAX_LABEL_LENGTH), line.colour, marker=line.marker)
    for note in notes:
        canvas.start_legend_row(LEGEND_ROW_HEIGHT)
        canvas.add_legend_note(note)


def _category_names(curve: ResponseCurve) -> list[str]:
    return [display_text(name, MAX_NAME_LENGTH) for name in curve.categories]


def _names_height(curve: ResponseCurve) -> float:
    """The extra inches that the categories' names need, at a slant. 0 if they fit side by side."""
    widest = max((text_inches(name, TICK_FONT_SIZE) for name in _category_names(curve)), default=0)
    if widest * len(curve.categories) < PANEL_WIDTH - USUAL_MARGINS.left - USUAL_MARGINS.right:
        return 0
    return widest * math.sin(math.radians(NAME_ROTATION))


def _x_label(curve: ResponseCurve) -> str:
    if not curve.omitted_categories:
        return display_text(curve.column, MAX_LABEL_LENGTH)
    total = len(curve.categories) + curve.omitted_categories
    return f"{display_text(curve.column, MAX_NAME_LENGTH)} ({len(curve.categories)} of {total:,})"


def _coordinates(values: Array, kind: str) -> Array:
    """Matplotlib counts dates in days."""
    if kind == "date":
        return np.asarray(date2num(as_dates(values.ravel(), "s"))).reshape(values.shape)  # type: ignore[no-untyped-call]
    return plottable(values)


def _single_rows(curve: ResponseCurve, target: _TargetLines) -> Array:
    return curve.single_rows if len(target.lines) == 1 else curve.single_rows[:SINGLE_ROWS_PER_CLASS]


def _y_limits(curves: list[ResponseCurve], target: _TargetLines) -> tuple[float, float]:
    """The range of all that is drawn for a target. A probability's is 0 to 1, so that a small response looks small."""
    kind = target.first.kind
    if kind == "probability":
        return 0, 1
    parts = [part for curve in curves for part in (curve.mean, _single_rows(curve, target), curve.mean_if_missing)]
    places = [line.place for line in target.lines]
    drawn = [part[..., places].ravel() for part in parts if part is not None]
    values = _coordinates(np.concatenate([[], *drawn]), kind)
    values = values[~np.isnan(values)]
    if not len(values):
        return 0, 1
    low = float(values.min())
    high = float(values.max())
    return (low, high) if low < high else (low - 1 - abs(low) / 100, high + 1 + abs(high) / 100)


def _draw_panel(axes: Axes, curve: ResponseCurve, target: _TargetLines, y_limits: tuple[float, float]) -> None:
    low, high = y_limits
    margin = Y_MARGIN_FRACTION * (high - low)
    foot = (high - low + 2 * margin) * HISTOGRAM_FRACTION / (1 - HISTOGRAM_FRACTION)
    axes.set_ylim(low - margin - foot, high + margin)
    axes.locator_params(axis="y", nbins=6, steps=[1, 2, 2.5, 5, 10])
    if target.first.kind == "date":
        _use_dates(axes.yaxis)
    else:  # no tick beside the histogram, where it might show a negative probability
        axes.set_yticks([tick for tick in axes.get_yticks() if low - margin <= tick <= high + margin])
    for line in target.lines:
        _draw_line(axes, curve, target, line)
    if not len(curve.grid):
        axes.set_xticks([])
        axes.text(0.5, 0.05, "no row has a value", transform=axes.transAxes, ha="center", size=FONT_SIZE, color=MUTED)
        return
    _draw_histogram(axes, curve)
    _scale_x_axis(axes, curve)


def _draw_line(axes: Axes, curve: ResponseCurve, target: _TargetLines, line: _Line) -> None:
    _, place, colour, marker = line
    kind = target.first.kind
    x = _coordinates(curve.grid, curve.kind)
    single_rows = _coordinates(_single_rows(curve, target)[..., place], kind)
    axes.plot(x, single_rows.T, color=colour, linewidth=0.7, alpha=SINGLE_ROW_OPACITY)
    marked: list[int] | None = None  # all
    if len(x) > MAX_MARKED_POINTS:
        marked = [0, len(x) // 2, len(x) - 1] if len(target.lines) > 1 else []
    axes.plot(
        x,
        _coordinates(curve.mean[:, place], kind),
        color=colour,
        linewidth=0 if curve.kind == "category" else 2,  # nothing lies between two categories
        marker=marker,
        markersize=5,
        markevery=marked,
        zorder=3,
    )
    if curve.mean_if_missing is not None:
        axes.axhline(_coordinates(curve.mean_if_missing, kind)[place], color=colour, linestyle=":", linewidth=1.2)


def _draw_histogram(axes: Axes, curve: ResponseCurve) -> None:
    edges = _coordinates(curve.bin_edges, curve.kind)
    heights = HISTOGRAM_FRACTION * curve.bin_fractions / (curve.bin_fractions.max() or 1)
    gaps = BAR_GAP_FRACTION * np.diff(edges)
    # One outline round all the bars, since a patch for each takes longer than the rest of the panel.
    x = np.column_stack([edges[:-1] + gaps, edges[1:] - gaps]).repeat(2)
    y = np.outer(heights, [0, 1, 1, 0]).ravel()
    axes.fill(x, y, facecolor=HISTOGRAM_COLOUR, linewidth=0, transform=axes.get_xaxis_transform())


def _scale_x_axis(axes: Axes, curve: ResponseCurve) -> None:
    if curve.kind == "category":
        use_named_ticks(axes.xaxis, _category_names(curve), NAME_ROTATION if _names_height(curve) else 0)
        axes.grid(False, axis="x")
    elif curve.kind == "date":
        _use_dates(axes.xaxis)
    elif curve.kind == "logarithm" and curve.grid[-1] >= MIN_LOG_RATIO * curve.grid[0]:
        decades = math.log10(curve.grid[-1]) - math.log10(curve.grid[0])
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.xaxis.set_major_locator(LogLocator(subs=[1, 3] if decades < FEW_DECADES else [1], numticks=5))
        axes.xaxis.set_major_formatter(lambda value, _: number_text(value))


def _use_dates(axis: Axis) -> None:
    """Round dates, thinned to as many as fit. With few ticks, Matplotlib's locator finds no step for some ranges."""
    locator = AutoDateLocator(minticks=3)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    low, high = axis.get_view_interval()
    ticks = [tick for tick in axis.get_majorticklocs() if low <= tick <= high]
    formatter = AutoDateFormatter(locator, usetex=False)  # type: ignore[no-untyped-call]
    names = [formatter(tick) for tick in ticks]
    most = MAX_DATE_CHARACTERS // max(map(len, names), default=1) or 1
    step = max(math.ceil(len(ticks) / most), 1)
    axis.set_ticks(ticks[::step], names[::step])
