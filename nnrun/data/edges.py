"""Reads the edge and label files of a graph layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nnrun.arrays import Array
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.config.references import Choices
from nnrun.config.schema import EdgeFile, GraphConfig, LabelFile, LayerConfig
from nnrun.config.unused_keys import walk_layers
from nnrun.data.formats.gmt import is_gmt, read_gmt
from nnrun.data.reading import read_table
from nnrun.data.table import ReadHints, Table, name_key
from nnrun.errors import DataError


@dataclass(frozen=True, eq=False)
class FileEdges:
    """Which of a graph's edges came from one file, and what is known of their direction."""

    name: str  # without its folder
    rows: slice
    is_gmt: bool
    has_stated_direction: bool  # the config gives `from` or `to`
    has_more_columns: bool  # than the two that were read
    descriptions: list[str]  # of a GMT file: the distinct ones that do not just repeat their set's name


@dataclass(frozen=True)
class Edges:
    """A graph layer's edges, from all of its files."""

    names: list[str]  # sorted, so that the order of the rows does not matter
    feeders: Array  # each edge's two ends, as indexes into `names`
    fed: Array
    labels: dict[str, str]  # what to show for a node, by its name
    # The edges that may be a header. In a file of names, only the rest of the network can tell.
    doubtful: list[int] = field(default_factory=list)
    files: list[FileEdges] = field(default_factory=list)


@dataclass(frozen=True)
class _Pairs:
    """Two columns of names."""

    names: list[str]
    rows: Array  # rows x 2, as indexes into `names`
    first_may_be_header: bool = False
    has_more_columns: bool = False
    descriptions: list[str] = field(default_factory=list)


def read_graphs(layers: Sequence[LayerConfig], mistakes: Mistakes) -> dict[KeyPath, Edges]:
    """The edges of each graph layer, by its place in the config."""
    graphs = {}
    for path, layer in walk_layers(layers):
        if layer.graph:
            try:
                graphs[path] = _read_graph(layer.graph)
            except DataError as error:
                mistakes.add((*path, "graph"), str(error))
    return graphs


def _read_graph(graph: GraphConfig) -> Edges:
    files = [_read_edges(config) for config in graph.edges]
    names = sorted({name for pairs in files for name in pairs.names})
    positions = {name: position for position, name in enumerate(names)}
    rows_by_file = [np.array([positions[name] for name in pairs.names])[pairs.rows] for pairs in files]
    rows = np.concatenate(rows_by_file)
    first_rows = np.cumsum([0, *map(len, rows_by_file[:-1])]).tolist()
    return Edges(
        names=names,
        feeders=rows[:, 0],
        fed=rows[:, 1],
        labels=_read_labels(graph.labels) if graph.labels else {},
        doubtful=[row for row, pairs in zip(first_rows, files, strict=True) if pairs.first_may_be_header],
        files=[_describe_file(*entry) for entry in zip(graph.edges, files, first_rows, strict=True)],
    )


def _describe_file(config: EdgeFile, pairs: _Pairs, first_row: int) -> FileEdges:
    return FileEdges(
        name=Path(config.file).name,
        rows=slice(first_row, first_row + len(pairs.rows)),
        is_gmt=is_gmt(Path(config.file)),
        has_stated_direction=_states_direction(config),
        has_more_columns=pairs.has_more_columns,
        descriptions=pairs.descriptions,
    )


def _states_direction(config: EdgeFile) -> bool:
    return not config.given().isdisjoint({"from", "to"})


def _read_edges(config: EdgeFile) -> _Pairs:
    path = Path(config.file)
    if not is_gmt(path):
        return _read_pairs(config.file, [config.source, config.to])
    if _states_direction(config):
        raise DataError(f"{path}: in a GMT file, each set reads its members. Remove `from` and `to`.")
    sets = read_gmt(path)
    members = [member for gene_set in sets for member in gene_set.members]
    sizes = [len(gene_set.members) for gene_set in sets]
    set_of_member = len(members) + np.repeat(np.arange(len(sets)), sizes)
    descriptions = {description for name, description, _ in sets if name_key(description) != name_key(name)}
    return _Pairs(
        names=[*members, *(gene_set.name for gene_set in sets)],
        rows=np.column_stack([np.arange(len(members)), set_of_member]),
        descriptions=sorted(descriptions),
    )


def _read_labels(labels: LabelFile) -> dict[str, str]:
    pairs = _read_pairs(labels.file, [labels.id, labels.name])
    return {pairs.names[node]: pairs.names[label] for node, label in pairs.rows.tolist()}


def _read_pairs(file: str, columns: list[int | str]) -> _Pairs:
    """A row that lacks either name is left out."""
    table, (left, right) = _read_as_text(Path(file), columns)
    cells = table.cells[:, [left, right]]
    rows = cells[~np.isnan(cells).any(axis=1)].astype(np.int64)
    are_positions = all(isinstance(column, int) for column in columns)
    may_be_header = are_positions and table.has_header and table.format in ("text", "sheet")
    if not (len(rows) or may_be_header):
        raise DataError(f"{table.source}: no row has a name in both columns. Check the file.")
    left_names = table.levels.get(left, [])
    names = [*left_names, *table.levels.get(right, [])]
    rows[:, 1] += len(left_names)
    if may_be_header:  # keep it as an edge, until the network shows whether it is one
        rows = np.vstack([[len(names), len(names) + 1], rows])
        names += [table.names[left], table.names[right]]
    return _Pairs(names, rows, may_be_header, has_more_columns=len(table.names) > 2)


def _read_as_text(path: Path, columns: list[int | str]) -> tuple[Table, list[int]]:
    """The table, and where the columns are in it. Names such as 007 and 1e5 stay as they are typed."""
    named = tuple(column for column in columns if isinstance(column, str))
    table = read_table(path, ReadHints(names=named, text=frozenset(named)))
    picks = _locate(table, columns)
    if _holds_values(table, picks):  # picked by position, so their names were not known before
        table = read_table(path, ReadHints(names=named, text=frozenset(table.names)))
    if _holds_values(table, picks) and table.format != "text":
        raise DataError(f"{table.source}: these columns hold numbers, not names. Save the table as CSV.")
    return table, picks


def _holds_values(table: Table, columns: list[int]) -> bool:
    """Whether one of the columns was read as numbers or dates, which loses the spelling of names."""
    return any(table.kinds[column] in ("number", "date") for column in columns)


def _locate(table: Table, columns: list[int | str]) -> list[int]:
    def complain(_: int, message: str) -> None:
        raise DataError(message)

    choices = Choices.of_columns(table.names, table.source)
    picks = [int(pick) for column in columns for pick in choices.pick([column], complain)]
    if len(picks) != 2 or picks[0] == picks[1]:
        raise DataError(f"{table.source}: this needs two different columns. Give one name or position for each.")
    return picks
