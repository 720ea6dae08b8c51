"""A trained model: an encoder, a topology, and the parameters of one network or several."""

import copy
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array, row_pieces
from nnrun.data.cells import as_dates
from nnrun.data.encoder import Encoder
from nnrun.data.lone_rows import lone_row_as_table
from nnrun.data.reading import as_table, read_table
from nnrun.data.series.future_rows import with_future_rows
from nnrun.data.surprises import expects_gaps, usual_range
from nnrun.data.table import ReadHints, Table
from nnrun.data.targets import with_threshold
from nnrun.engine.runtime.network import Network
from nnrun.engine.runtime.predictor import Predictor, UsualValues, member_matrix
from nnrun.engine.runtime.program import Program
from nnrun.errors import ConfigError, DataError, ModelError, counted, listing
from nnrun.forecasting import PreparedRows, has_lagged_columns, prepare_rows, timeline_of
from nnrun.formulas.losses import LOSSES
from nnrun.intervals import Calibration, Horizons
from nnrun.network.topology import Topology
from nnrun.neuron_values import NeuronReader
from nnrun.text import quoted

MOST_NAMED_TARGETS = 3  # in a repr

Bounds = dict[str, tuple[Array, Array]]  # by number target, each row's low and high bound
ALL_ROWS = slice(None)


