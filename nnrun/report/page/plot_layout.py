"""Lays a plot out for the page: its legend, then rows of panels and captions that wrap to the window's width."""

from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from nnrun.report.page.panel_svg import PanelSvg, marker_shape, paint, panel_svg, stroke
from nnrun.report.palette import INK, MUTED
from nnrun.report.plots.canvas import Canvas, Caption, LegendEntry, Panel

PIXELS_PER_INCH = 96
MARKER_POINTS = 5
LINE_POINTS = 1.5


class PagePanel(NamedTuple):
    title: str
    drawing: PanelSvg
    width: int  # pixels: the browser starts from this, and stretches or shrinks it
    height: int  # without its title, ticks and labels


class Sample(NamedTuple):
    """A text, after the shape that it explains if there is one. The shape is SVG round the origin."""

    text: str
    shape: Markup


class PageRow(NamedTuple):
    captions: list[Sample]
    panels: list[PagePanel]


def page_plot(canvas: Canvas) -> list[PageRow]:
    """No rows if the canvas has no panel for the page."""
    if not canvas.panels:
        return []
    rows = [PageRow([Sample(entry.text, _legend_shape(entry)) for entry in canvas.legend], [])]
    parts: list[Panel | Caption] = [*canvas.panels, *canvas.captions]
    for _, group in groupby(sorted(parts, key=lambda part: part.y), key=lambda part: part.y):
        row = list(group)
        captions = [_caption(part) for part in row if isinstance(part, Caption)]
        rows.append(PageRow(captions, [_panel(part) for part in row if isinstance(part, Panel)]))
    return rows


def _panel(panel: Panel) -> PagePanel:
    axes = panel.axes
    height = round(PIXELS_PER_INCH * axes.bbox.height / axes.figure.dpi)
    return PagePanel(axes.get_title("left"), panel_svg(axes), round(PIXELS_PER_INCH * panel.width), height)


def _caption(caption: Caption) -> Sample:
    """A text in the colour of a curve gets a line of that colour."""
    if caption.colour in (INK, MUTED):
        return Sample(caption.text, Markup())
    return Sample(caption.text, _legend_shape(LegendEntry(caption.text, caption.colour, "-")))


def _legend_shape(entry: LegendEntry) -> Markup:
    shapes = []
    if entry.box_height:
        height = PIXELS_PER_INCH * entry.box_height
        fill = paint("fill", entry.colour)
        shapes.append(f'<rect x="-11" y="{-height / 2:.1f}" width="22" height="{height:.1f}" {fill}/>')
    if entry.line not in ("", "none"):
        shapes.append(f'<path d="M-11 0H11" {stroke(entry.colour, LINE_POINTS, entry.line)}/>')
    if entry.marker:
        shapes.append(marker_shape(entry.marker, MARKER_POINTS, entry.colour))
    return Markup("".join(shapes))
