"""Losses, gradients and Jacobians of one network: the Python side of the training kernel."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nnrun.arrays import Array
from nnrun.engine import structs
from nnrun.engine.codegen.cache import load_entry
from nnrun.engine.memory import allocate
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.threads import StopFlag, StoppedError, ThreadPool
from nnrun.engine.structs import Frame, Job
from nnrun.formulas.losses import LOSS_CODES
from nnrun.network.topology import Topology

MOST_SHARDS = 8
SHARD_WORK = 2_000_000  # multiply-adds that repay handing work to another core
SLOW_WORK = 2_000_000_000  # a call this long would keep Ctrl-C waiting


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Encoded rows: C-ordered, and in the working precision."""

    inputs: Array
    targets: Array
    weights: Array  # per row, with mean 1

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> "EncodedRows":
        weights = self.weights[rows]
        return EncodedRows(self.inputs[rows], self.targets[rows], weights / (weights.mean() or 1))


def shard_count(topology: Topology, rows: int) -> int:
    """Into how many parts a batch is cut. It sets the order of sums, so the number of cores plays no part."""
    least_rows = 32 if topology.work > SHARD_WORK else 64
    most = min(rows // least_rows, rows * topology.work // SHARD_WORK, MOST_SHARDS)
    return 1 << max(most.bit_length() - 1, 0)


class Task:
    """A job for the kernel, ready to be run again and again."""

    def __init__(self, workspace: "Workspace", examples: EncodedRows, batch: int, **fields: Any) -> None:
        topology = workspace.topology
        shapes = (examples.inputs.shape[1:], examples.targets.shape, examples.weights.shape)
        assert shapes == ((topology.inputs,), (len(examples), len(topology.outputs)), (len(examples),))
        assert all(a.dtype == workspace.dtype and a.flags.c_contiguous for a in vars(examples).values())
        self.shards = 1 if workspace.program.tracing else shard_count(topology, batch)
        self.step_work = batch * topology.work
        self.step_losses = np.zeros(1)
        self._board = allocate(structs.CLAIMS + self.shards, np.int32)
        self._crew, self._gradients = workspace.crew, workspace.gradients(self.shards)
        self.job = Job()
        self.job.set(
            frames=workspace.frames, shards=self.shards, parameter_count=topology.parameter_count,
            inputs=examples.inputs, targets=examples.targets, row_weights=examples.weights,
            order=np.arange(len(examples), dtype=np.int32), bounds=np.array([0, len(examples)], np.int32),
            last_step=1, step_losses=self.step_losses, rates=np.zeros(1), stop_flag=workspace.stop_flag.flag,
            board=self._board, **fields,
        )  # fmt: skip
        self._call = functools.partial(workspace.entry, self.job.address)

    def run(self, steps: int = 1) -> int:
        """Return how many steps were finished: all, unless the work was halted."""
        self._board.fill(0)
        threads, slow = min(self.shards, self._crew.size), steps * self.step_work > SLOW_WORK
        if threads == 1 and not slow:
            self._call(0)
        else:
            self._crew.run(self._call, threads, slow)
        if not self._board[structs.GIVEN_UP]:
            return steps
        for gradient in self._gradients:
            gradient.fill(0)
        return int(self._board[structs.FINISHED]) // (2 * self.shards)

    def loss(self) -> float:
        """Run once over all the rows."""
        if not self.run():
            raise StoppedError
        return float(self.step_losses[0])


class Workspace:
    """Parameters and buffers for one user at a time."""

    def __init__(
        self,
        program: Program,
        losses: Sequence[str],
        threads: int = 1,
        stop_flag: StopFlag | None = None,
        parameters: Array | None = None,  # those of another workspace or a `member_matrix`, to work on in place
    ) -> None:
        self.program, self.topology, self.dtype = program, program.topology, program.dtype
        self.stop_flag = StopFlag() if stop_flag is None else stop_flag
        self.crew = ThreadPool(threads, self.stop_flag)
        self.entry = load_entry("train", self.dtype)
        self.parameters = allocate(self.topology.parameter_count, self.dtype) if parameters is None else parameters
        self.frames = Frame.several(MOST_SHARDS)
        self.buffers: list[dict[str, Array]] = []
        self._codes = [LOSS_CODES[name] for name in losses]
        # By kind. A task goes when its rows do, so that a hand-written loop's batches are not kept.
        self._tasks: WeakKeyDictionary[EncodedRows, dict[int, tuple[Task, Array]]] = WeakKeyDictionary()

    def gradients(self, shards: int) -> list[Array]:
        """Each shard's gradient. Frames are furnished when they are first needed."""
        for frame in self.frames[len(self.buffers) : shards]:
            self.buffers.append(self.program.furnish(frame, self._codes))
            frame.set(parameters=self.parameters)
        return [buffers["gradient"] for buffers in self.buffers[:shards]]

    def _task(self, kind: int, examples: EncodedRows) -> tuple[Task, Array]:
        tasks = self._tasks.setdefault(examples, {})
        if kind not in tasks:
            outputs = np.empty_like(examples.targets[: len(examples) * (kind == structs.MEASURE)])
            tasks[kind] = Task(self, examples, len(examples), task=kind, results=outputs), outputs
        return tasks[kind]

    def measure(self, examples: EncodedRows) -> tuple[float, Array]:
        """The mean loss, and the outputs, which the next call overwrites."""
        task, outputs = self._task(structs.MEASURE, examples)
        return task.loss(), outputs

    def loss_and_gradient(self, examples: EncodedRows) -> tuple[float, Array]:
        loss = self._task(structs.STEPS, examples)[0].loss()
        buffer = self.buffers[0]["gradient"]
        gradient = buffer.copy()
        buffer.fill(0)
        return loss, gradient

    def ignore_stop_flag(self) -> None:
        """Let later calls run to their end."""
        self.stop_flag = StopFlag()
        self._tasks.clear()

    def last_tile(self, buffer: str) -> Array:
        """Inputs and neurons x rows: a view of the `sums`, `values` or `deltas` that the last call left."""
        rows, stride = self.frames[0].get("rows"), self.frames[0].get("stride")
        return self.buffers[0][buffer][: self.topology.size * stride].reshape(-1, stride)[:, :rows]

    def trace(self, examples: EncodedRows) -> tuple[Array, Array]:
        """For one tile of a tracing program: every neuron's sum, and each row's loss's derivative by it."""
        task = Task(self, examples, len(examples), task=structs.STEPS)
        self.buffers[0]["deltas"].fill(0)
        task.loss()
        return self.last_tile("sums").copy(), self.last_tile("deltas") * len(examples)

    def jacobian(self, inputs: Array, out: Array | None = None) -> Array:
        """Rows x outputs x parameters. The workspace's losses must be `probe`."""
        shape = (len(inputs), len(self.topology.outputs), self.topology.parameter_count)
        size = int(np.prod(shape))
        results = allocate(size, self.dtype) if out is None else out[:size]
        examples = EncodedRows(inputs, np.empty(shape[:2], self.dtype), np.empty(shape[0], self.dtype))
        assert results.size == size
        Task(self, examples, shape[0] * shape[1], task=structs.JACOBIAN, results=results).loss()
        return results.reshape(shape)
