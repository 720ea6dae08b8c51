"""Chooses the training settings that a config leaves out, from the sizes of the data and the network."""

import math
from typing import Any

from nnrun.config.schema import Settings, TrainingConfig
from nnrun.config.unused_keys import STEP_KEYS
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS
from nnrun.network.topology import Topology
from nnrun.training import costs
from nnrun.training.model_spec import ModelSpec

# In the seconds of `costs`:
RUN_BUDGET = 4.0  # for all the restarts
PATIENT_BUDGET = 60.0  # where a stopping rule is expected to end the run sooner
LM_ITERATION_BUDGET = 0.006

LEAST_EPOCHS = 10
ENSEMBLE = 8
LEAST_ENSEMBLE = 2
FEW_PARAMETERS = 100
SMALL_NETWORK = 1000  # parameters; such a one often ends in a poor minimum


def batch_rows(training: TrainingConfig, rows: int) -> int:
    if isinstance(training.batch, str) or training.batch is None:
        return rows
    return training.batch if training.sampling == "random" else min(training.batch, rows)


class _Chooser:
    def __init__(self, settings: Settings, spec: ModelSpec, rows: int) -> None:
        self.settings, self.spec, self.rows = settings, spec, rows
        self.given, self.topology = settings.training, spec.network.topology
        self.choices: dict[str, Any] = {}
        stop = self.given.stop
        self.has_goal = bool(stop.correct_rate) or stop.loss is not None
        # Whoever names an optimizer, a step setting or a goal gets one plain run, with no penalty.
        by_hand = self.given.optimizer != "auto" or self.given.given().intersection(STEP_KEYS)
        self.automatic = not (by_hand or self.has_goal)

    def choose(self, key: str, value: Any) -> Any:
        """The config's value, or else `value`."""
        given = getattr(self.given, key)
        if given is None or (given == "auto" and key != "l2"):
            self.choices[key] = value
        return self.choices.get(key, given)

    def optimizer(self) -> str:
        topology, keys = self.topology, self.given.given()
        if "momentum" in keys:
            return "sgd"
        noisy = self.settings.data.shift or topology.has_dropout
        if noisy or keys.intersection(STEP_KEYS) or self.given.loss == "absolute":
            return "adam"
        count = topology.parameter_count
        # Its Bayesian penalty comes out too weak where the parameters are many and the values few.
        determined = count <= FEW_PARAMETERS or 4 * count <= self.rows * len(topology.outputs) or self.rows < 20
        affordable = costs.iteration_cost(topology, self.rows, "lm") <= LM_ITERATION_BUDGET * (
            10 if count <= FEW_PARAMETERS else 1
        )
        return "lm" if affordable and (determined or self.has_goal) else "adam"

    def second_order(self, optimizer: str) -> float:
        """Choose for `lm` or `lbfgs`, and return the cost of one restart."""
        most = {"lm": 200, "lbfgs": 1000}[optimizer] * (10 if self.has_goal or self.given.stop.patience else 1)
        return float(self.choose("epochs", most) * costs.iteration_cost(self.topology, self.rows, optimizer))

    def first_order(self, optimizer: str) -> float:
        """Choose for `sgd`, `adam` or `rmsprop`, and return the cost of one restart."""
        given, rows = self.given, self.rows
        self.choose("batch", min(rows, 32 if rows < 500 else 64 if rows < 10_000 else 128))
        batch = batch_rows(given.model_copy(update=self.choices), rows)
        steps = given.batches_per_epoch or math.ceil(rows / batch)
        epoch_cost = steps * costs.step_cost(self.topology, batch) + costs.EPOCH
        schedule = self.choose("schedule", "linear" if given.learning_rate is None else "constant")
        epochs = self.choose("epochs", self._epochs(steps, epoch_cost, schedule))
        self.choose("learning_rate", learning_rate(self.topology, optimizer, given.momentum))
        return float(epochs * epoch_cost)

    def _epochs(self, steps: int, epoch_cost: float, schedule: str) -> int:
        stop = self.given.stop
        if schedule == "constant" and (self.has_goal or stop.patience or stop.seconds):
            return max(math.ceil(max(PATIENT_BUDGET, 100 * (stop.seconds or 0)) / epoch_cost), 100)
        if self.has_goal:  # a falling rate does its finest work at the end, so the length must be modest
            wanted, budget = 200_000 / steps, PATIENT_BUDGET / 3
        elif self.automatic:
            wanted, budget = max(4000 / steps, 50), RUN_BUDGET / 4
        else:
            wanted, budget = max(20_000 / steps, 50), RUN_BUDGET
        return max(math.ceil(min(wanted, min(budget, stop.seconds or math.inf) / epoch_cost)), LEAST_EPOCHS)

    def restarts(self, cost: float, optimizer: str) -> None:
        given, start = self.given, self.spec.start
        affordable = min(RUN_BUDGET, given.stop.seconds or math.inf) / max(cost, 1e-9)
        # An even number keeps two cores busy.
        ensemble = min(round(affordable / 2) * 2, ENSEMBLE) if self.automatic else 1
        ensemble = max(ensemble, LEAST_ENSEMBLE * (self.automatic and optimizer == "lm"), 1)
        restarts = self.choose("restarts", max(ensemble if start is None else len(start), given.keep or 1))
        picky = start is None and self.topology.parameter_count < SMALL_NETWORK
        self.choose("keep", 1 if given.restarts else math.ceil(restarts / 2) if picky else restarts)
        self.choose("l2", "auto" if self.automatic and (optimizer == "lm" or affordable >= 1) else 0.0)


def learning_rate(topology: Topology, optimizer: str, momentum: float) -> float:
    """Lower where neurons have many links, since all of them move at once."""
    fan_ins = [(block.wiring.fan_ins.astype(float), block.wiring.width) for block in topology.owners]
    weights = sum(own.sum() * width for own, width in fan_ins)
    typical = sum(own @ own * width for own, width in fan_ins) / weights if weights else 1
    rate = min(0.01, 0.05 / math.sqrt(typical)) * {"sgd": 10 * (1 - momentum), "adam": 1, "rmsprop": 0.5}[optimizer]
    return float(f"{rate:.1g}")


def choose_defaults(settings: Settings, spec: ModelSpec, splits: dict[str, int]) -> dict[str, Any]:
    chooser = _Chooser(settings, spec, splits["train"])
    optimizer = chooser.choose("optimizer", chooser.optimizer())
    cost = chooser.second_order(optimizer) if optimizer in FULL_BATCH_OPTIMIZERS else chooser.first_order(optimizer)
    chooser.restarts(cost, optimizer)
    chooser.choose("precision", "double" if optimizer in FULL_BATCH_OPTIMIZERS else "single")
    return chooser.choices
