"""A figure whose panels are placed by arithmetic, since Matplotlib's layout passes cost more than drawing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from threading import Lock
from typing import Any, NamedTuple, assert_never

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.typing import ColorType, LineStyleType

from nnrun.report.fonts import POINTS_PER_INCH, text_and_font
from nnrun.report.formatting import display_text, text_width
from nnrun.report.palette import INK, MUTED, PAPER
from nnrun.report.picture_formats import PictureFormat
from nnrun.report.plots.axes_style import FONT_SIZE, style_axes

DOTS_PER_INCH = 120
PNG_COMPRESSION = 2  # of 9: higher levels take much longer for a slightly smaller file
TITLE_FONT_SIZE = 13
TITLE_CHARACTERS_PER_INCH = 8.5

# In inches. The header holds the title and, under it, the legend.
PAGE_WIDTH = 8.5  # of a plot with no reason to be wider
HEADER_HEIGHT = 0.75
TEXT_LEFT = 0.25
TITLE_Y = 0.27
LEGEND_Y = 0.58
LEGEND_SAMPLE_LENGTH = 0.24
LEGEND_ROW_HEIGHT = 0.22
LEGEND_BOX_HEIGHT = 0.12
LEGEND_TEXT_OFFSET = 0.3  # from the start of the entry
LEGEND_ENTRY_PADDING = 0.5  # all of an entry but its text, with the gap after it
MAX_NARROW_PANEL_WIDTH = 3  # up to here, a panel has room for fewer ticks

# Matplotlib has these only as global settings, so one thread at a time writes SVG or PDF.
_SETTINGS_LOCK = Lock()


class Margins(NamedTuple):
    """Inches round a panel's axes, for its title, ticks and labels."""

    left: float = 0.85
    top: float = 0.35
    right: float = 0.25
    bottom: float = 0.55


USUAL_MARGINS = Margins()


class LegendEntry(NamedTuple):
    text: str
    colour: ColorType
    line: LineStyleType = ""
    marker: str = ""
    box_height: float = 0  # inches


class Panel(NamedTuple):
    y: float
    width: float
    axes: Axes


class Caption(NamedTuple):
    y: float
    text: str
    colour: str


def text_inches(text: str, font_size: float) -> float:
    """About how wide the text is."""
    return text_width(text, font_size) / POINTS_PER_INCH


