"""Chooses each connector's colour, width and opacity: colour shows a weight's sign, and width its size."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from nnrun.report import palette
from nnrun.report.drawing.connectors import Connector
from nnrun.report.drawing.scene import Curve

# A style is a curve with no points yet.
RESIDUAL_STYLE = Curve([], palette.RESIDUAL, width=1.5, opacity=0.9, dashed=True)
BUNDLE_STYLE = Curve([], palette.BUNDLE, width=1.8, opacity=0.45)
BROAD_BUNDLE_STYLE = replace(BUNDLE_STYLE, width=6)
UNTRAINED_STYLE = Curve([], palette.UNTRAINED, width=1.1, opacity=0.8)
CROWDED_UNTRAINED_STYLE = replace(UNTRAINED_STYLE, width=0.7, opacity=0.55)

# From a weight of 0 to one of full size.
MIN_WIDTH = 0.5
MAX_WIDTH = 3.4
MIN_OPACITY = 0.6
CROWDED_MIN_OPACITY = 0.42
MAX_OPACITY = 0.85

FULL_SIZE_QUANTILE = 0.98  # not the maximum: a few huge weights must not thin all the others to nothing
MAX_UNCROWDED = 300  # with more connectors, the weak ones are fainter, so that the strong ones show


class LineStyles:
    """The styles of one diagram, scaled to its weights."""

    def __init__(self, connectors: Sequence[Connector]) -> None:
        weights = [connector.weight for connector in connectors]
        sizes = sorted(abs(weight) for weight in weights if weight and math.isfinite(weight))
        # The size of weight that is drawn widest; None if there are no weights to show.
        self.full_size = sizes[int(FULL_SIZE_QUANTILE * len(sizes))] if sizes else None
        self.has_larger_weights = bool(sizes) and sizes[-1] != self.full_size
        self.kinds = {connector.kind for connector in connectors}
        self._is_crowded = len(connectors) > MAX_UNCROWDED

    def for_connector(self, connector: Connector, is_broad: bool) -> Curve:
        """A bundle `is_broad` when both its ends stand for several neurons."""
        match connector.kind:
            case "single":
                return self.for_weight(connector.weight)
            case "bundle":
                return BROAD_BUNDLE_STYLE if is_broad else BUNDLE_STYLE
            case "residual":
                return RESIDUAL_STYLE
            case _:
                assert_never(connector.kind)

    def for_weight(self, weight: float | None) -> Curve:
        if weight is None or not math.isfinite(weight):
            return CROWDED_UNTRAINED_STYLE if self._is_crowded else UNTRAINED_STYLE
        strength = min(abs(weight) / (self.full_size or 1), 1)
        min_opacity = CROWDED_MIN_OPACITY if self._is_crowded else MIN_OPACITY
        return Curve(
            points=[],
            colour=palette.NEGATIVE if weight < 0 else palette.POSITIVE,
            width=MIN_WIDTH + (MAX_WIDTH - MIN_WIDTH) * strength,
            opacity=min_opacity + (MAX_OPACITY - min_opacity) * strength,
        )
