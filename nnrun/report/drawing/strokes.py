"""How links look, and the legend that explains them and the neurons' colours."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nnrun.report import palette
from nnrun.report.drawing.links import Link
from nnrun.report.drawing.places import TEXT
from nnrun.report.drawing.scene import Box, Curve, Label, Scene
from nnrun.report.words import number_text, text_width

THINNEST, WIDEST = 0.5, 3.4
ROW = 22


class Strokes:
    def __init__(self, links: Sequence[Link]) -> None:
        self.forms = {link.form for link in links}
        sizes = sorted(abs(link.weight) for link in links if link.weight and math.isfinite(link.weight))
        # A few huge weights must not thin all the others to nothing.
        self.full_size = sizes[int(0.98 * len(sizes))] if sizes else None
        self.clips = bool(sizes) and sizes[-1] != self.full_size
        self.crowded = len(links) > 300

    def of(self, link: Link, is_broad: bool = False) -> Curve:
        """A curve with no points yet. A bundle `is_broad` when both its ends are runs of neurons."""
        if link.form == "residual":
            return Curve([], palette.RESIDUAL, 1.5, 0.9, dashed=True)
        if link.form == "bundle":
            return Curve([], palette.BUNDLE, 6 if is_broad else 1.8, 0.45)
        if link.weight is None or not math.isfinite(link.weight):
            return Curve([], palette.UNTRAINED, 0.7 if self.crowded else 1.1, 0.55 if self.crowded else 0.8)
        share = min(abs(link.weight) / (self.full_size or 1), 1)
        colour = palette.NEGATIVE if link.weight < 0 else palette.POSITIVE
        faintest = 0.42 if self.crowded else 0.6
        return Curve([], colour, THINNEST + (WIDEST - THINNEST) * share, faintest + (0.85 - faintest) * share)

    def samples(self) -> list[tuple[str, Curve]]:
        samples = []
        if size := self.full_size:
            for weight, more in ((size, " or more"), (size / 4, ""), (-size / 4, ""), (-size, " or less")):
                lead = "weight +" if weight == size else "+" * (weight > 0)
                words = lead + number_text(weight, 2) + more * self.clips
                samples.append((words, self.of(Link(0, 0, "single", weight))))
        if "bundle" in self.forms:
            samples.append(("many links", self.of(Link(0, 0, "bundle"), is_broad=True)))
        if "residual" in self.forms:
            samples.append(("residual: added as it is", self.of(Link(0, 0, "residual"))))
        return samples


def add_legend(scene: Scene, fills: dict[str, str], strokes: Strokes, margin: float) -> None:
    """Below all that is there: a row for neurons and a row for links, each wrapped to the scene's width."""
    kinds = [(kind.replace(" ", ", slope "), fill) for kind, fill in fills.items()]
    for entries in (kinds, strokes.samples()):
        x = math.inf
        for words, sample in entries:
            key = 14 if isinstance(sample, str) else 26
            width = key + 6 + text_width(words, TEXT)
            if x + width > scene.width - margin:
                x, scene.height = margin, scene.height + ROW
            y = scene.height
            if isinstance(sample, str):
                scene.boxes.append(Box(x + key / 2, y, key, key, key / 2, sample, palette.outline_of(sample)))
            else:
                scene.curves.append(replace(sample, points=[(x, y), (x + key, y)]))
            scene.labels.append(Label(x + key + 6, y, words, TEXT, "start"))
            x += width + 16
