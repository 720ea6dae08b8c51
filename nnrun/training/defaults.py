"""Chooses the training settings that a config leaves out, from the sizes of the data and the network."""

import math
from typing import Any

from nnrun.config.schema import Settings, TrainingConfig
from nnrun.config.unused_keys import STEP_KEYS
from nnrun.formulas.losses import LOSSES
from nnrun.formulas.optimizers import FULL_BATCH_OPTIMIZERS, OPTIMIZERS, STEP_OPTIMIZERS, FullBatchOptimizer
from nnrun.network.topology import Topology
from nnrun.training import costs
from nnrun.training.model_spec import ModelSpec

# In the nominal seconds of `costs`:
RUN_SECONDS = 4.0  # for all restarts: about as long as a user waits without looking away
PATIENT_SECONDS = 60.0  # where a stopping rule is expected to end the run sooner
LM_ITERATION_SECONDS = 0.006  # ten times that for a network of FEW_PARAMETERS, where `lm` gains most
# Steps that are usually enough: with a tuned penalty and an average, for one plain run, and to reach a goal.
AUTOMATIC_STEPS, PLAIN_STEPS, GOAL_STEPS = 4000, 20_000, 200_000
LEAST_EPOCHS, USUAL_EPOCHS, LEAST_PATIENT_EPOCHS = 10, 50, 100
MOST_MEMBERS = 8  # a larger average gains little
FEW_PARAMETERS = 100
VALUES_PER_PARAMETER = 4  # with fewer target values, the Bayesian penalty of `lm` comes out too weak
FEW_ROWS = 20  # a table like XOR's, which is meant to be fitted exactly
SMALL_NETWORK = 1000  # parameters; such a one often ends in a poor minimum
BATCHES = {0: 32, 500: 64, 10_000: 128}  # from so many training rows on
ADAM_RATE = 0.01
ADAM_RATE_PER_LINK = 0.05  # over the root of the fan-in, since all of a neuron's links move at once
# A run on folds trains some 30 networks, so each is short, with larger batches and a higher rate.
FOLDS, LEAST_ROWS_FOR_FOLDS = 5, 30
FOLD_STEPS, FOLD_EPOCHS = 1500, 30  # the least of each, where there is time
FOLD_SECONDS, SLOW_FOLD_SECONDS = 0.06, 0.3  # for one network: steps are added up to the first, and cut to the second
MOST_LENGTHENING = 4  # of a cheap network's run, past which it only overfits
FOLD_RATE_BOOST = 2
STEPS_PER_EPOCH, LEAST_BATCH, MOST_BATCH = 40, 16, 256
LEAST_ROWS_TO_FINE_TUNE = 3  # on folds: the fewer the new rows, the more harm an unchecked fit does
FINE_TUNING_RATE_BOOST = 0.5  # larger steps would lose what the stored model has learnt


def choose_defaults(settings: Settings, spec: ModelSpec, rows: int) -> dict[str, Any]:
    """A value for each key of `training` that the config leaves to nnrun. `rows` counts the training rows."""
    on_folds = _Chooser(settings, spec, rows)
    if on_folds.choose_folds():
        return on_folds.choices
    chooser = _Chooser(settings, spec, rows)
    optimizer = chooser.choose("optimizer", chooser.best_optimizer())
    full_batch = FULL_BATCH_OPTIMIZERS.get(optimizer)
    restart_cost = chooser.choose_iterations(full_batch) if full_batch else chooser.choose_steps(optimizer)
    chooser.choose_restarts_and_l2(optimizer, restart_cost)
    chooser.choose("precision", "double" if full_batch else "single")
    return chooser.choices


def typical_fan_in(topology: Topology) -> float:
    """The mean, over all weights, of the number of links that the weight's neuron has."""
    weights, summed_fan_ins = 0.0, 0.0
    for block in topology.owners:
        fan_ins = block.wiring.summed_links.astype(float)
        weights += fan_ins.sum() * block.wiring.width
        summed_fan_ins += fan_ins @ fan_ins * block.wiring.width
    return summed_fan_ins / weights if weights else 1


