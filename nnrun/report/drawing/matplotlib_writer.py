"""Writes a scene as PNG or PDF, through Matplotlib."""

from io import BytesIO

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from nnrun.report.drawing.scene import DASH_PATTERN, Box, Curve, Scene
from nnrun.report.fonts import POINTS_PER_INCH, text_and_font
from nnrun.report.palette import PAPER

ZOOM = 2  # a PNG's pixels to each of the scene's, for sharp text
MAX_PIXELS = 12e6  # a larger scene is zoomed less, to bound time and memory
ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
CORNER_DIRECTIONS = ((1, 1), (-1, 1), (-1, -1), (1, -1))  # in the order of a circle's quarters


def scene_to_image(scene: Scene, format: str) -> bytes:
    """The bytes of a file in the `format` png or pdf. A pixel of the scene is drawn as a point."""
    figure = Figure((scene.width / POINTS_PER_INCH, scene.height / POINTS_PER_INCH))
    from_top_left = Affine2D().scale(1 / scene.width, -1 / scene.height).translate(0, 1) + figure.transFigure
    curves = [_curve_patch(curve) for curve in scene.curves]
    boxes = [_box_patch(box) for box in scene.boxes]
    for patches in (curves, boxes):
        figure.add_artist(PatchCollection(patches, match_original=True, transform=from_top_left, snap=False))
    for line in scene.texts:
        text, font = text_and_font(line.text, line.size)
        alignment = ALIGNMENTS[line.anchor]
        figure.text(line.x, line.baseline, text, color=line.colour, ha=alignment, transform=from_top_left, **font)

    zoom = min(ZOOM, (MAX_PIXELS / (scene.width * scene.height)) ** 0.5)
    # With no date in it, the same network gives the same file.
    metadata = {"CreationDate": None} if format == "pdf" else None
    stream = BytesIO()
    figure.savefig(stream, format=format, dpi=POINTS_PER_INCH * zoom, facecolor=PAPER, metadata=metadata)
    return stream.getvalue()


def _curve_patch(curve: Curve) -> PathPatch:
    points = curve.bezier()
    path = Path(points, [Path.MOVETO] + [Path.CURVE4] * (len(points) - 1))
    dashes = tuple(length / curve.width for length in DASH_PATTERN)  # Matplotlib counts in line widths
    return PathPatch(
        path,
        fill=False,
        edgecolor=(curve.colour, curve.opacity),
        linewidth=curve.width,
        linestyle=(0, dashes) if curve.dashed else "solid",
    )


def _box_patch(box: Box) -> PathPatch:
    """A circle, with its four quarters moved out to the corners."""
    reach_x = box.width / 2 - box.radius
    reach_y = box.height / 2 - box.radius
    corners = []
    codes = []
    for quarter, (sign_x, sign_y) in enumerate(CORNER_DIRECTIONS):
        arc = np.asarray(Path.arc(90 * quarter, 90 * (quarter + 1)).vertices)
        centre = np.array([box.x + sign_x * reach_x, box.y + sign_y * reach_y])
        corners.append(arc * box.radius + centre)
        codes += [Path.LINETO] + [Path.CURVE4] * (len(arc) - 1)
    start = corners[0][0]
    path = Path(np.vstack([*corners, start]), [Path.MOVETO, *codes[1:], Path.CLOSEPOLY])
    return PathPatch(path, facecolor=box.fill, edgecolor=box.border, linewidth=1)
