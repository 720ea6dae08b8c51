"""Rounds a model to integers, and runs the result in NumPy exactly as the C file does.

Rounding never changes a weight's sign, and shifts, curves and saturation keep the order of their arguments. So a
model that is monotonic by its weights stays so.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.export.c.int16.curves import X_LIMIT, Y_LIMIT, Curve, SampledFunction
from nnrun.export.c.int16.inputs import whole_input, whole_rows
from nnrun.export.c.int16.neurons import LOOK_UP, Activation, Neuron, combined, lower, picked
from nnrun.export.c.int16.ranges import STANDARD_REACH, Reach, find_reaches
from nnrun.export.c.int16.steps import VALUE_LIMIT, WEIGHT_LIMIT, step_for
from nnrun.export.c.units import INT32_MAX, OUTPUT_WIDTHS, Units, target_range
from nnrun.export.numpy_formulas import coded_values
from nnrun.export.sample_rows import probe_rows
from nnrun.model import Model

PRODUCT_SHIFT = 16  # `weighted` in C rounds these bits off each product, which leaves room for 256 of the largest
TOTAL_LIMIT = 2**30  # half of what 32 bits hold; the other half is for the weights' rounding
MOST_SHIFT = 30
# One large weight would leave a sum's other weights too few digits. So it is split over several links, until the
# median weight is this many steps, or until the neuron has this many more links.
WANTED_MEDIAN_WEIGHT = 2**11
MOST_EXTRA_LINKS = 15
TURN_STEPS = 2**18  # in the curve of a function that repeats; a total saturates after 8,192 turns
SMALL_EXPONENTIAL = 1 / 32  # down to here its error is relative, since a softmax adds up many small ones

Curves = dict[SampledFunction, Curve]


@dataclass(frozen=True, eq=False)
class WholeNeuron:
    """`function(rescale(total, total_shift))` is added to a score, or else rescaled by `value_shift` and stored."""

    aggregate: str
    sources: Array  # slots of the work space
    weights: Array
    bias: int
    total_shift: int
    repeats: bool  # whether whole turns are then dropped
    function: SampledFunction
    value_shift: int
    is_output: bool
    slot: int  # in the work space, or among the scores

    def total(self, values: Array) -> Array:
        """As `aggregate` in C, from slots x rows."""
        if self.aggregate == LOOK_UP:
            return picked(self.weights, values[self.sources[0]])
        terms = rescale(self.weights[:, None] * values[self.sources], -PRODUCT_SHIFT)
        return combined(self.aggregate, terms) + self.bias


@dataclass(frozen=True, eq=False)
class _SharedFunction:
    function: SampledFunction
    x_step: float
    y_step: float


def rescale(values: Array, shift: int) -> Array:
    """As `rescale` in C: times 2 to the power of `shift`, rounded, and saturated at 32 bits."""
    if shift < 0:
        return ((values >> (-shift - 1)) + 1) >> 1
    return np.asarray((values << shift).clip(-INT32_MAX, INT32_MAX))


class Program:
    """The coded inputs that are read, then the neurons of each member in turn. `raw` is the rows that give ranges."""

    def __init__(self, model: Model, units: Units, raw: Array) -> None:
        self._encoder = model.encoder
        self._units = units
        self._score_units = units.of_scores(model.encoder.targets)
        self.members = len(model.members)
        inputs = model.encoder.inputs
        codings = inputs.coding.inputs()
        networks = [lower(model.topology, member) for member in model.members]

        rows = np.vstack([raw, probe_rows(inputs, raw)])
        coded = np.array([coded_values(coding, rows[:, coding.column]) for coding in codings])
        sources = np.concatenate([neuron.sources for network in networks for neuron in network])
        self.read_inputs: list[int] = np.unique(sources[sources < len(codings)]).tolist() or [0]  # C has no empty array
        self.inputs = [whole_input(inputs, units, codings[read], coded[read, : len(raw)]) for read in self.read_inputs]

        reaches = [find_reaches(network, coded, len(raw)) for network in networks]
        functions = self._shared_functions(networks, reaches)
        self.neurons = [
            neuron
            for network, network_reaches in zip(networks, reaches, strict=True)
            for neuron in self._rounded(network, network_reaches, functions)
        ]
        self.slots = max([len(self.inputs), *(neuron.slot + 1 for neuron in self.neurons if not neuron.is_output)])

    def _function_key(self, neuron: Neuron) -> tuple[Activation, int | None]:
        """Neurons share a curve if they have one activation and, if they are outputs, one target."""
        if neuron.output is None:
            return neuron.activation, None
        first_outputs = [target.first for target in self._encoder.targets]
        return neuron.activation, int(np.searchsorted(first_outputs, neuron.output, "right")) - 1

    def _shared_functions(
        self, networks: list[list[Neuron]], reaches: list[list[Reach]]
    ) -> dict[Neuron, _SharedFunction]:
        users: defaultdict[tuple[Activation, int | None], dict[Neuron, Reach]] = defaultdict(dict)
        for network, network_reaches in zip(networks, reaches, strict=True):
            for neuron, reach in zip(network, network_reaches, strict=True):
                users[self._function_key(neuron)][neuron] = reach

        functions: dict[Neuron, _SharedFunction] = {}
        for (activation, target), neurons in users.items():
            total = max(reach.total for reach in neurons.values())
            if target is None:
                shared = _hidden_function(activation, total, max(reach.value for reach in neurons.values()))
            else:
                shared = self._output_function(activation, total, target)
            functions |= dict.fromkeys(neurons, shared)
        return functions

    def _output_function(self, activation: Activation, total_reach: float, target_index: int) -> _SharedFunction:
        """From an output neuron's total straight to its score, so that it is never rounded to 16 bits."""
        target = self._encoder.targets[target_index]
        unit = self._score_units[target.first]
        limit = min(Y_LIMIT, INT32_MAX // self.members)  # the members' scores are added up
        if target.classes:
            size = unit.scale
        elif target.is_log:
            low, high = target_range(target)
            size = low * unit.scale
            limit = min(limit, math.ceil(OUTPUT_WIDTHS * high * unit.scale))
        else:
            size = float(np.ptp(target_range(target))) / STANDARD_REACH * unit.scale
        x_step, first, last = _domain(activation, total_reach)
        encoder = replace(self._encoder, targets=[replace(target, first=0, width=1)])  # of this one neuron

        def function(x: Array) -> Array:
            scores = encoder.from_neurons(activation(x * x_step)[..., None])[..., 0]
            return np.asarray(unit.passed(scores).clip(-limit, limit))

        is_relative = target.is_log or activation.transfer == "exp"
        return _SharedFunction(SampledFunction(function, first, last, size, is_relative), x_step, y_step=1.0)

    def _rounded(
        self, network: list[Neuron], reaches: list[Reach], functions: dict[Neuron, _SharedFunction]
    ) -> list[WholeNeuron]:
        coded_count = len(self._encoder.inputs.coding.column)
        slots = np.zeros(coded_count + len(network), np.int64)
        slots[self.read_inputs] = np.arange(len(self.inputs))
        slots[coded_count:] = len(self.inputs) + np.arange(len(network))
        steps = np.zeros(len(slots))
        steps[self.read_inputs] = [whole.step for whole in self.inputs]
        steps[coded_count:] = [reach.value_step for reach in reaches]

        rounded = []
        for place, neuron in enumerate(network, coded_count):
            shared = functions[neuron]
            sources, weights, total_step = _rounded_links(neuron, steps)
            whole = WholeNeuron(
                aggregate=neuron.aggregate,
                sources=slots[sources],
                weights=weights,
                bias=round(neuron.bias / total_step),
                total_shift=_shift(total_step, shared.x_step),
                repeats=neuron.activation.repeats,
                function=shared.function,
                value_shift=_shift(shared.y_step, steps[place]) if neuron.output is None else 0,
                is_output=neuron.output is not None,
                slot=int(slots[place]) if neuron.output is None else neuron.output,
            )
            rounded.append(whole)
        return rounded

    def curves(self, tolerance: float) -> Curves:
        functions = [whole.function for whole in self.inputs] + [neuron.function for neuron in self.neurons]
        return {function: function.curve(tolerance) for function in dict.fromkeys(functions)}

    def outputs(self, raw: Array, curves: Curves) -> Array:
        """What the C file gives as scores, brought back to the file's units: rows x output neurons."""
        passed = whole_rows(self._encoder.inputs, self._units, raw)
        values = np.zeros((self.slots, len(raw)), np.int64)
        for slot, whole in enumerate(self.inputs):
            values[slot] = whole.values(passed, curves[whole.function])
        scores = np.zeros((len(self._score_units), len(raw)), np.int64)
        for neuron in self.neurons:
            x = rescale(neuron.total(values), neuron.total_shift)
            y = curves[neuron.function].follow(x % TURN_STEPS if neuron.repeats else x)
            if neuron.is_output:
                scores[neuron.slot] += y
            else:
                values[neuron.slot] = rescale(y, neuron.value_shift).clip(-VALUE_LIMIT, VALUE_LIMIT)
        means = np.trunc(scores / self.members)
        return np.column_stack([unit.in_file(mean) for unit, mean in zip(self._score_units, means, strict=True)])


def _domain(activation: Activation, total_reach: float) -> tuple[float, int, int]:
    """The step of a curve's argument, and the first and last number that the curve must cover."""
    if activation.repeats:
        return 1 / TURN_STEPS, 0, TURN_STEPS
    step = step_for(total_reach, X_LIMIT)
    last = math.ceil(total_reach / step)
    return step, -last, last


def _hidden_function(activation: Activation, total_reach: float, value_reach: float) -> _SharedFunction:
    x_step, first, last = _domain(activation, total_reach)
    y_step = step_for(value_reach, Y_LIMIT)

    def function(x: Array) -> Array:
        return np.asarray(activation(x * x_step).clip(-value_reach, value_reach) / y_step)

    is_exponential = activation.transfer in ("exp", "softmax")
    size = min(value_reach, SMALL_EXPONENTIAL if is_exponential else 1) / y_step
    sampled = SampledFunction(function, first, last, size, is_relative=is_exponential)
    return _SharedFunction(sampled, x_step, y_step)


def _rounded_links(neuron: Neuron, steps: Array) -> tuple[Array, Array, float]:
    """The sources, their weights in 16 bits, and the total's step, at which no values at all can overflow the total."""
    if neuron.aggregate == LOOK_UP:
        step = step_for(np.abs(neuron.weights).max(), WEIGHT_LIMIT)
        return neuron.sources, np.rint(neuron.weights / step).astype(np.int64), step

    source_steps = steps[neuron.sources]
    weights = neuron.weights * source_steps * 2**PRODUCT_SHIFT
    largest_total = np.abs(neuron.weights) @ source_steps * VALUE_LIMIT + abs(neuron.bias)
    safe_step = step_for(largest_total, TOTAL_LIMIT)
    step = max(safe_step, step_for(np.abs(weights).max(), WEIGHT_LIMIT)) if weights.any() else safe_step

    def links_at(step: float) -> Array:
        return np.asarray(np.abs(weights) // (step * WEIGHT_LIMIT) + 1, np.int64)

    while (
        neuron.aggregate == "sum"
        and step > safe_step
        and np.median(np.abs(weights)) < WANTED_MEDIAN_WEIGHT * step
        and (links_at(step / 2) - 1).sum() <= MOST_EXTRA_LINKS
    ):
        step /= 2
    links = links_at(step)
    return neuron.sources.repeat(links), np.rint(weights / links / step).astype(np.int64).repeat(links), step


def _shift(from_step: float, to_step: float) -> int:
    return int(np.clip(math.log2(from_step / to_step), -MOST_SHIFT, MOST_SHIFT))
