"""Runs networks on raw rows: the Python side of the prediction kernel."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.codegen.cache import load_entry
from nnrun.engine.memory import VECTOR_BYTES, allocate
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.threads import usable_cores
from nnrun.engine.structs import Frame, Prediction
from nnrun.formulas.codings import Coding

PIECE_WORK = 40_000_000  # multiply-adds in a call: about a millisecond
PIECE_CELLS = 2**18  # raw cells converted at a time


def _prediction(coding: Coding, frames: Any) -> Prediction:
    job = Prediction()
    job.set(frame=frames, **vars(coding))
    return job


def encode(coding: Coding, raw: Array, dtype: np.dtype[Any]) -> Array:
    """Rows x inputs."""
    inputs, frames = len(coding.column), Frame.several(1)
    frames[0].set(inputs=inputs)
    job, entry = _prediction(coding, frames), load_entry("predict", dtype)
    encoded = allocate(len(raw) * inputs, dtype).reshape(len(raw), inputs)
    step = max(PIECE_CELLS // coding.columns, 1)
    assert raw.shape[1] == coding.columns
    for start in range(0, len(raw), step):
        piece = np.ascontiguousarray(raw[start : start + step], np.float64)
        job.set(rows=len(piece), raw=piece, encoded=encoded[start:])
        entry(job.address, 0)
    return encoded


def member_matrix(members: Array) -> Array:
    """A copy of members x parameters in which each row is fit for the kernels."""
    lanes = VECTOR_BYTES // members.itemsize
    step = (members.shape[1] + lanes - 1) // lanes * lanes
    matrix = allocate(len(members) * step, members.dtype).reshape(len(members), step)[:, : members.shape[1]]
    matrix[:] = members
    return matrix


class _ThreadBuffers:
    """One thread's buffers. A single row goes through fixed ones, since pointing at an array takes longer."""

    def __init__(self, predictor: "Predictor") -> None:
        frames, members = Frame.several(1), predictor.members
        predictor.program.furnish(frames[0])
        self.many, self.one = (_prediction(predictor.coding, frames) for _ in range(2))
        self.row = np.zeros((1, predictor.coding.columns))
        self.result = np.zeros((1, *predictor.shape))
        for job in (self.many, self.one):
            job.set(
                members=len(members),
                member_parameters=members,
                member_step=members.strides[0] // members.itemsize,
            )
            job.set(output_scale=predictor.scale, output_offset=predictor.offset)
        self.one.set(rows=1, raw=self.row, results=self.result)


class Predictor:
    """Safe to call from many threads."""

    def __init__(self, program: Program, members: Array, coding: Coding, scale: Array, offset: Array) -> None:
        """`members` comes from `member_matrix`. Outputs are multiplied by `scale`, and `offset` is added."""
        self.program, self.members, self.coding, self.scale, self.offset = (
            program,
            members,
            coding,
            scale,
            offset,
        )
        self.shape = (len(members), len(program.topology.outputs))
        assert len(coding.column) == program.topology.inputs and len(scale) == len(offset) == self.shape[1]
        self._entry = load_entry("predict", program.dtype)
        self._local = threading.local()
        tile, row_work = program.tile_rows, program.topology.work * len(members)
        self._piece = max(min(PIECE_WORK // row_work, PIECE_CELLS // coding.columns) // tile, 1) * tile

    def _seat(self) -> _ThreadBuffers:
        try:
            seat: _ThreadBuffers = self._local.seat
        except AttributeError:
            seat = self._local.seat = _ThreadBuffers(self)
        return seat

    def __call__(self, raw: Array) -> tuple[Array, bool]:
        """Rows x members x outputs, from rows x columns; and whether any of those was infinite."""
        if len(raw) == 1:
            seat = self._seat()
            seat.row[:] = raw
            self._entry(seat.one.address, 0)
            return seat.result.copy(), seat.one.get("infinite") > 0
        assert raw.shape[1] == self.coding.columns
        results = np.empty((len(raw), *self.shape))

        def work(start: int) -> int:
            job, piece = self._seat().many, np.ascontiguousarray(raw[start : start + self._piece], np.float64)
            job.set(rows=len(piece), raw=piece, results=results[start:])
            self._entry(job.address, 0)
            job.set(raw=self.scale, results=self.scale)  # let go of the caller's arrays
            return int(job.get("infinite"))

        starts = range(0, len(raw), self._piece)
        threads = min(usable_cores(), len(starts) // 2) if len(starts) > 3 else 1
        if threads == 1:
            return results, sum(map(work, starts)) > 0
        with ThreadPoolExecutor(threads) as pool:
            return results, sum(pool.map(work, starts)) > 0