class Canvas:
    """A titled figure. Sizes are in inches, and positions count from the top left corner below the header.

    It also lists its `legend`, `panels` and `captions`, which report.html lays out anew for the reader's window.
    """

    def __init__(self, title: str, width: float, height: float) -> None:
        self.width = width
        self.height = height + HEADER_HEIGHT
        self.figure = Figure((self.width, self.height), DOTS_PER_INCH, facecolor=PAPER)
        self.figure.set_layout_engine("none")
        self.legend: list[LegendEntry] = []
        self.panels: list[Panel] = []
        self.captions: list[Caption] = []
        self._next_legend_x = TEXT_LEFT
        self._legend_y = LEGEND_Y - HEADER_HEIGHT
        title = display_text(title, int(width * TITLE_CHARACTERS_PER_INCH))
        self._draw_text(TEXT_LEFT, TITLE_Y - HEADER_HEIGHT, title, TITLE_FONT_SIZE)

    @contextmanager
    def only_in_files(self) -> Iterator[None]:
        """The page leaves out the panels and captions that are added meanwhile."""
        panels, captions = self.panels[:], self.captions[:]
        yield
        self.panels, self.captions = panels, captions

    def add_text(self, x: float, y: float, text: str, size: float = FONT_SIZE, colour: str = INK) -> None:
        """Starting at `x`, and centred on `y`."""
        self.captions.append(Caption(y, text, colour))
        self._draw_text(x, y, text, size, colour)

    def _draw_text(self, x: float, y: float, text: str, size: float = FONT_SIZE, colour: str = INK) -> None:
        text, font = text_and_font(text, size)
        self.figure.text(x / self.width, self._figure_y(y), text, color=colour, va="center", **font)

    def add_legend_entry(self, text: str, colour: str, line: LineStyleType = "-", marker: str = "") -> None:
        """The next entry of the one legend, which stands under the title and so never covers data."""
        x = self._next_legend_x
        y = self._legend_y
        # Three points, so that the middle one can carry the marker.
        sample_x = np.linspace(x, x + LEGEND_SAMPLE_LENGTH, 3) / self.width
        sample_y = np.full(3, self._figure_y(y))
        sample = Line2D(sample_x, sample_y, color=colour, linestyle=line, marker=marker, markevery=[1], markersize=5)
        self.figure.add_artist(sample)
        self._end_legend_entry(LegendEntry(text, colour, line, marker))

    def add_legend_box(self, text: str, style: Mapping[str, Any], height: float = LEGEND_BOX_HEIGHT) -> None:
        """An entry whose sample is a rectangle. `style` has keywords for a Matplotlib patch."""
        corner = (self._next_legend_x / self.width, self._figure_y(self._legend_y + height / 2))
        self.figure.add_artist(Rectangle(corner, LEGEND_SAMPLE_LENGTH / self.width, height / self.height, **style))
        self._end_legend_entry(LegendEntry(text, style["facecolor"], box_height=height))

    def add_legend_note(self, text: str) -> None:
        """Text with no sample, at the end of the legend's row."""
        self.add_text(self._next_legend_x, self._legend_y, text, colour=MUTED)

    def _end_legend_entry(self, entry: LegendEntry) -> None:
        self.legend.append(entry)
        self._draw_text(self._next_legend_x + LEGEND_TEXT_OFFSET, self._legend_y, entry.text)
        self._next_legend_x += LEGEND_ENTRY_PADDING + text_inches(entry.text, FONT_SIZE)

    def start_legend_row(self, height: float) -> None:
        """Later entries stand so much lower. The panels must leave them room."""
        self._next_legend_x = TEXT_LEFT
        self._legend_y += height

    def add_panel(self, x: float, y: float, width: float, height: float, margins: Margins = USUAL_MARGINS) -> Axes:
        """Empty axes that, with their margins, fill this rectangle."""
        left = (x + margins.left) / self.width
        bottom = self._figure_y(y + height - margins.bottom)
        inner_width = (width - margins.left - margins.right) / self.width
        inner_height = (height - margins.top - margins.bottom) / self.height
        axes = self.figure.add_axes((left, bottom, inner_width, inner_height))
        style_axes(axes, tick_intervals=5 if width > MAX_NARROW_PANEL_WIDTH else 3)
        self.panels.append(Panel(y, width, axes))
        return axes

    def render(self, format: PictureFormat) -> bytes:
        """The bytes of a file. They hold no date and no random ids, so the same plot gives the same file."""
        match format:
            case "png":
                return self.png()
            case "svg":
                for text in self.figure.findobj(Text):  # for a reader who lacks the named fonts
                    text.set_fontfamily([*text.get_fontfamily(), "sans-serif"])
                return self._vector_file("svg", date_key="Date")
            case "pdf":
                return self._vector_file("pdf", date_key="CreationDate")
            case _:
                assert_never(format)

    def _vector_file(self, format: str, date_key: str) -> bytes:
        """Text stays text, which can be searched and edited. In PDF it has TrueType fonts (42), as journals ask."""
        stream = BytesIO()
        with _SETTINGS_LOCK, rc_context({"svg.fonttype": "none", "svg.hashsalt": "nnrun", "pdf.fonttype": 42}):
            self.figure.savefig(stream, format=format, facecolor=PAPER, metadata={date_key: None})
        return stream.getvalue()

    def png(self) -> bytes:
        stream = BytesIO()
        options = {"compress_level": PNG_COMPRESSION}
        FigureCanvasAgg(self.figure).print_png(stream, pil_kwargs=options)  # type: ignore[no-untyped-call]
        return stream.getvalue()

    def _figure_y(self, y: float) -> float:
        """As Matplotlib counts: a fraction of the figure's height, from the bottom."""
        return 1 - (y + HEADER_HEIGHT) / self.height
