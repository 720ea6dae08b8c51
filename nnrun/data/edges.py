"""Reads the edge and label files of a graph layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnrun.config.idle import walk_layers
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.config.references import Choices
from nnrun.config.schema import Graph, Layer
from nnrun.data.readers import read_table
from nnrun.data.table import Hints
from nnrun.errors import DataError

Coded = tuple[list[str], NDArray[Any]]  # distinct names, and each row's index into them


@dataclass(frozen=True)
class Edges:
    names: list[str]  # sorted, so that the order of the rows does not matter
    feeders: NDArray[Any]
    fed: NDArray[Any]
    labels: dict[str, str]


def read_graphs(layers: Sequence[Layer], mistakes: Mistakes) -> dict[KeyPath, Edges]:
    """The edges of each graph layer, by its place in the config."""
    graphs = {}
    for path, layer in walk_layers(layers):
        if layer.graph:
            try:
                graphs[path] = _read_graph(layer.graph)
            except DataError as error:
                mistakes.add((*path, "graph"), str(error))
    return graphs


def _read_graph(graph: Graph) -> Edges:
    pairs = [_read_pair(edges.file, edges.source, edges.to) for edges in graph.edges]
    names = sorted({name for pair in pairs for levels, _ in pair for name in levels})
    index = {name: at for at, name in enumerate(names)}
    feeders, fed = (
        np.concatenate([np.array([index[name] for name in levels], np.int64)[codes] for levels, codes in side])
        for side in zip(*pairs, strict=True)
    )
    labels = {}
    if graph.labels:
        (ids, id_codes), (words, word_codes) = _read_pair(graph.labels.file, graph.labels.id, graph.labels.name)
        labels = {ids[node]: words[word] for node, word in zip(id_codes, word_codes, strict=True)}
    return Edges(names, feeders, fed, labels)


def _read_pair(file: str, *columns: int | str) -> list[Coded]:
    """Two columns as text. A row that lacks either is no edge."""

    def complain(_: int, message: str) -> None:
        raise DataError(message)

    named = tuple(column for column in columns if isinstance(column, str))
    table = read_table(Path(file), Hints(names=named, text=frozenset(named)))
    picks = Choices.of_columns(table.names, table.source).pick(columns, complain)
    if len(picks) != len(columns):
        raise DataError(f"{table.source}: name two single columns.")
    if any(table.kinds[pick] in ("number", "date") for pick in picks):  # picked by position: read them as typed
        table = read_table(Path(file), Hints(names=named, text=frozenset(table.names)))
    cells = table.cells[:, picks]
    cells = cells[~np.isnan(cells).any(axis=1)].astype(np.int64)
    if not len(cells) or any(pick not in table.levels for pick in picks):
        raise DataError(f"{table.source}: no row has a name in both columns. Check the file.")
    return [(table.levels[pick], cells[:, side]) for side, pick in enumerate(picks)]
