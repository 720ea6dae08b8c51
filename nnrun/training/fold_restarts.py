"""The restarts of a run with `folds`: each trains one variant on all training rows but those of one fold."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.workspace import Workspace
from nnrun.errors import DataError, counted
from nnrun.network.rules import Rule
from nnrun.training.defaults import typical_fan_in
from nnrun.training.event_bus import EventBus
from nnrun.training.linear_start import linear_parameters
from nnrun.training.restart import train_restart
from nnrun.training.setup import TrainingSetup
from nnrun.training.state import RestartState
from nnrun.training.trees.start import find_rules, rule_parameters
from nnrun.training.variants import variant_l2, variant_network, variants_of

MOST_RATE_GAIN = 4  # a variant with fewer links than the whole network takes a higher rate
REFITS = 3  # networks of each chosen variant that are trained on all rows, where the rows run in time


class Fold(NamedTuple):
    """Indexes into the training rows."""

    fitted: Array
    held_out: Array


class FoldRestarts:
    """Restart number `1 + slot * len(variants) + variant` trains that variant on the fold of that slot.

    The first slots have a fold each. Any further ones repeat the folds or, for rows in time, fit all rows.
    """

    def __init__(self, setup: TrainingSetup) -> None:
        self.setup = setup
        self.variants = variants_of(setup.spec, setup.settings)
        self.subnetworks = [variant_network(setup.spec, variant) for variant in self.variants]
        self._programs = [Program(part.network.topology, setup.program.dtype) for part in self.subnetworks]
        self._rules: dict[int, list[Rule]] = {}  # by slot: variants share them
        self._all_rows = np.arange(len(setup.splits["train"]))
        splitter = setup.splitter
        if splitter.groups is not None and not np.ptp(splitter.groups):  # a lone group can only be cut by rows
            splitter = replace(splitter, groups=None)
        self.folds = [Fold(*fold) for fold in splitter.tuning_folds(self._all_rows, setup.settings.folds)]
        if not self.folds:
            rows = counted(len(self._all_rows), "training row")
            raise DataError(f"{rows} of one group or time cannot be cut into folds. Remove `training.folds`.")
        # A network that has seen only the past is no use for predicting the future.
        self.refits = setup.splitter.ordered and setup.spec.start is None

    def __reduce__(self) -> tuple[Any, ...]:
        return FoldRestarts, (self.setup,)

    @property
    def slots(self) -> int:
        if (start := self.setup.spec.start) is not None:  # each stored network as often as any other
            return math.ceil(len(self.folds) / len(start)) * len(start)
        return len(self.folds) + (REFITS if self.refits else 0)

    def restart(self, variant: int, slot: int) -> int:
        return 1 + slot * len(self.variants) + variant

    def variant_of(self, restart: int) -> int:
        return (restart - 1) % len(self.variants)

    def slot_of(self, restart: int) -> int:
        return (restart - 1) // len(self.variants)

    def fold_of(self, restart: int) -> Fold:
        slot = self.slot_of(restart)
        if self.refits and slot >= len(self.folds):
            return Fold(self._all_rows, self._all_rows[:0])
        return self.folds[slot % len(self.folds)]

    def parameter_count(self, restart: int) -> int:
        return self.subnetworks[self.variant_of(restart)].network.topology.parameter_count

    def whole_parameters(self, state: RestartState) -> Array:
        """The restart's parameters as those of the whole network."""
        return self.subnetworks[self.variant_of(state.restart)].expand(state.kept)

    def setup_of(self, restart: int) -> TrainingSetup:
        whole, index = self.setup, self.variant_of(restart)
        variant, network = self.variants[index], self.subnetworks[index].network
        rows = self.fold_of(restart).fitted
        settings = replace(
            whole.settings,
            optimizer=variant.optimizer or whole.settings.optimizer,
            l2=variant_l2(variant, whole.settings, len(rows)),
        )
        if not settings.full_batch:
            batch = settings.batch if settings.sampling == "random" else min(settings.batch, len(rows))
            gain = math.sqrt(typical_fan_in(whole.topology) / typical_fan_in(network.topology))
            settings = replace(
                settings,
                batch=batch,
                steps_per_epoch=settings.training.batches_per_epoch or math.ceil(len(rows) / batch),
                learning_rate=settings.learning_rate * min(gain, MOST_RATE_GAIN),
            )
        spec = replace(whole.spec, network=network)
        if variant.is_solved:
            spec = replace(spec, start=linear_parameters(network.topology, whole.encoded["train"].take(rows))[None])
            settings = replace(settings, epochs=0)
        if variant.rules:
            if (slot := self.slot_of(restart)) not in self._rules:
                self._rules[slot] = find_rules(whole, rows)
            spec = replace(spec, start=rule_parameters(network, self._rules[slot], settings.seed)[None])
        return whole.on_rows(rows, spec, settings, self._programs[index])

    def held_out_outputs(self, restart: int, parameters: Array) -> Array:
        """Rows of its fold x output neurons, as numbers in the file's units and scores."""
        workspace = Workspace(self._programs[self.variant_of(restart)], self.setup.spec.losses)
        workspace.parameters[:] = parameters
        _, values = workspace.measure(self.setup.encoded["train"].take(self.fold_of(restart).held_out))
        return self.setup.spec.encoder.from_neurons(values.astype(np.float64))

    def row_losses(self, rows: Array, outputs: Array) -> Array:
        """Of these training rows, each times its weight."""
        with np.errstate(all="ignore"):
            losses = self.setup.untrained_model.row_losses(outputs, self.setup.splits["train"].truth[rows])
        weighted: Array = np.nan_to_num(losses * self.setup.encoded["train"].weights[rows], nan=np.inf, posinf=np.inf)
        return weighted


def train_on_fold(restarts: FoldRestarts, start: int | RestartState, bus: EventBus, threads: int) -> RestartState:
    """As `train_restart`. A finished restart's `loss` is that of the rows which it held out, if it did."""
    restart = start if isinstance(start, int) else start.restart
    setup = restarts.setup_of(restart)
    state = train_restart(setup, start, bus, threads)
    if setup.settings.l2 is not None:
        state.latest.scalars = state.latest.scalars | {"l2": setup.settings.l2}
    held_out = restarts.fold_of(restart).held_out
    if state.succeeded and len(held_out):
        state.loss = float(restarts.row_losses(held_out, restarts.held_out_outputs(restart, state.kept)).mean())
    return state
