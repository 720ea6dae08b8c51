"""Reads `{inputs, targets}`, and gives each row of inputs its row of targets: by id, or else in order."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.config.references import Choices
from nnrun.config.value_parsers import Reference
from nnrun.data import frame_ids, transposition
from nnrun.data.formats.python_values import read_values
from nnrun.data.formats.raw_table import MISSING, RawTable
from nnrun.data.id_search import Candidates, Evidence, IdColumn, IdPair, find_ids
from nnrun.data.inference.column_types import TypeInference
from nnrun.data.raw_columns import column_texts, is_number
from nnrun.data.reading import read_raw
from nnrun.data.table import ReadHints, Table, name_key
from nnrun.errors import DataError, counted, listing
from nnrun.text import quoted

_SHOWN_IDS = 3  # in a message


@dataclass(frozen=True)
class PairingOptions:
    id: Reference | None = None  # `data.id`
    finds_id: bool = True  # false pairs the rows in order, unless there is an `id`
    targets: tuple[Reference, ...] = ()  # the columns to predict, which are never the id


@dataclass(frozen=True, eq=False)
class PairedTables:
    """Row i of `features` belongs with row i of `labels`."""

    features: Table
    labels: Table
    rows: Array  # each row's position among all the inputs, from 0
    ids: IdPair | None  # None where the rows are paired in order
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _Source:
    """One side of a pair: a file or Python data."""

    data: Any
    label: str  # what messages call Python data
    hints: ReadHints

    def read(self, hints: ReadHints) -> RawTable:
        if isinstance(self.data, str | Path):
            return read_raw(Path(self.data), hints)
        return read_values(transposition.with_index_of_names(self.data, hints), self.label, hints)

    def candidates(self, raw: RawTable, targets: tuple[Reference, ...] = ()) -> Candidates:
        excluded = Choices.of_columns(raw.names, raw.source).pick(targets, lambda *_: None)  # roles report mistakes
        index = frame_ids.index_column(self.data, raw) if frame_ids.is_labelled(self.data) else None
        return Candidates(raw, frozenset(excluded.tolist()), frame_ids.long_integers(self.data, raw), index)


def read_pair(
    source: dict[str, Any], label: str, hints: ReadHints, label_names: tuple[str, ...], options: PairingOptions
) -> PairedTables:
    """`label_names` are the columns of a table of targets that has no header."""
    inputs = _Source(source["inputs"], f"{label} inputs", hints)
    try:
        raw_inputs = transposition.samples_in_rows(inputs.read, hints)
        targets = _Source(source["targets"], f"{label} targets", _target_hints(hints, raw_inputs, label_names))
        raw_targets = _read_targets(targets, raw_inputs)
        ids = None
        if options.finds_id or options.id is not None:
            ids = _find_pair(inputs, raw_inputs, targets, raw_targets, options)
        features = TypeInference(hints).table(ids.inputs.raw if ids else raw_inputs)
        labels = TypeInference(targets.hints).table(raw_targets)
    except MemoryError:
        raise DataError(f"{label}: does not fit in memory. Use fewer rows or columns.") from None
    return _join(features, labels, ids) if ids else _in_order(features, labels, options)


def _target_hints(hints: ReadHints, inputs: RawTable, label_names: tuple[str, ...]) -> ReadHints:
    """Both tables may call their columns c1, c2, ..., so what is known of the inputs must not reach the targets."""
    input_keys = set(map(name_key, inputs.names))
    categorical = [name for name in hints.categorical if isinstance(name, str) and not name[:1].isdecimal()]
    if "target" in categorical:  # with no header, it has this name only once it is read. An id may come first.
        categorical += ["c1", "c2"]
    return ReadHints(
        names=tuple(name for name in hints.names if name_key(name) not in input_keys),
        headerless=(label_names,),
        text=frozenset(name for name in hints.text if name_key(name) not in input_keys),
        dates={name: spelling for name, spelling in hints.dates.items() if name_key(name) not in input_keys},
        categorical=tuple(categorical),
        trained=hints.trained,
        basic=hints.basic,
        words=hints.words,
        sheet=None if inputs.format == "sheet" else hints.sheet,
        transpose=False,
    )


def _read_targets(targets: _Source, raw_inputs: RawTable) -> RawTable:
    """Beside inputs whose samples are columns, the targets may be laid out so too."""
    raw = targets.read(targets.hints)
    if not transposition.is_transposed(raw_inputs):
        return raw
    samples = IdColumn(raw_inputs, 0, raw_inputs.names[0])
    if raw.has_header and _header_holds(raw, samples):
        return transposition.transposed(raw, targets.hints, samples.distinct)
    return raw


def _find_pair(
    inputs: _Source, raw_inputs: RawTable, targets: _Source, raw_targets: RawTable, options: PairingOptions
) -> IdPair | None:
    """The two columns of ids. The inputs' one belongs to the table to use, which is transposed if need be."""
    is_transposed = transposition.is_transposed(raw_inputs)
    of_targets = targets.candidates(raw_targets, options.targets)
    named_target = _named_column(of_targets, options.id)
    target_columns = [named_target] if named_target else of_targets.columns
    of_inputs = Candidates(raw_inputs) if is_transposed else inputs.candidates(raw_inputs)
    named_input = _named_column(of_inputs, options.id)
    if options.id is not None and not (named_input or named_target):
        raise _no_such_id(raw_targets, options.id)
    if is_transposed and (in_header := _ids_of_transposed(inputs, raw_inputs, target_columns)):
        return in_header

    ids: IdPair | None
    if named_input and named_target:
        ids = IdPair(named_input, named_target)
        evidence = Evidence.SAME_NAME if ids.is_matched else Evidence.MISMATCHED
    else:
        evidence, ids = find_ids([named_input] if named_input else of_inputs.columns, target_columns)
    may_transpose = evidence <= Evidence.MISMATCHED and inputs.hints.transpose is None and not is_transposed
    if may_transpose and (in_header := _ids_in_header(inputs, raw_inputs, target_columns)):
        return in_header
    if ids:
        return ids

    if is_transposed and (unmatched := _unmatched_header(raw_inputs, target_columns, named_target)):
        return unmatched
    if options.id is not None:
        raise _no_such_id(raw_targets if named_input else raw_inputs, options.id)
    return _shared_index(inputs, raw_inputs, targets, raw_targets)


