"""Losses, gradients and Jacobians of one network: the Python side of the training kernel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from nnrun.arrays import Array
from nnrun.engine import structs
from nnrun.engine.memory import allocate
from nnrun.engine.runtime.entries import load_entry
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.threads import StopFlag, StoppedError, ThreadPool
from nnrun.engine.structs import TileBuffers, TrainArguments
from nnrun.formulas.losses import LOSS_CODES
from nnrun.network.topology import Topology

if TYPE_CHECKING:
    from nnrun.engine.codegen.machine import Entry

MOST_SHARDS = 8  # each has a gradient of its own, which every step must add up
SHARD_WORK = 2_000_000  # multiply-adds that repay handing work to another core
SHARD_ROWS = 64  # a full tile
COSTLY_SHARD_ROWS = 32  # half a tile will do if a single row is worth a core, or the network waits on memory
CACHED_NEURONS = 8192  # 2 MiB of values in a full tile: more than a second-level cache
SLOW_WORK = 2_000_000_000  # a call this long would keep Ctrl-C waiting


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Rows as the kernel reads them: C-ordered, and in the working precision."""

    inputs: Array  # rows x inputs
    targets: Array  # rows x outputs
    weights: Array  # per row, with mean 1

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> "EncodedRows":
        """Some of the rows, with their weights brought back to a mean of 1."""
        weights = self.weights[rows]
        return EncodedRows(self.inputs[rows], self.targets[rows], weights / (weights.mean() or 1))


