"""Writes a scene as SVG. The `data-` attributes let the report's page find a unit and its links."""

from html import escape

from nnrun.report.drawing.scene import DASHES, Box, Curve, Label, Scene
from nnrun.report.palette import PAPER

FONTS = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"


def scene_svg(scene: Scene) -> str:
    width, height = round(scene.width), round(scene.height)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" aria-label="{escape(scene.title)}">',
        f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
        '<g fill="none">', *map(_path, scene.curves), "</g>",
        "<g>", *map(_rectangle, scene.boxes), "</g>",
        f'<g font-family="{FONTS}" pointer-events="none" style="white-space:pre">'
        + "".join(map(_text, scene.labels)) + "</g>",
        "</svg>\n",
    ])  # fmt: skip


def _short(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _path(curve: Curve) -> str:
    start, *rest = (f"{_short(x)},{_short(y)}" for x, y in curve.bezier())
    dashes = ' stroke-dasharray="{} {}"'.format(*DASHES) if curve.dashed else ""
    ends = ' data-ends="{} {}"'.format(*curve.ends) if curve.ends else ""
    return (
        f'<path d="M{start}C{" ".join(rest)}" stroke="{curve.colour}" stroke-width="{curve.width:.2f}" '
        f'stroke-opacity="{curve.opacity:.2f}"{dashes}{ends}/>'
    )


def _rectangle(box: Box) -> str:
    unit = "" if box.unit is None else f' data-unit="{box.unit}"'
    return (
        f'<rect x="{_short(box.x - box.width / 2)}" y="{_short(box.y - box.height / 2)}" '
        f'width="{_short(box.width)}" height="{_short(box.height)}" rx="{_short(box.radius)}" '
        f'fill="{box.fill}" stroke="{box.outline}"{unit}/>'
    )


def _text(label: Label) -> str:
    return (
        f'<text x="{_short(label.x)}" y="{_short(label.baseline)}" font-size="{label.size}" '
        f'text-anchor="{label.anchor}" fill="{label.colour}">{escape(label.text)}</text>'
    )