def _named_column(candidates: Candidates, reference: Reference | None) -> IdColumn | None:
    """The column, or the pandas index, that `data.id` names in this table."""
    if reference is None:
        return None
    raw = candidates.raw
    positions = Choices.of_columns(raw.names, raw.source).pick([reference], lambda *_: None)
    if len(positions) == 1:
        return candidates.column(int(positions[0]))
    is_index = candidates.index is not None and name_key(candidates.index.name) == name_key(str(reference))
    return candidates.index if is_index else None


def _no_such_id(raw: RawTable, reference: Reference) -> DataError:
    return DataError(
        f"{raw.source}: there is no column {reference!r}, which `data.id` names, and no other with the same ids. "
        f"Its columns are: {listing(raw.names)}. Give the id a column in both files."
    )


def _ids_of_transposed(inputs: _Source, raw: RawTable, target_columns: list[IdColumn]) -> IdPair | None:
    """The former header, with the column of targets that matches it. Failing that, the inputs are read again."""
    samples = IdColumn(raw, 0, raw.names[0])
    pairs = (IdPair(samples, column) for column in target_columns if column.looks_like_ids and samples.is_unique)
    return next((ids for ids in pairs if ids.is_matched), None) or _ids_in_header(inputs, None, target_columns)


def _ids_in_header(inputs: _Source, raw: RawTable | None, target_columns: list[IdColumn]) -> IdPair | None:
    """The inputs transposed, if their header holds the ids of the targets. `raw` is the inputs as first read."""
    for column in target_columns:
        if not column.looks_like_ids:
            continue
        # Knowing the ids, the search for the header cannot take a row of categories for it.
        id_hints = replace(inputs.hints, names=tuple(column.distinct), headerless=(), categorical=(), transpose=True)
        is_complete = raw is not None and not transposition.has_skipped_rows(raw) and not hasattr(inputs.data, "iloc")
        table = raw if raw and is_complete else inputs.read(id_hints)
        if _header_holds(table, column):
            turned = transposition.transposed(table, inputs.hints, column.distinct)
            return IdPair(IdColumn(turned, 0, turned.names[0]), column)
    return None


def _header_holds(raw: RawTable, column: IdColumn) -> bool:
    if not transposition.can_transpose(raw.format, raw.shape) or not len(raw.numbers):
        return False
    if raw.has_header:
        header = raw.names
    elif raw.texts is not None and not is_number(column_texts(raw, 0, 1)[0]):
        header = raw.texts.cells.head(len(raw.texts.columns)).to_list()  # ids that are numbers pass for a row of data
    else:
        return False
    matched = len(column.distinct.intersection(header))
    return matched > 1 and 2 * matched >= min(len(header) - 1, len(column.distinct))


def _unmatched_header(raw: RawTable, target_columns: list[IdColumn], named: IdColumn | None) -> IdPair | None:
    """A transposed table's samples have names, so ids in the targets must be those. `_join` reports the mismatch."""
    samples = IdColumn(raw, 0, raw.names[0])
    for column in target_columns:
        is_id = column.looks_like_ids and (column.is_named_as_id or not column.is_numeric)
        if raw.has_header and (is_id or column is named):
            return IdPair(samples, column)
    return None


def _shared_index(inputs: _Source, raw_inputs: RawTable, targets: _Source, raw_targets: RawTable) -> IdPair | None:
    if not (frame_ids.has_index(inputs.data, raw_inputs) and frame_ids.has_index(targets.data, raw_targets)):
        return None
    of_inputs = frame_ids.index_column(inputs.data, raw_inputs)
    of_targets = frame_ids.index_column(targets.data, raw_targets)
    if of_inputs is None or of_targets is None:
        return None
    ids = IdPair(of_inputs, of_targets)
    return ids if frame_ids.is_shared_index(ids) else None


