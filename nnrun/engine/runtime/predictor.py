"""Runs networks on raw rows: the Python side of the prediction kernel."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.concurrency.cores import usable_cores
from nnrun.engine.memory import allocate, lanes_of
from nnrun.engine.runtime.entries import load_entry
from nnrun.engine.runtime.program import Program
from nnrun.engine.structs import Feedback, PredictArguments, TileBuffers
from nnrun.formulas.codings import CODING_CODES, Coding

if TYPE_CHECKING:
    from nnrun.engine.codegen.machine import Entry

PIECE_WORK = 40_000_000  # multiply-adds in a call: about a millisecond
PIECE_CELLS = 2**18  # raw cells converted at a time: 2 MiB of doubles
PIECES_PER_THREAD = 2  # the least that repays starting a thread


class UsualValues(NamedTuple):
    """By raw column, the values that the caller need not hear of. The kernel checks them at next to no cost."""

    usual_low: Array
    usual_high: Array
    gap_is_unusual: Array  # 32-bit flags


class FeedbackPlan(NamedTuple):
    """The arrays of an `engine.structs.Feedback`: 32-bit indexes and flags, and doubles."""

    fed_columns: Array
    fed_from: Array
    answer_starts: Array
    answers: Array
    is_log: Array
    floor: Array
    least: Array
    most: Array


def _arguments(coding: Coding, tiles: Sequence[TileBuffers]) -> PredictArguments:
    arguments = PredictArguments()
    computed = np.flatnonzero(coding.kind != CODING_CODES["identity"]).astype(np.int32)
    arguments.set(tile=tiles, computed_inputs=computed, computed_count=len(computed), **vars(coding))
    return arguments


def encode(coding: Coding, raw: Array, dtype: np.dtype[Any]) -> Array:
    """Rows x inputs, from rows x columns."""
    assert raw.shape[1] == coding.columns
    entry = load_entry("predict", dtype)
    inputs = len(coding.column)
    tiles = TileBuffers.array(1)
    tiles[0].set(input_count=inputs)
    arguments = _arguments(coding, tiles)
    encoded = allocate(len(raw) * inputs, dtype).reshape(len(raw), inputs)
    piece_rows = max(PIECE_CELLS // coding.columns, 1)
    for start in range(0, len(raw), piece_rows):
        piece = np.ascontiguousarray(raw[start : start + piece_rows], np.float64)
        arguments.set(rows=len(piece), raw=piece, encoded=encoded[start:])
        entry(arguments.address, 0)
    return encoded


def member_matrix(members: Array) -> Array:
    """A copy of members x parameters in which each row starts on a vector, as the kernels need."""
    count, parameters = members.shape
    lanes = lanes_of(members.dtype)
    stride = (parameters + lanes - 1) // lanes * lanes
    matrix = allocate(count * stride, members.dtype).reshape(count, stride)[:, :parameters]
    matrix[:] = members
    return matrix


class _ThreadBuffers:
    """One thread's buffers. A single row goes through fixed ones, since pointing at an array takes longer."""

    def __init__(self, predictor: "Predictor") -> None:
        members = predictor.members
        tiles = TileBuffers.array(1)
        predictor.program.allocate_buffers(tiles[0])
        self.many_rows = _arguments(predictor.coding, tiles)
        self.single_row = _arguments(predictor.coding, tiles)
        for arguments in (self.many_rows, self.single_row):
            arguments.set(
                member_count=len(members),
                member_parameters=members,
                member_stride=members.strides[0] // members.itemsize,
                output_scale=predictor.scale,
                output_offset=predictor.offset,
                **predictor.usual._asdict(),
            )
        self.row = np.zeros((1, predictor.coding.columns))
        self.result = np.zeros((1, *predictor.shape))
        self.single_row.set(rows=1, raw=self.row, results=self.result)


class Predictor:
    """Runs an ensemble of networks of one topology. Safe to call from many threads."""

    def __init__(
        self,
        program: Program,
        members: Array,  # from `member_matrix`
        coding: Coding,
        scale: Array,  # each output is multiplied by its scale,
        offset: Array,  # and its offset is added
        entry: "Entry | None" = None,  # machine code to run in place of the cache's
        usual: UsualValues | None = None,  # by default, all are
    ) -> None:
        self.program = program
        self.members = members
        self.coding = coding
        self.scale = scale
        self.offset = offset
        unlimited = np.full(coding.columns, np.inf)
        self.usual = usual or UsualValues(-unlimited, unlimited, np.zeros(coding.columns, np.int32))
        self.shape = (len(members), len(program.topology.outputs))
        assert len(coding.column) == program.topology.inputs and len(scale) == len(offset) == self.shape[1]
        self._entry = entry or load_entry("predict", program.dtype)
        self._local = threading.local()
        row_work = program.topology.work * len(members)
        most_rows = min(PIECE_WORK // row_work, PIECE_CELLS // coding.columns)
        self._piece_rows = max(most_rows // program.tile_rows, 1) * program.tile_rows

    def _thread_buffers(self) -> _ThreadBuffers:
        try:
            buffers: _ThreadBuffers = self._local.buffers
        except AttributeError:
            buffers = self._local.buffers = _ThreadBuffers(self)
        return buffers

    def feed_back(self, raw: Array, plan: FeedbackPlan) -> None:
        """Runs the rows in turn, and fills in `plan.answers`. `raw` is contiguous doubles, and is overwritten."""
        buffers = _ThreadBuffers(self)
        feedback = Feedback.array(1)
        feedback[0].set(fed_count=len(plan.fed_columns), **plan._asdict())
        buffers.single_row.set(feeds_back=1, feedback=feedback)
        for start in range(0, len(raw), self._piece_rows):  # between pieces, Ctrl-C gets through
            piece = slice(start, start + self._piece_rows)
            feedback[0].set(fed_from=plan.fed_from[piece], answer_starts=plan.answer_starts[piece])
            buffers.single_row.set(rows=len(raw[piece]), raw=raw[piece])
            self._entry(buffers.single_row.address, 0)

    def __call__(self, raw: Array) -> tuple[Array, bool]:
        """Rows x members x outputs, from rows x columns; and whether any of those was unusual."""
        if len(raw) == 1:
            buffers = self._thread_buffers()
            buffers.row[:] = raw
            self._entry(buffers.single_row.address, 0)
            return buffers.result.copy(), buffers.single_row.get("unusual_count") > 0
        assert raw.shape[1] == self.coding.columns
        results = np.empty((len(raw), *self.shape))

        def predict_piece(start: int) -> int:
            """Returns how many of the piece's cells were unusual."""
            arguments = self._thread_buffers().many_rows
            piece = np.ascontiguousarray(raw[start : start + self._piece_rows], np.float64)
            arguments.set(rows=len(piece), raw=piece, results=results[start:])
            self._entry(arguments.address, 0)
            arguments.set(raw=self.scale, results=self.scale)  # let go of the caller's arrays
            return int(arguments.get("unusual_count"))

        starts = range(0, len(raw), self._piece_rows)
        useful_threads = len(starts) // PIECES_PER_THREAD
        if useful_threads <= 1 or usable_cores() == 1:
            return results, sum(map(predict_piece, starts)) > 0
        with ThreadPoolExecutor(min(useful_threads, usable_cores())) as pool:
            return results, sum(pool.map(predict_piece, starts)) > 0
