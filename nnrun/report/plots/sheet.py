"""A figure whose panels are placed by arithmetic, since Matplotlib's layout passes cost more than drawing."""

import math
from collections.abc import Sequence
from functools import partial
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from nnrun.arrays import Array
from nnrun.report.fonts import lettering
from nnrun.report.palette import FAINT, INK, MUTED, PAPER
from nnrun.report.words import shown, text_width

DOTS_IN_AN_INCH = 120
HEADER = 0.75  # inches, for the title and the key
TEXT = 9
LARGEST = 1e150  # Matplotlib overflows on ranges near the largest double
Margins = tuple[float, float, float, float]  # left, top, right, bottom
MARGINS: Margins = (0.85, 0.35, 0.25, 0.55)


class Sheet:
    """Sizes are in inches, from the top left corner below the header."""

    def __init__(self, title: str, width: float, height: float) -> None:
        self.width, self.height = width, height + HEADER
        self.figure = Figure((self.width, self.height), DOTS_IN_AN_INCH, facecolor=PAPER)
        self.figure.set_layout_engine("none")
        self._key_end = 0.25
        self.write(0.25, 0.27 - HEADER, shown(title, int(width * 8.5)), 13)

    def write(self, x: float, y: float, words: str, size: float = TEXT, colour: str = INK) -> None:
        text, font = lettering(words, size)
        self.figure.text(x / self.width, self._up(y), text, color=colour, va="center", **font)

    def add_key(self, words: str, colour: str, line: str = "-", marker: str = "") -> None:
        """The next entry of the one legend, which stands under the title and so never covers data."""
        x, y = self._key_end, 0.58 - HEADER
        across = np.array([x, x + 0.12, x + 0.24]) / self.width
        sample = Line2D(across, [self._up(y)] * 3, color=colour, ls=line, marker=marker, markevery=[1], ms=5)
        self.figure.add_artist(sample)
        self.write(x + 0.3, y, words)
        self._key_end += 0.5 + text_width(words, TEXT) / 72

    def panel(self, x: float, y: float, width: float, height: float, margins: Margins = MARGINS) -> Axes:
        left, top, right, bottom = margins
        inner = (width - left - right) / self.width, (height - top - bottom) / self.height
        axes = self.figure.add_axes(((x + left) / self.width, self._up(y + height - bottom), *inner))
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(MUTED)
        axes.tick_params(labelsize=TEXT - 0.5, colors=MUTED, length=3)
        axes.grid(color=FAINT, linewidth=0.7)
        axes.set_axisbelow(True)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(partial(_linear_tick_text, axis))
        axes.locator_params(nbins=5 if width > 3 else 3)
        return axes

    def png(self) -> bytes:
        stream = BytesIO()
        FigureCanvasAgg(self.figure).print_png(stream, pil_kwargs={"compress_level": 2})  # type: ignore[no-untyped-call]
        return stream.getvalue()

    def _up(self, y: float) -> float:
        return 1 - (y + HEADER) / self.height


def name_panel(
    axes: Axes, title: str = "", across: str = "", up: str = "", gaps: tuple[float, float] = (0.27, 0.62)
) -> None:
    """`gaps` part the two names from the panel: Matplotlib would lay out all the ticks again to find them."""
    text, font = lettering(title, TEXT + 0.5)
    axes.set_title(text, loc="left", y=1, color=INK, **font)
    inches = axes.figure.dpi_scale_trans
    for axis, words, anchor, shift in (
        (axes.xaxis, across, (0.5, 0), (0, -gaps[0])),
        (axes.yaxis, up, (0, 0.5), (-gaps[1], 0)),
    ):
        text, font = lettering(words, TEXT)
        axis.set_label_text(text, color=INK, **font)
        axis.set_label_coords(anchor[0], anchor[1], axes.transAxes + ScaledTranslation(shift[0], shift[1], inches))


def name_ticks(axis: Axis, places: Sequence[float], names: Sequence[str], rotation: float = 0) -> None:
    drawn = [lettering(name, TEXT - 0.5) for name in names]
    axis.set_ticks(places, [text for text, _ in drawn], color=INK, rotation=rotation)
    for label, (_, font) in zip(axis.get_majorticklabels(), drawn, strict=True):
        label.update(font | ({"ha": "right", "rotation_mode": "anchor"} if rotation else {}))


def count_along(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:,.0f}")


def drawable(values: Array | Sequence[float | None]) -> Array:
    """NaN, which leaves a gap, for all that is missing or out of reach."""
    numbers = np.asarray(values, np.float64)
    return np.where(np.abs(numbers) < LARGEST, numbers, np.nan)


def scale_to_suit(axes: Axes, values: Array) -> None:
    """A logarithmic scale for values that span more than a factor of 20. Zeros then lie below the panel."""
    positive = values[values > 0]
    if not len(positive) or positive.max() < 20 * positive.min():
        return
    low, high = math.log10(max(positive.min(), 1 / LARGEST)), math.log10(positive.max())
    margin = 0.05 * abs(high - low) + 0.01
    axes.set_ylim(10 ** (low - margin), 10 ** (high + margin))
    axes.set_yscale("log")
    axes.minorticks_off()
    powers = np.arange(math.floor(low), math.ceil(high) + 1, max(math.ceil((high - low) / 5), 1))
    ticks = np.outer(10.0**powers, [1, 3] if high - low < 2.5 else [1]).ravel()
    axes.set_yticks(ticks[np.abs(np.log10(ticks) - (low + high) / 2) <= (high - low) / 2 + margin])
    axes.yaxis.set_major_formatter(_tick_text)


def _linear_tick_text(axis: Axis, value: float, place: float) -> str:
    low, high = axis.get_view_interval()
    is_zero = abs(value) < 1e-9 * abs(high - low)  # but for rounding
    return _tick_text(0 if is_zero else value, place)


def _tick_text(value: float, _place: float) -> str:
    """Matplotlib's formatters put a factor where the title is, or write mathtext, which is slow."""
    return f"{value:.7g}".replace("e-0", "e-").replace("e+0", "e").replace("-", "\N{MINUS SIGN}")
