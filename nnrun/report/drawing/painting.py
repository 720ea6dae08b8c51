"""Writes a scene as PNG or PDF, through Matplotlib."""

from io import BytesIO

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from nnrun.report.drawing.scene import DASHES, Box, Curve, Scene
from nnrun.report.fonts import lettering
from nnrun.report.palette import PAPER

POINTS_IN_AN_INCH = 72  # a pixel of the scene is drawn as a point
MOST_PIXELS = 12e6
ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def paint_scene(scene: Scene, format: str) -> bytes:
    figure = Figure((scene.width / POINTS_IN_AN_INCH, scene.height / POINTS_IN_AN_INCH))
    from_top = Affine2D().scale(1 / scene.width, -1 / scene.height).translate(0, 1) + figure.transFigure
    for patches in (list(map(_curve_patch, scene.curves)), list(map(_box_patch, scene.boxes))):
        figure.add_artist(PatchCollection(patches, match_original=True, transform=from_top, snap=False))
    for label in scene.labels:
        text, font = lettering(label.text, label.size)
        align = ALIGNMENTS[label.anchor]
        figure.text(label.x, label.baseline, text, color=label.colour, ha=align, transform=from_top, **font)
    zoom = min(2, (MOST_PIXELS / (scene.width * scene.height)) ** 0.5)
    stream = BytesIO()
    # With no date in it, the same network gives the same file.
    metadata = {"CreationDate": None} if format == "pdf" else None
    figure.savefig(stream, format=format, dpi=POINTS_IN_AN_INCH * zoom, facecolor=PAPER, metadata=metadata)
    return stream.getvalue()


def _curve_patch(curve: Curve) -> PathPatch:
    points = curve.bezier()
    path = Path(points, [Path.MOVETO] + [Path.CURVE4] * (len(points) - 1))
    style = (0, tuple(length / curve.width for length in DASHES)) if curve.dashed else "solid"
    colour = (curve.colour, curve.opacity)
    return PathPatch(path, fill=False, edgecolor=colour, linewidth=curve.width, linestyle=style)


def _box_patch(box: Box) -> PathPatch:
    """A circle, with its four quarters moved out to the corners."""
    reach_x, reach_y = box.width / 2 - box.radius, box.height / 2 - box.radius
    corners = [
        np.asarray(Path.arc(90 * turn, 90 * turn + 90).vertices) * box.radius
        + np.array([box.x + x * reach_x, box.y + y * reach_y])
        for turn, (x, y) in enumerate(((1, 1), (-1, 1), (-1, -1), (1, -1)))
    ]
    codes = [code for corner in corners for code in [Path.LINETO] + [Path.CURVE4] * (len(corner) - 1)]
    path = Path(np.vstack([*corners, corners[0][0]]), [Path.MOVETO, *codes[1:], Path.CLOSEPOLY])
    return PathPatch(path, facecolor=box.fill, edgecolor=box.outline, linewidth=1)
