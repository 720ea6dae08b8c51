"""Explains a model on some rows. It serves `nnrun explain`, `nnrun.explain` and the report."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import ConfigError, DataError, counted, listing
from nnrun.explaining import ranking
from nnrun.explaining.attributions import Attributions, Attributor
from nnrun.explaining.curves import response_curves
from nnrun.explaining.nodes import find_nodes
from nnrun.explaining.ranking import Entry
from nnrun.explaining.responses import ResponseCurves
from nnrun.explaining.wild_rows import find_wild_cells
from nnrun.model import Model

CURVES = 6  # inputs that get one, unless the user asks for another number
NO_SKILL = "The model does not clearly beat a constant on held-out rows, so no node is called: every q is 1."
NONE_STANDS_OUT = (
    "No node is called: none clearly stands out from random sets of inputs. Their order may change with the seed or "
    "the penalty."
)
SOME_STAND_OUT = (
    "The order of the nodes that are not called is largely chance. Check that the called ones stay under another seed "
    "and penalty: q does not allow for those."
)
UNTESTED = (
    "No held-out rows have tested this model, so no node is called: every q is 1. Train with `data.test: 0.2`, or "
    "explain it from its run directory on labelled rows that it has not met."
)


class Explanation:
    """`raw` are the encoder's raw rows, and `numbers` their 1-based places in the data.

    The ranking and the curves are means over at most `most_rows` of them, and over none with a wild value.
    """

    def __init__(
        self,
        model: Model,
        raw: Array,
        has_skill: bool | None,
        numbers: Array | None = None,
        most_rows: int = ranking.MOST_ROWS,
    ) -> None:
        if len(raw) < 2:
            raise DataError("Importance compares rows with their mean, and so needs 2 rows or more. Give more.")
        self.model = model
        self.raw = raw
        self.has_skill = has_skill
        self.numbers = np.arange(1, len(raw) + 1) if numbers is None else numbers
        self._most_rows = most_rows
        self._wild_cells = find_wild_cells(model.encoder.inputs, raw)
        self._tame = raw[~np.any(list(self._wild_cells.values()), axis=0)] if self._wild_cells else raw
        if len(self._tame) < 2:
            raise DataError(f"Fewer than 2 rows have no wild value. Mend those in {self._wild_columns()}.")
        self._ranked_rows = ranking.rows_explained(model, min(len(self._tame), most_rows))
        self._sample = ranking.sample_rows(self._tame)
        self._attributor = Attributor(model, find_nodes(model), self._sample)

    @cached_property
    def _ranked(self) -> tuple[list[Entry], list[Entry]]:
        return ranking.rank(self._attributor, self._sample, self._ranked_rows, may_call=bool(self.has_skill))

    @property
    def inputs(self) -> list[Entry]:
        """Most important first."""
        return self._ranked[0]

    def nodes(self, level: int | None = None) -> list[Entry]:
        """Best first. A node's q allows for all the nodes, whichever level is asked for."""
        levels = sorted({node.level for node in self._attributor.nodes.named})
        if level is not None and level not in levels:
            remedy = f"Choose from: {listing(map(str, levels), 20)}." if levels else "It has no named nodes."
            raise ConfigError(f"The model has no node at level {level}. {remedy}")
        return [entry for entry in self._ranked[1] if level in (None, entry["level"])]

    def curves(self, count: int = CURVES) -> ResponseCurves:
        """For so many of the leading inputs."""
        names = [entry["name"] for entry in self.inputs[:count]]
        return response_curves(self.model, self._tame, names, self._most_rows)

    def to_json(self, level: int | None = None, curves: ResponseCurves | None = None) -> dict[str, Any]:
        content = {"inputs": self.inputs, "nodes": self.nodes(level), "has_skill": self.has_skill}
        return content | ({"curves": curves.to_json()} if curves else {})

    def notes(self) -> Iterator[str]:
        yield from self.sample_notes()
        if len(self.model.members) == 1:
            yield "One network gives no spread. Train with `restarts` and `keep` to get one."
        yield from self.node_notes()

    def sample_notes(self) -> Iterator[str]:
        if left_out := len(self.raw) - len(self._tame):
            yield f"The ranking leaves out {counted(left_out, 'row')} with a wild value in {self._wild_columns()}."
        if self._ranked_rows < len(self._tame):
            yield f"Ranked on a random {self._ranked_rows:,} of the {len(self._tame):,} rows."

    def _wild_columns(self) -> str:
        return listing(f"'{self.model.inputs[column]}'" for column in self._wild_cells)

    def node_notes(self) -> Iterator[str]:
        if len(self._attributor.nodes.named) < 2:
            return
        if any(node["called"] for node in self.nodes()):
            yield SOME_STAND_OUT
        else:
            yield {None: UNTESTED, False: NO_SKILL, True: NONE_STANDS_OUT}[self.has_skill]

    def row_attributions(self) -> Iterator[dict[str, Array]]:
        """Tables of a few rows each, with a row for each row of the data and target, in the data's order."""
        names = self._column_names()
        for tile in self._attributor.tiles(self.raw):
            by_target = [self._row_columns(found) for found in tile]
            yield {
                name: np.column_stack(columns).ravel()
                for name, columns in zip(names, zip(*by_target, strict=True), strict=True)
            }

    def _column_names(self) -> list[str]:
        """The inputs keep their names. Any other column whose name is taken gets a mark."""
        taken = set(self.model.inputs)

        def unique(name: str) -> str:
            while name in taken:
                name += "_"
            taken.add(name)
            return name

        first = [unique(name) for name in ("row", "output", "baseline", "prediction")]
        return [*first, *self.model.inputs, *(unique(node.name) for node in self._attributor.nodes.named)]

    def _row_columns(self, found: Attributions) -> list[Array]:
        outputs = np.array(self.model.encoder.output_names(), object)[found.neurons]
        baselines = found.baselines.mean(axis=0)
        inputs = found.columns.mean(axis=0)
        predictions = baselines + inputs.sum(axis=0)
        return [self.numbers[found.rows], outputs, baselines, predictions, *inputs, *found.nodes.mean(axis=0)]
