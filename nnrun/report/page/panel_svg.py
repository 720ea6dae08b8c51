"""Writes a Matplotlib panel as SVG that stretches to any width, while its text, lines and dots keep their size.

It reads what the code in `plots/` has put on the axes, so each plot is written once, and Matplotlib renders nothing.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import Collection
from matplotlib.colors import to_hex, to_rgba
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Transform

from nnrun.arrays import Array
from nnrun.report.formatting import text_width

SIDE = 1000  # the data is drawn in a square of so many units, which the browser stretches
FAR = 100  # in sides: a point further out, such as 0 on a logarithmic axis, is brought in to here
EDGE = 1e-9  # in sides: a tick on the very edge is still inside
PIXELS_PER_POINT = 4 / 3
DOT_LAYERS = 6  # the dots of one path do not darken each other, so a crowd is dealt among several
PATH_STEPS = {Path.MOVETO: "M{:g} {:g}", Path.LINETO: "L{:g} {:g}", Path.CLOSEPOLY: "Z", Path.STOP: ""}
DASHES = {"--": "6 4", ":": "2 3", "-.": "6 3 2 3"}

# In pixels.
TICK_FONT_SIZE = 12
TICK_GAP = 6
LABEL_HEIGHT = 20
MIN_TICKS_WIDTH = 36  # so that the panels of a column mostly line up
PHONE_PLOT_WIDTH = 270
SLANT_DEGREES = 50
SLANTED_HEIGHT = 0.8  # of a name's width: just over the sine of the slant


class PanelSvg(NamedTuple):
    """Its ticks and labels hang outside it, and need margins of so many pixels."""

    svg: Markup
    left: int
    bottom: int


class _Tick(NamedTuple):
    percent: float  # from the left, or from the top
    text: str


def panel_svg(axes: Axes) -> PanelSvg:
    axes.get_xlim()  # settles limits that follow the data
    axes.get_ylim()
    x_ticks = _ticks(axes, axes.xaxis)
    y_ticks = _ticks(axes, axes.yaxis)
    is_slanted = bool(axes.xaxis.majorTicks[0].label1.get_rotation())
    x_label = f"{axes.get_xlabel()} {axes.xaxis.get_major_formatter().get_offset()}".strip()
    y_label = axes.get_ylabel()
    ticks_width = max(_widest(y_ticks), MIN_TICKS_WIDTH if y_label else 0) + TICK_GAP
    ticks_height = LABEL_HEIGHT + (SLANTED_HEIGHT * _widest(x_ticks) if is_slanted else 0)

    description = escape(f"{axes.get_title('left')} {y_label} against {x_label}".strip())
    parts = [
        f'<svg role="img" aria-label="{description}">',
        *_x_axis(x_ticks, is_slanted),
        *_y_axis(y_ticks),
        '<line class="axis" y2="100%"/><line class="axis" y1="100%" x2="100%" y2="100%"/>',
        *_marks(axes),
        f'<text class="label" x="50%" y="100%" dy="{ticks_height + TICK_FONT_SIZE:.0f}">{escape(x_label)}</text>',
        f'<svg y="50%"><text class="label" transform="rotate(-90)" y="{-ticks_width - TICK_GAP:.0f}">',
        f"{escape(y_label)}</text></svg></svg>",
    ]
    left = ticks_width + (LABEL_HEIGHT if y_label else 0)
    bottom = ticks_height + (LABEL_HEIGHT if x_label else 0)
    return PanelSvg(Markup("".join(parts)), round(left), round(bottom))


def _ticks(axes: Axes, axis: Axis) -> list[_Tick]:
    values = np.asarray(axis.get_majorticklocs(), np.float64)
    texts = axis.get_major_formatter().format_ticks(values.tolist())
    is_x = axis is axes.xaxis
    transform = axes.get_xaxis_transform() if is_x else axes.get_yaxis_transform()
    places = _fractions(axes, transform.transform(np.column_stack([values, values])))[:, 0 if is_x else 1]
    return [_Tick(100 * place, text) for place, text in zip(places, texts, strict=True) if -EDGE <= place <= 1 + EDGE]


def _widest(ticks: list[_Tick]) -> float:
    return max((text_width(tick.text, TICK_FONT_SIZE) for tick in ticks), default=0)


def _x_axis(ticks: list[_Tick], is_slanted: bool) -> Iterator[str]:
    """Where the texts would touch on a phone, every other one is `spare`, and the style sheet hides it there."""
    is_crowded = len(ticks) * (_widest(ticks) + TICK_GAP) > PHONE_PLOT_WIDTH
    for index, (percent, text) in enumerate(ticks):
        x = f"{percent:.2f}%"
        yield f'<line x1="{x}" x2="{x}" y2="100%"/>'
        if is_slanted:
            turn = f"translate(4 {2 * TICK_GAP}) rotate({-SLANT_DEGREES})"
            yield f'<svg x="{x}" y="100%"><text class="end" transform="{turn}">{escape(text)}</text></svg>'
        else:
            kind = ' class="spare"' if is_crowded and index % 2 else ""
            yield f'<text{kind} x="{x}" y="100%" dy="1.3em">{escape(text)}</text>'


def _y_axis(ticks: list[_Tick]) -> Iterator[str]:
    for percent, text in ticks:
        y = f"{percent:.2f}%"
        yield f'<line y1="{y}" y2="{y}" x2="100%"/>'
        yield f'<text class="end" x="{-TICK_GAP}" y="{y}" dy="0.35em">{escape(text)}</text>'


def _fractions(axes: Axes, pixels: Array) -> Array:
    """Points x 2, from the figure's pixels to fractions of the panel from its top left corner."""
    box = axes.bbox
    return np.asarray(np.clip((pixels - (box.x0, box.y1)) / (box.width, -box.height), -FAR, FAR))