def _in_order(features: Table, labels: Table, options: PairingOptions) -> PairedTables:
    if features.rows != labels.rows:
        raise DataError(
            f"{features.source} has {features.rows:,} rows, but {labels.source} has {labels.rows:,}. "
            "Give a target for each row, or give both a column of ids."
        )
    notes = []
    has_spare_columns = labels.has_header and len(labels.names) > max(len(options.targets), 1)
    shared = set(map(name_key, features.names)).intersection(map(name_key, labels.names))
    if options.finds_id and has_spare_columns and (shared or labels.levels):
        notes.append(f"Paired {features.source} and {labels.source} row by row: they share no column of ids.")
    return PairedTables(features, labels, np.arange(features.rows), None, notes)


def _join(features: Table, labels: Table, ids: IdPair) -> PairedTables:
    """Keeps the order of the inputs."""
    ids = IdPair(_checked_ids(ids.inputs, features), _checked_ids(ids.targets, labels))
    if not ids.is_matched:
        raise _too_few_matches(ids)
    if ids.is_in_order:
        return PairedTables(features, labels, np.arange(features.rows), ids, _notes_on_columns(ids))
    rows_by_id = ids.rows_by_id()
    input_rows = np.array(list(rows_by_id))
    target_rows = np.array(list(rows_by_id.values()))
    notes = [
        f"Paired {counted(ids.matched, 'row')} of {features.source} and {labels.source} by '{ids.targets.name}'.",
        *_unmatched_notes(ids.inputs, ids.targets),
        *_unmatched_notes(ids.targets, ids.inputs),
    ]
    if len(input_rows) < features.rows:
        features = features.take(input_rows)
    return PairedTables(features, labels.take(target_rows), input_rows, ids, notes)


def _notes_on_columns(ids: IdPair) -> list[str]:
    """Ids in the same order change no pair, but their column is no longer an input or a target."""
    if ids.inputs.position is None and ids.targets.position is None:
        return []
    return [f"Paired {ids.inputs.raw.source} and {ids.targets.raw.source} by '{ids.targets.name}'."]


def _checked_ids(column: IdColumn, table: Table) -> IdColumn:
    """The ids of the rows that `table` has kept, such as all but a row of totals. None may be empty or repeated."""
    if not table.rows:
        raise DataError(f"{table.source}: has no rows. Give a file with data.")
    if table.rows != len(column.ids):
        if column.raw.lines is None or table.lines is None:
            raise DataError(f"{column.place()}: a row of units or totals stands among the ids. Delete that row.")
        kept = np.searchsorted(column.raw.lines, table.lines).tolist()
        column = replace(column, given=[column.ids[row] for row in kept])
    if column.is_unique:
        return column
    first_rows: dict[str, int] = {}
    for row, text in enumerate(column.ids):
        place = f"{table.source}, {_row_name(table, row)}, column '{column.name}'"
        if text in MISSING:
            raise DataError(f"{place}: this row has no id. Fill it in, or delete the row.")
        if first_rows.setdefault(text, row) != row:
            raise DataError(
                f"{place}: the id {quoted(text)} is repeated from {_row_name(table, first_rows[text])}, so the rows "
                "cannot be paired. Give each row its own id, or take this column out of the targets to pair in order."
            )
    return column


def _row_name(table: Table, row: int) -> str:
    if table.lines is None:
        return f"row {row + 1}"
    return f"{'row' if table.format == 'sheet' else 'line'} {table.lines[row]}"


def _unmatched(column: IdColumn, other: IdColumn) -> list[str]:
    return [text for text in column.ids if text not in other.distinct]


def _shown(ids: list[str]) -> str:
    first = ", ".join(map(quoted, ids[:_SHOWN_IDS]))
    return first if len(ids) <= _SHOWN_IDS else f"{first}, ..."


def _unmatched_notes(column: IdColumn, other: IdColumn) -> list[str]:
    unmatched = _unmatched(column, other)
    if not unmatched:
        return []
    count = counted(len(unmatched), "row")
    return [f"Left out {count} of {column.raw.source} whose id is not in {other.raw.source}: {_shown(unmatched)}."]


def _too_few_matches(ids: IdPair) -> DataError:
    inputs = ids.inputs
    targets = ids.targets
    extent = f"only {ids.matched:,} of its {len(inputs.ids):,}" if ids.matched else "none of its"
    return DataError(
        f"{inputs.place()}: {extent} ids are in {targets.place()}. The first has {_shown(_unmatched(inputs, targets))} "
        f"and the second {_shown(_unmatched(targets, inputs))}. Ids are compared as typed: spell them alike, name "
        "another column in `data.id`, or take this one out of the targets to pair in order."
    )