def shard_count(topology: Topology, rows: int) -> int:
    """Into how many parts a batch is cut: a power of 2. It sets the order of sums, so the cores play no part."""
    is_costly = topology.work > SHARD_WORK or topology.size > CACHED_NEURONS
    least_rows = COSTLY_SHARD_ROWS if is_costly else SHARD_ROWS
    return shards_within(rows // least_rows, rows * topology.work // SHARD_WORK)


def shards_within(*limits: int) -> int:
    """The largest power of 2 that passes none of these, nor MOST_SHARDS. It is at least 1."""
    return 1 << max(min(*limits, MOST_SHARDS).bit_length() - 1, 0)


class KernelCall:
    """A call of the training kernel, ready to be run again and again.

    It starts as one step over all the rows, cut into shards as a batch of `batch` rows is, or else into `slices`.
    `fields` are further `TrainArguments`.
    """

    def __init__(self, workspace: "Workspace", rows: EncodedRows, batch: int, slices: int = 1, **fields: Any) -> None:
        topology = workspace.topology
        # The kernel checks no index.
        assert rows.inputs.shape[1:] == (topology.inputs,)
        assert rows.targets.shape == (len(rows), len(topology.outputs))
        assert rows.weights.shape == (len(rows),)
        assert all(array.dtype == workspace.dtype and array.flags.c_contiguous for array in vars(rows).values())
        self.shards = 1 if workspace.program.tracing else shard_count(topology, batch)
        if slices > 1:
            self.shards = slices
        self._pieces_per_step = (structs.PHASES_PER_STEP + (slices > 1)) * self.shards
        self.step_work = batch * topology.work
        self._step_losses = np.zeros(1)
        self._work_queue = allocate(structs.CLAIMS + self.shards, np.int32)
        self._entry = workspace.entry
        self._thread_pool = workspace.thread_pool
        self._gradients = workspace.prepare_shards(self.shards)
        self.arguments = TrainArguments()
        self.arguments.set(
            tiles=workspace.tiles,
            shard_count=self.shards,
            is_sliced=slices > 1,
            parameter_count=topology.parameter_count,
            inputs=rows.inputs,
            targets=rows.targets,
            row_weights=rows.weights,
            order=np.arange(len(rows), dtype=np.int32),
            bounds=np.array([0, len(rows)], np.int32),
            end_step=1,
            step_losses=self._step_losses,
            rates=np.zeros(1),
            stop_flag=workspace.stop_flag.flag,
            work_queue=self._work_queue,
            **fields,
        )

    def run(self, steps: int = 1) -> int:
        """Run the `steps` steps that the arguments name. Returns how many were finished: all, unless stopped."""
        self._work_queue.fill(0)
        threads = min(self.shards, self._thread_pool.size)
        is_slow = steps * self.step_work > SLOW_WORK
        if threads == 1 and not is_slow:
            self._entry(self.arguments.address, 0)
        else:
            self._thread_pool.run(self._run_thread, threads, is_slow)
        if not self._work_queue[structs.GIVEN_UP]:
            return steps
        for gradient in self._gradients:
            gradient.fill(0)
        return int(self._work_queue[structs.FINISHED]) // self._pieces_per_step

    def _run_thread(self, thread: int) -> None:
        try:
            self._entry(self.arguments.address, thread)
        except Exception:
            self._work_queue[structs.GIVEN_UP] = 1  # or the other threads would wait for this one's shard for ever
            raise

    def run_once(self) -> float:
        """Take the one step over all the rows, and return its loss."""
        if not self.run():
            raise StoppedError
        return float(self._step_losses[0])


class Workspace:
    """A network's parameters and buffers, for one caller at a time. `losses` names each output's loss."""

    def __init__(
        self,
        program: Program,
        losses: Sequence[str],
        threads: int = 1,
        stop_flag: StopFlag | None = None,
        parameters: Array | None = None,  # those of another workspace or a `member_matrix`, to work on in place
        entry: "Entry | None" = None,  # machine code to run in place of the cache's
    ) -> None:
        self.program = program
        self.topology = program.topology
        self.dtype = program.dtype
        self.stop_flag = StopFlag() if stop_flag is None else stop_flag
        self.thread_pool = ThreadPool(threads, self.stop_flag)
        self.entry = entry or load_entry("train", self.dtype)
        self.parameters = allocate(self.topology.parameter_count, self.dtype) if parameters is None else parameters
        self.tiles = TileBuffers.array(MOST_SHARDS)
        self._buffers: list[dict[str, Array]] = []  # of the tiles that have been used
        self._loss_codes = [LOSS_CODES[name] for name in losses]
        # A call goes when its rows do, so that a hand-written loop's batches are not kept.
        self._measure_calls: WeakKeyDictionary[EncodedRows, tuple[KernelCall, Array]] = WeakKeyDictionary()
        self._gradient_calls: WeakKeyDictionary[EncodedRows, KernelCall] = WeakKeyDictionary()

    def prepare_shards(self, shards: int) -> list[Array]:
        """Give so many tiles their buffers, if they have none yet, and return each one's parameter gradient."""
        for tile in self.tiles[len(self._buffers) : shards]:
            self._buffers.append(self.program.allocate_buffers(tile, self._loss_codes))
            tile.set(parameters=self.parameters)
        return [buffers["parameter_gradient"] for buffers in self._buffers[:shards]]

    def measure(self, rows: EncodedRows) -> tuple[float, Array]:
        """The mean loss, and the outputs (rows x outputs), which the next call on these rows overwrites."""
        if rows not in self._measure_calls:
            outputs = np.empty_like(rows.targets)
            call = KernelCall(self, rows, len(rows), mode=structs.OUTPUTS, results=outputs)
            self._measure_calls[rows] = call, outputs
        call, outputs = self._measure_calls[rows]
        return call.run_once(), outputs

    def loss_and_gradient(self, rows: EncodedRows) -> tuple[float, Array]:
        """The mean loss, and its gradient by the parameters."""
        measure, buffer = self.gradient_in_place(rows)
        loss = measure()
        gradient = buffer.copy()
        buffer.fill(0)
        return loss, gradient

    def gradient_in_place(self, rows: EncodedRows) -> tuple[Callable[[], float], Array]:
        """A function that returns the mean loss, and the buffer to which it adds the gradient. The caller clears it."""
        return self._gradient_call(rows).run_once, self._buffers[0]["parameter_gradient"]

    def _gradient_call(self, rows: EncodedRows) -> KernelCall:
        if rows not in self._gradient_calls:
            self._gradient_calls[rows] = KernelCall(self, rows, len(rows), mode=structs.GRADIENT)
        return self._gradient_calls[rows]

    def ignore_stop_flag(self) -> None:
        """Let later calls run to their end."""
        self.stop_flag = StopFlag()
        self._measure_calls.clear()
        self._gradient_calls.clear()

    def last_tile(self, buffer: str) -> Array:
        """Inputs and neurons x rows: a view of the `sums`, `values` or `gradients` that the last call left."""
        rows = self.tiles[0].get("rows")
        stride = self.tiles[0].get("stride")
        return self._buffers[0][buffer][: self.topology.size * stride].reshape(-1, stride)[:, :rows]

    def trace(self, rows: EncodedRows) -> tuple[Array, Array]:
        """For one tile of a tracing program: every neuron's sum, and each row's loss's derivative by it."""
        call = self._gradient_call(rows)
        self._buffers[0]["gradients"].fill(0)
        call.run_once()
        return self.last_tile("sums").copy(), self.last_tile("gradients") * len(rows)

    def jacobian(self, inputs: Array, out: Array | None = None) -> Array:
        """Rows x outputs x parameters, in the flat buffer `out` if given. The workspace's losses must be `probe`."""
        row_count = len(inputs)
        outputs = len(self.topology.outputs)
        shape = (row_count, outputs, self.topology.parameter_count)
        size = math.prod(shape)
        results = allocate(size, self.dtype) if out is None else out[:size]
        assert results.size == size
        unread_targets = np.empty((row_count, outputs), self.dtype)
        rows = EncodedRows(inputs, unread_targets, weights=np.empty(row_count, self.dtype))
        KernelCall(self, rows, batch=row_count * outputs, mode=structs.JACOBIAN, results=results).run_once()
        return results.reshape(shape)