def default_learning_rate(topology: Topology, optimizer: str, momentum: float, boost: float = 1) -> float:
    """To one significant digit. It is lower where the typical weight belongs to a neuron with many links."""
    adam_rate = boost * min(ADAM_RATE, ADAM_RATE_PER_LINK / math.sqrt(typical_fan_in(topology)))
    # The config's momentum lengthens each step by 1 / (1 - momentum).
    rate = adam_rate * (STEP_OPTIMIZERS[optimizer].rate_factor * (1 - momentum))
    return float(f"{rate:.1g}")


def batch_rows(training: TrainingConfig, rows: int) -> int:
    if isinstance(training.batch, str) or training.batch is None:
        return rows
    return training.batch if training.sampling == "random" else min(training.batch, rows)


class _Chooser:
    def __init__(self, settings: Settings, spec: ModelSpec, rows: int) -> None:
        self.spec = spec
        self.topology = spec.network.topology
        self.rows = rows
        self.given = settings.training
        self.choices: dict[str, Any] = {}
        self.has_goal = bool(self.given.stop.correct_rate) or self.given.stop.loss is not None
        self.has_step_keys = not self.given.given().isdisjoint(STEP_KEYS)
        self.is_noisy = bool(settings.data.shift) or self.topology.has_dropout
        # Whoever names an optimizer, a step setting or a goal gets one plain run, with no tuned penalty.
        self.is_automatic = self.given.optimizer == "auto" and not (self.has_step_keys or self.has_goal)

    def choose(self, key: str, value: Any) -> Any:
        """The config's value for `key`, or else `value`. `l2: auto` is a value: it asks for tuning."""
        given = getattr(self.given, key)
        if given is None or (given == "auto" and key != "l2"):
            self.choices[key] = value
        return self.choices.get(key, given)

    def best_optimizer(self) -> str:
        if "momentum" in self.given.given():
            return "sgd"
        is_smooth = all(LOSSES[name].is_smooth for name in self.spec.losses)
        if self.is_noisy or self.has_step_keys or not is_smooth:
            return "adam"
        parameters = self.topology.parameter_count
        is_tiny = parameters <= FEW_PARAMETERS
        values = self.rows * len(self.topology.outputs)
        is_determined = is_tiny or VALUES_PER_PARAMETER * parameters <= values or self.rows < FEW_ROWS
        cost = costs.iteration_cost(self.topology, self.rows, FULL_BATCH_OPTIMIZERS["lm"])
        is_affordable = cost <= LM_ITERATION_SECONDS * (10 if is_tiny else 1)
        return "lm" if is_affordable and (is_determined or self.has_goal) else "adam"

    def choose_folds(self) -> bool:
        """Choose all settings for a run on folds. Returns False if the run should not be one."""
        given, start = self.given, self.spec.start
        is_wanted = self.is_automatic and given.given().isdisjoint(("restarts", "keep", "l2")) and given.epochs != 0
        optimizer = self.choose("optimizer", "adam" if is_wanted and start is not None else self.best_optimizer())
        least_rows = LEAST_ROWS_FOR_FOLDS if start is None else LEAST_ROWS_TO_FINE_TUNE
        if not given.folds and not (is_wanted and optimizer == "adam" and self.rows >= least_rows):
            return False
        full_batch = FULL_BATCH_OPTIMIZERS.get(optimizer)
        if full_batch:
            cost = self.choose_iterations(full_batch)
        else:
            cost = self._choose_fold_steps(optimizer) if self.is_automatic else self.choose_steps(optimizer)
        self.choose("folds", min(FOLDS, self.rows - 1))  # of rows in time, the first is in no fold
        self.choose("l2", "auto" if self.is_automatic and start is None else OPTIMIZERS[optimizer].default_l2)
        is_double = full_batch or (start is not None and start.dtype.itemsize == 8)
        self.choose("precision", "double" if is_double else "single")
        return bool(given.folds) or start is not None or cost <= min(RUN_SECONDS, (given.stop.seconds or math.inf) / 30)

    def _choose_fold_steps(self, optimizer: str) -> float:
        """Returns the cost of one restart."""
        rows = self.rows * (1 - 1 / (self.given.folds or FOLDS))
        power_of_two = 2 ** round(math.log2(max(rows / STEPS_PER_EPOCH, LEAST_BATCH)))
        batch = self.choose("batch", min(power_of_two, MOST_BATCH, self.rows))
        steps_per_epoch = math.ceil(rows / batch)
        epoch_cost = steps_per_epoch * costs.step_cost(self.topology, batch) + costs.EPOCH
        usual = max(FOLD_STEPS / steps_per_epoch, FOLD_EPOCHS)
        cheap = min(FOLD_SECONDS / epoch_cost, MOST_LENGTHENING * usual)
        epochs = max(min(usual, SLOW_FOLD_SECONDS / epoch_cost), cheap, LEAST_EPOCHS)
        self.choose("schedule", "linear")
        boost = FOLD_RATE_BOOST if self.spec.start is None else FINE_TUNING_RATE_BOOST
        self.choose("learning_rate", default_learning_rate(self.topology, optimizer, self.given.momentum, boost))
        return float(self.choose("epochs", math.ceil(epochs)) * epoch_cost)

    def choose_iterations(self, optimizer: FullBatchOptimizer) -> float:
        """Returns the cost of one restart."""
        ends_by_rule = self.has_goal or self.given.stop.patience
        iterations = self.choose("epochs", optimizer.default_iterations * (10 if ends_by_rule else 1))
        return float(iterations * costs.iteration_cost(self.topology, self.rows, optimizer))

    def choose_steps(self, optimizer: str) -> float:
        """Returns the cost of one restart."""
        usual_batch = max(batch for least_rows, batch in BATCHES.items() if self.rows >= least_rows)
        self.choose("batch", min(self.rows, usual_batch))
        batch = batch_rows(self.given.model_copy(update=self.choices), self.rows)
        steps_per_epoch = self.given.batches_per_epoch or math.ceil(self.rows / batch)
        epoch_cost = steps_per_epoch * costs.step_cost(self.topology, batch) + costs.EPOCH
        schedule = self.choose("schedule", "linear" if self.given.learning_rate is None else "constant")
        epochs = self.choose("epochs", self._epochs(steps_per_epoch, epoch_cost, schedule))
        self.choose("learning_rate", default_learning_rate(self.topology, optimizer, self.given.momentum))
        return float(epochs * epoch_cost)

    def _epochs(self, steps_per_epoch: int, epoch_cost: float, schedule: str) -> int:
        stop = self.given.stop
        if schedule == "constant" and (self.has_goal or stop.patience or stop.seconds):
            # So many that the rule ends the run, even on a machine a hundred times faster than the nominal one.
            seconds = max(PATIENT_SECONDS, 100 * (stop.seconds or 0))
            return max(math.ceil(seconds / epoch_cost), LEAST_PATIENT_EPOCHS)
        if self.has_goal:  # a falling rate does its finest work at the end, so the length must be modest
            wanted, seconds = GOAL_STEPS / steps_per_epoch, PATIENT_SECONDS / 3
        elif self.is_automatic:  # leave time for four restarts
            wanted, seconds = max(AUTOMATIC_STEPS / steps_per_epoch, USUAL_EPOCHS), RUN_SECONDS / 4
        else:
            wanted, seconds = max(PLAIN_STEPS / steps_per_epoch, USUAL_EPOCHS), RUN_SECONDS
        affordable = min(seconds, stop.seconds or math.inf) / epoch_cost
        return max(math.ceil(min(wanted, affordable)), LEAST_EPOCHS)

    def choose_restarts_and_l2(self, optimizer: str, restart_cost: float) -> None:
        given, start = self.given, self.spec.start
        tunes_l2 = optimizer in FULL_BATCH_OPTIMIZERS and FULL_BATCH_OPTIMIZERS[optimizer].tunes_l2
        affordable = min(RUN_SECONDS, given.stop.seconds or math.inf) / max(restart_cost, 1e-9)
        if start is not None:
            members = len(start)
        elif self.is_automatic:
            even = 2 * round(affordable / 2)  # which keeps two cores busy
            members = max(min(even, MOST_MEMBERS), 2 if tunes_l2 else 1)  # with no trial runs, there is time for two
        else:
            members = 1
        restarts = self.choose("restarts", max(members, given.keep or 1))

        if given.restarts:
            self.choose("keep", 1)
        elif start is None and self.topology.parameter_count < SMALL_NETWORK:
            self.choose("keep", math.ceil(restarts / 2))
        else:
            self.choose("keep", restarts)
        is_tuned = self.is_automatic and (tunes_l2 or affordable >= 1)
        self.choose("l2", "auto" if is_tuned else OPTIMIZERS[optimizer].default_l2)