def _marks(axes: Axes) -> Iterator[str]:
    """The data. Markers that are not dots come last, outside the square, which would stretch them."""
    yield f'<svg class="marks" viewBox="0 0 {SIDE} {SIDE}" preserveAspectRatio="none">'
    symbols: list[str] = []
    for artist in sorted([*axes.collections, *axes.patches, *axes.lines], key=lambda artist: artist.get_zorder()):
        if isinstance(artist, Line2D):
            yield from _line(axes, artist)
            symbols += _symbols(axes, artist)
        elif isinstance(artist, Collection):
            yield from _collection(axes, artist)
        elif isinstance(artist, Patch):
            outline = _outline(axes, artist.get_path(), artist.get_transform())
            yield f'<path d="{outline}" {paint("fill", artist.get_facecolor())}/>'
    yield "</svg>"
    yield from symbols


def _outline(axes: Axes, path: Path, transform: Transform) -> str:
    """SVG's path data. It breaks at each gap."""
    cleaned = transform.transform_path(path).cleaned(remove_nans=True)
    points = np.round(SIDE * _fractions(axes, np.asarray(cleaned.vertices)), 1).tolist()
    codes = np.asarray(cleaned.codes).tolist()
    return "".join(PATH_STEPS[code].format(*point) for code, point in zip(codes, points, strict=True))


def paint(attribute: str, colour: Any, opacity: float | None = None) -> str:
    """The attributes of a `fill` or a `stroke`, from any of Matplotlib's ways to give a colour."""
    rgba = to_rgba(colour, opacity)
    return f'{attribute}="{to_hex(rgba)}" {attribute}-opacity="{rgba[3]:.2g}"'


def stroke(colour: Any, points: float, style: Any = "-", opacity: float | None = None) -> str:
    dashes = f' stroke-dasharray="{DASHES[style]}"' if style in DASHES else ""
    return f'{paint("stroke", colour, opacity)} stroke-width="{PIXELS_PER_POINT * points:.2g}"{dashes}'


def marker_shape(marker: Any, points: float, colour: Any) -> str:
    """An SVG element round the origin, so many points wide."""
    style = MarkerStyle(marker)
    size = PIXELS_PER_POINT * points
    if marker == "o":
        return f'<circle r="{size / 2:.2g}" {paint("fill", colour)}/>'
    corners = style.get_transform().transform(style.get_path().vertices) * (size, -size)
    outline = " ".join(f"{value:.1f}" for value in corners.ravel())
    return f'<polygon points="{outline}" {paint("fill", colour)} {stroke(colour, 1)}/>'


def _line(axes: Axes, line: Line2D) -> Iterator[str]:
    colour, opacity = line.get_color(), line.get_alpha()
    if line.get_linestyle() != "None" and line.get_linewidth():
        outline = _outline(axes, line.get_path(), line.get_transform())
        yield f'<path d="{outline}" {stroke(colour, line.get_linewidth(), line.get_linestyle(), opacity)}/>'
    if line.get_marker() == "o":  # a dot is a line of no length with round ends
        points = np.round(SIDE * _marked_points(axes, line)).astype(np.int64).tolist()
        for layer in range(min(DOT_LAYERS, len(points))):
            dots = "".join(f"M{x} {y}h0" for x, y in points[layer::DOT_LAYERS])
            yield f'<path class="dots" d="{dots}" {stroke(colour, line.get_markersize(), opacity=opacity)}/>'


def _symbols(axes: Axes, line: Line2D) -> list[str]:
    if line.get_marker() in ("o", "", "None"):
        return []
    shape = marker_shape(line.get_marker(), line.get_markersize(), line.get_color())
    return [f'<svg x="{x:.1%}" y="{y:.1%}">{shape}</svg>' for x, y in _marked_points(axes, line)]


def _marked_points(axes: Axes, line: Line2D) -> Array:
    """As fractions of the panel, and only those inside it."""
    points = np.asarray(line.get_xydata())
    marked: Any = line.get_markevery()
    points = _fractions(axes, line.get_transform().transform(points if marked is None else points[marked]))
    inside: Array = points[((points >= -EDGE) & (points <= 1 + EDGE)).all(axis=1)]
    return inside


def _collection(axes: Axes, collection: Collection) -> Iterator[str]:
    """Filled areas, such as those between contours; or else lines."""
    fills: Any = collection.get_facecolor()
    edges: Any = collection.get_edgecolor()
    widths: Any = collection.get_linewidth()
    for index, path in enumerate(collection.get_paths()):
        style = paint("fill", fills[index % len(fills)]) if len(fills) else stroke(edges[0], widths[0])
        yield f'<path d="{_outline(axes, path, collection.get_transform())}" {style}/>'
