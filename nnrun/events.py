"""What training tells its callbacks.

A callback is any callable that takes an event. It stops the run by returning `STOP` (or `True`). If it has an
attribute `every`, it gets a `Progress` event at each multiple of that many steps; else a few times a second.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from nnrun.arrays import Array
from nnrun.engine.runtime.network import Network
from nnrun.model import Model
from nnrun.network.topology import Topology

STOP = True


@dataclass(frozen=True)
class Event:
    kind: ClassVar[str]


@dataclass(frozen=True)
class Build(Event):
    """The data is read, the network is built, and training is about to start."""

    kind = "build"
    name: str
    rows: dict[str, int]  # by split
    training: dict[str, Any]  # the settings, with nnrun's choices filled in
    chosen: list[str]  # the keys that nnrun chose
    notes: list[str]
    topology: Topology = field(repr=False)
    columns: int = 0  # that the network's inputs are made from


@dataclass(frozen=True)
class Progress(Event):
    kind = "progress"
    restart: int  # from 1; 0 while trial runs choose `l2`
    epoch: int  # finished so far
    step: int
    loss: float  # of the last step
    learning_rate: float | None
    done: float  # the share of this restart's planned steps
    parameters: Array = field(repr=False)  # a copy
    untrained_model: Model = field(repr=False)

    @property
    def topology(self) -> Topology:
        return self.untrained_model.topology

    @property
    def network(self) -> Network:
        """The network as it is after this step. It reads encoded inputs."""
        return Network(self.topology, self.parameters)

    @cached_property
    def model(self) -> Model:
        """That network as a model, which reads and predicts in the file's units."""
        return self.untrained_model.with_members(self.parameters[None])


@dataclass(frozen=True)
class Epoch(Event):
    """A row of history.csv. Epoch 0 is the state before the first step."""

    kind = "epoch"
    restart: int
    epoch: int
    step: int
    seconds: float
    learning_rate: float | None
    loss: float
    correct_rate: float | None = None
    validation_loss: float | None = None
    validation_correct_rate: float | None = None
    test_loss: float | None = None
    test_correct_rate: float | None = None


@dataclass(frozen=True)
class Recovery(Event):
    """Training went wrong; good weights are restored, and it goes on at a lower rate."""

    kind = "recovery"
    restart: int
    epoch: int
    step: int
    attempt: int
    reason: str
    old_rate: float
    new_rate: float


@dataclass(frozen=True)
class RestartEnd(Event):
    """One of several restarts has ended."""

    kind = "restart"
    restart: int
    stopped: str
    loss: float  # by which it is ranked


@dataclass(frozen=True)
class End(Event):
    """The model is made and, if there is a run directory, saved."""

    kind = "end"
    stopped: str
    epochs: int
    steps: int
    metrics: dict[str, Any] = field(repr=False)


Callback = Callable[[Event], object]