class Model:
    """It averages the outputs of its `members`. Its methods are safe to call from many threads."""

    def __init__(
        self,
        name: str,
        encoder: Encoder,
        topology: Topology,
        members: Array,
        losses: list[str],
        tolerance: float | None,
        intervals: dict[str, Calibration] | None = None,
        has_skill: bool | None = None,
    ) -> None:
        self.name = name
        self.encoder = encoder
        self.topology = topology
        self.members = member_matrix(members)  # networks x parameters
        self.losses = losses  # the engine's name of each output's loss
        self.tolerance = tolerance
        self.intervals = intervals or {}  # by name, for every number target or for none
        self.has_skill = has_skill  # whether it beat a constant on held-out rows; None if that was not tested
        # An array with this shape of row needs no reading, and goes straight to the engine.
        is_plain = (
            not (encoder.inputs.categories or encoder.lags) and list(encoder.layouts[len(self.inputs)]) == self.inputs
        )
        self._plain_width = (len(self.inputs),) if is_plain else None
        self._all_numbers = not any(target.classes or target.date_format is not None for target in encoder.targets)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (
            self.name,
            self.encoder,
            self.topology,
            self.members,
            self.losses,
            self.tolerance,
            self.intervals,
            self.has_skill,
        )

    def __repr__(self) -> str:
        targets = listing(map(quoted, self.targets), MOST_NAMED_TARGETS)
        size = f"{counted(len(self.members), 'network')} of {counted(self.topology.parameter_count, 'parameter')}"
        return f"<Model {quoted(self.name)}: {targets} from {counted(len(self.inputs), 'column')}, by {size}>"

    def _repr_html_(self) -> str:
        from nnrun.notebook.views import model_html

        return model_html(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model.json for `nnrun.load` and the commands. It replaces only a model that is in no run."""
        from nnrun.runs.output_guard import save_outside_runs

        save_outside_runs(self, path)

    def export(
        self,
        out: str | os.PathLike[str],
        *,
        to: str | None = None,
        name: str | None = None,
        precision: str | None = None,
        member: int | None = None,
        threshold: float | None = None,
        data: Any = None,
    ) -> None:
        """Write C or ONNX. The arguments are the options of `nnrun export`, whose notes go to the `nnrun` logger."""
        from nnrun.runs.exporting import export_model

        notes = export_model(
            self, out, to=to, name=name, precision=precision, member=member, threshold=threshold, data=data
        )
        for note in notes:
            logging.getLogger("nnrun").warning("%s", note)

    @property
    def inputs(self) -> list[str]:
        return self.encoder.inputs.names

    @property
    def targets(self) -> list[str]:
        return [target.name for target in self.encoder.targets]

    @property
    def networks(self) -> list[Network]:
        """A copy of each network, best first. They read encoded inputs."""
        return [Network(self.topology, parameters) for parameters in self.members]

    def with_members(self, members: Array) -> "Model":
        """A model of other networks x parameters. What was measured of this one, such as intervals, is left behind."""
        return Model(self.name, self.encoder, self.topology, members, self.losses, self.tolerance)

    def with_threshold(self, threshold: float | None) -> "Model":
        """A copy that, of two classes, answers the later from this probability up. None changes nothing."""
        model = copy.copy(self)
        model.encoder = replace(self.encoder, targets=with_threshold(self.encoder.targets, threshold))
        return model

    def predict(self, rows: Any, *, threshold: float | None = None, steps: int = 0) -> Array:
        """Numbers in the file's units, dates and class names: a value per row or, with several targets, a row of them.

        `rows` is an array, a list of rows, a data frame, a dict of columns, a file's path, or one row.
        `threshold` is as in `with_threshold`.

        With lags, empty targets are forecast and feed the later rows, and `steps` more rows follow for each series.
        A row with too short a past gets NaN, or None for a class.
        """
        if self._all_numbers and threshold is None:
            outputs = self.outputs(rows, steps)
            return outputs if outputs.shape[1] > 1 else outputs[:, 0]
        targets = with_threshold(self.encoder.targets, threshold)
        by_piece = [[target.answers(outputs) for target in targets] for outputs in self._output_pieces(rows, steps)]
        return _side_by_side([_end_to_end(answers) for answers in zip(*by_piece, strict=True)])

    def predict_interval(self, rows: Any, coverage: float = 0.9, *, steps: int = 0) -> tuple[Array, Array]:
        """The low and the high bounds that hold the true value in this fraction of new rows.

        Each is shaped as the result of `predict`, without any targets that are classes.
        """
        self.check_interval(coverage)
        prepared = self.read(rows, steps)
        outputs = _end_to_end(list(self._prepared_pieces(prepared)))
        bounds = self.bounds(prepared.raw, outputs, coverage, prepared.horizons)
        lows, highs = [], []
        for target in self.encoder.targets:
            if not target.classes:
                low, high = bounds[target.name]
                lows.append(low if target.date_format is None else as_dates(low, "s"))
                highs.append(high if target.date_format is None else as_dates(high, "s"))
        return _side_by_side(lows), _side_by_side(highs)

    def bounds(self, raw: Array, outputs: Array, coverage: float, horizons: Horizons | None = None) -> Bounds:
        """As numbers, from the encoder's raw rows and their rows x output neurons."""
        return {
            target.name: self.intervals[target.name].bounds(target, raw, outputs, coverage, horizons)
            for target in self.encoder.targets
            if not target.classes
        }

    def check_interval(self, coverage: float) -> None:
        """Raises an error, with the remedy, unless the model can give intervals of this coverage."""
        if all(target.classes for target in self.encoder.targets):
            raise ConfigError(
                f"An interval needs a target that is a number, but this model predicts the class of "
                f"{listing(map(repr, self.targets))}. Use the probabilities of the classes instead."
            )
        if not self.intervals:
            raise ModelError(
                "This model has no intervals, which need held-out rows other than the test rows. Add "
                "`data.validation: 0.2` or, without `start_from`, `training.folds: 5` to the config, and train again."
            )
        for calibration in self.intervals.values():
            calibration.score_for(coverage)

    def outputs(self, rows: Any, steps: int = 0) -> Array:
        """Rows x output neurons: numbers in the file's units, and scores from 0 to 1 for classes."""
        # Pieces would save no memory for one row or one network, and cost time.
        if steps or not (self._is_plain(rows) and (len(rows) == 1 or len(self.members) == 1)):
            return _end_to_end(list(self._output_pieces(rows, steps)))
        by_member, is_unusual = self._run(rows, ALL_ROWS)
        if is_unusual:
            self.read(rows)  # only to say what is unusual
        return _mean_of_members(by_member)

    def _is_plain(self, rows: Any) -> bool:
        return type(rows) is np.ndarray and rows.shape[1:] == self._plain_width and rows.dtype.kind in "fiu"

    def neurons(self, rows: Any, name: str | int) -> Array:
        """Rows x the neurons of a named layer, group or node, in the best network. A layer's number serves too."""
        reader = self.neuron_reader([str(name)])
        for note in reader.notes():
            logging.getLogger("nnrun").warning("%s", note)
        return reader.values(self.read(rows))

    def neuron_reader(self, names: Sequence[str]) -> NeuronReader:
        return NeuronReader(self.topology, self.members, self.encoder.inputs.coding, names)

    def _output_pieces(self, rows: Any, steps: int) -> Iterator[Array]:
        if steps or not self._is_plain(rows):
            yield from self._prepared_pieces(self.read(rows, steps))
            return
        any_unusual = False
        for piece in self.pieces(len(rows)):
            by_member, is_unusual = self._run(rows, piece)
            any_unusual |= is_unusual
            yield _mean_of_members(by_member)
        if any_unusual:
            self.read(rows)  # only to say what is unusual

    def _prepared_pieces(self, prepared: PreparedRows) -> Iterator[Array]:
        return (_mean_of_members(self.run_prepared(prepared, piece)) for piece in self.pieces(len(prepared.raw)))

    def pieces(self, rows: int, other_columns: int = 0) -> list[slice]:
        """Of so many rows, those to run at a time. A small file of inputs can have gigabytes of outputs."""
        return row_pieces(rows, len(self.members) * len(self.losses) + other_columns)

    def read(self, rows: Any, steps: int = 0) -> PreparedRows:
        """What the command line would say of the rows goes to the logger."""
        prepared = self.prepare(self.file_table(rows), steps)
        surprises = prepared.surprises(self.encoder)
        for sentence in (*prepared.table.notes, *prepared.notes(), *surprises.sentences()):
            logging.getLogger("nnrun").warning("%s", sentence)
        return prepared

    def prepare(self, table: Table, steps: int = 0) -> PreparedRows:
        """From a table of the file's columns, a raw row for each of its rows, and then those of `steps`."""
        if steps:
            table = with_future_rows(table, self.encoder, steps)
        return prepare_rows(self.encoder, self._predictor, table)

    def run_prepared(self, prepared: PreparedRows, piece: slice) -> Array:
        """Rows x networks x output neurons, with NaN for a row whose past is too short."""
        outputs = self._run(prepared.raw, piece)[0]
        if prepared.has_past is not None:
            outputs[~prepared.has_past[piece]] = np.nan
        return outputs

    def member_outputs(self, raw: Array) -> Array:
        """Rows x networks x output neurons, from the encoder's raw rows."""
        return self._run(raw, ALL_ROWS)[0]

    def mean_outputs(self, raw: Array) -> Array:
        """Rows x output neurons, from the encoder's raw rows. It holds the networks' own outputs a piece at a time."""
        outputs = np.empty((len(raw), len(self.losses)))
        for piece in self.pieces(len(raw)):
            outputs[piece] = _mean_of_members(self._run(raw, piece)[0])
        return outputs

    def _run(self, raw: Array, piece: slice) -> tuple[Array, bool]:
        outputs, is_unusual = self._predictor(raw[piece])
        if is_unusual and np.isinf(raw[piece]).any():
            row, column = np.argwhere(np.isinf(raw))[0]
            raise DataError(f"Row {row + 1}, column '{self.inputs[column]}': the value is infinite. Use NaN for none.")
        return self.encoder.finish(outputs), is_unusual

    def table(self, rows: Any) -> Table:
        """A table that holds every input by name. With lags, only the rows that have their past, in the given order.

        Its `lines` then tell which rows those are.
        """
        table = self.file_table(rows)
        if has_lagged_columns(self.encoder, table):
            return table
        timeline = timeline_of(self.encoder, table)
        notes = list(table.notes)
        usable = np.sort(timeline.usable_rows(notes))
        lines = np.arange(1, table.rows + 1) if table.lines is None else table.lines
        return replace(timeline.table, notes=notes, lines=lines).take(usable)

    def file_table(self, rows: Any) -> Table:
        """The rows with the columns that they came with."""
        if isinstance(rows, str | os.PathLike):
            return read_table(Path(rows), self.hints)
        row_width = min(self.encoder.layouts) if self.encoder.lags else len(self.inputs)
        return as_table(lone_row_as_table(rows, row_width), "rows", self._python_hints)

    def row_losses(self, outputs: Array, truth: Array) -> Array:
        """The training loss of each row. A row of a class that the model does not know has none: NaN."""
        pieces = row_pieces(len(outputs), len(self.losses))
        return _end_to_end([self._piece_losses(outputs[piece], truth[piece]) for piece in pieces])

    def _piece_losses(self, outputs: Array, truth: Array) -> Array:
        values = self.encoder.as_neurons(outputs)
        targets = self.encoder.neuron_targets(truth)
        names = np.array(self.losses)
        ops: Any = np  # it has all the operations that a loss uses
        losses = np.zeros(len(outputs))
        for name in dict.fromkeys(self.losses):
            loss, neurons = LOSSES[name], names == name
            y = values[:, neurons]
            x = loss.sum_of(y, np.finfo(self.members.dtype)) if loss.sum_of else y
            losses += loss.function(ops, x, y, targets[:, neurons]).sum(axis=1)
        return np.where(self.encoder.of_unseen_class(truth), np.nan, losses)

    @cached_property
    def _python_hints(self) -> ReadHints:
        return replace(self.hints, keeps_rows=True)  # the caller lines the predictions up with its rows

    @cached_property
    def hints(self) -> ReadHints:
        return self.encoder.hints()

    @cached_property
    def _predictor(self) -> Predictor:
        encoder = self.encoder
        gap_is_unusual = (~expects_gaps(encoder.inputs)).astype(np.int32)
        return Predictor(
            Program(self.topology, self.members.dtype),
            self.members,
            encoder.inputs.coding,
            encoder.output_scale,
            encoder.output_offset,
            usual=UsualValues(*usual_range(encoder.inputs), gap_is_unusual),
        )


def _mean_of_members(by_member: Array) -> Array:
    return by_member[:, 0] if by_member.shape[1] == 1 else by_member.mean(axis=1)


def _end_to_end(pieces: Sequence[Array]) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _side_by_side(columns: list[Array]) -> Array:
    """Rows x columns, or the only column as it is."""
    if len(columns) == 1:
        return columns[0]
    if len({column.dtype.kind == "M" for column in columns}) > 1:  # dates share no type with the others
        columns = [column.astype(object) for column in columns]
    return np.column_stack(columns)
