"""Writes a scene as SVG. The `data-` attributes let the report's page find a glyph and its connectors."""

from html import escape

from nnrun.report.drawing.scene import DASH_PATTERN, Box, Curve, Scene, TextLine
from nnrun.report.palette import PAPER

FONTS = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"


def scene_to_svg(scene: Scene) -> str:
    """A whole SVG file, which can also stand inside HTML. Every name in it is escaped."""
    width = round(scene.width)
    height = round(scene.height)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" aria-label="{escape(scene.title)}">'
    )
    texts = "".join(map(_text, scene.texts))
    lines = [
        opening,
        f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
        '<g fill="none">',
        *map(_path, scene.curves),
        "</g>",
        "<g>",
        *map(_rectangle, scene.boxes),
        "</g>",
        f'<g font-family="{FONTS}" pointer-events="none" style="white-space:pre">{texts}</g>',
        "</svg>\n",
    ]
    return "\n".join(lines)


def _pixels(value: float) -> str:
    """To a tenth, which is enough for the eye and keeps the file small."""
    return f"{value:.1f}".removesuffix(".0")


def _path(curve: Curve) -> str:
    start, *rest = (f"{_pixels(x)},{_pixels(y)}" for x, y in curve.bezier())
    dashes = ' stroke-dasharray="{} {}"'.format(*DASH_PATTERN) if curve.dashed else ""
    ends = ' data-ends="{} {}"'.format(*curve.ends) if curve.ends else ""
    return (
        f'<path d="M{start}C{" ".join(rest)}" stroke="{curve.colour}" stroke-width="{curve.width:.2f}" '
        f'stroke-opacity="{curve.opacity:.2f}"{dashes}{ends}/>'
    )


def _rectangle(box: Box) -> str:
    glyph = "" if box.glyph is None else f' data-unit="{box.glyph}"'
    return (
        f'<rect x="{_pixels(box.x - box.width / 2)}" y="{_pixels(box.y - box.height / 2)}" '
        f'width="{_pixels(box.width)}" height="{_pixels(box.height)}" rx="{_pixels(box.radius)}" '
        f'fill="{box.fill}" stroke="{box.border}"{glyph}/>'
    )


def _text(line: TextLine) -> str:
    return (
        f'<text x="{_pixels(line.x)}" y="{_pixels(line.baseline)}" font-size="{line.size}" '
        f'text-anchor="{line.anchor}" fill="{line.colour}">{escape(line.text)}</text>'
    )
