"""A model in integers: its tables for `int16.c.jinja`, with curves as coarse as its accuracy allows."""

from collections.abc import Sequence

import numpy as np

from nnrun.arrays import Array
from nnrun.data.series.feedback import fed_inputs
from nnrun.errors import OutputError
from nnrun.export.c.arithmetic import Arithmetic
from nnrun.export.c.int16.curves import Curve, SampledFunction
from nnrun.export.c.int16.inputs import PHASE_SHIFT
from nnrun.export.c.int16.program import TURN_STEPS, Curves, Program
from nnrun.export.c.int16.steps import VALUE_LIMIT
from nnrun.export.c.tables import ArrayTable, Column, Processor, StructTable, Table
from nnrun.export.c.units import Units
from nnrun.export.difference import differences
from nnrun.model import Model

# Of curves, from the coarsest. Each has about 1.4 times the knots of the one before.
TOLERANCES = [2.0**-power for power in range(10, 16)]
WANTED_FRACTION = 0.0025  # of each target's spread, which leaves most of 1% for rows unlike the sample's
# Where answers are fed back, their differences add up over the steps. So small curves are refined further.
FED_BACK_FRACTION = 0.0005
SMALL_KNOTS = 300  # about 4 KB
WORTHWHILE_GAIN = 1.25  # where none is so close, a finer one must cut the difference by this factor
MOST_LINKS = 2_000_000  # 4 MB of weights, which no processor without floating point holds


class Int16Code(Arithmetic):
    """`raw` is the rows that give the ranges, and `expected` is the model's outputs for them."""

    template = "int16.c.jinja"
    scalar = "int32_t"
    description = "in integers, with 16-bit weights"
    phase_shift = PHASE_SHIFT
    turn_steps = TURN_STEPS
    value_limit = VALUE_LIMIT

    def __init__(self, model: Model, units: Units, raw: Array, expected: Array) -> None:
        links = len(model.members) * sum(block.wiring.links for block in model.topology.blocks)
        if links > MOST_LINKS:
            raise OutputError(
                f"This model has {links:,} links, and int16 takes at most {MOST_LINKS:,}. Make it smaller with "
                "`nnrun prune`, or export it with --precision single."
            )
        self.program = Program(model, units, raw)
        self._curves = self._coarsest_curves(model, raw, expected)
        self.aggregates = sorted({neuron.aggregate for neuron in self.program.neurons})
        self.tables = _tables(self.program, self._curves, model)
        self.largest_count = self.program.slots

    def _coarsest_curves(self, model: Model, raw: Array, expected: Array) -> Curves:
        is_fed_back = bool(fed_inputs(model.encoder))
        tried = []
        for tolerance in TOLERANCES:
            curves = self.program.curves(tolerance)
            found = differences(model.encoder.targets, self.program.outputs(raw, curves), expected)
            worst = max(difference.fraction for difference in found)
            is_small = sum(len(curve.x) for curve in curves.values()) < SMALL_KNOTS
            if worst <= (FED_BACK_FRACTION if is_fed_back and is_small else WANTED_FRACTION):
                return curves
            tried.append((worst, curves))
        best = min(worst for worst, _ in tried)
        return next(curves for worst, curves in tried if worst <= WORTHWHILE_GAIN * best)

    def value_bytes(self, processor: Processor) -> int:
        return self.program.slots * processor.size_of("int32_t")

    def avr_parts(self) -> list[str]:
        parts = ["integers", *("whole aggregate" for _ in self.aggregates)]
        return [*parts, "waves"] if "waves" in self.tables else parts

    def outputs(self, raw: Array) -> Array:
        return self.program.outputs(raw, self._curves)


def _pooled(runs: Sequence[Array]) -> tuple[Array, list[int]]:
    """The runs end to end, with equal ones stored once; and where each starts."""
    distinct = {run.tobytes(): run for run in runs}
    ends = np.cumsum([len(run) for run in distinct.values()]).tolist()
    starts = {key: end - len(run) for (key, run), end in zip(distinct.items(), ends, strict=True)}
    return np.concatenate(list(distinct.values())), [starts[run.tobytes()] for run in runs]


def _knot_rows(curve: Curve) -> Array:
    return np.column_stack([curve.x, curve.y, *curve.slopes])


def _tables(program: Program, curves: Curves, model: Model) -> dict[str, Table]:
    knots, starts = _pooled([_knot_rows(curve) for curve in curves.values()])
    first_knots = dict(zip(curves, starts, strict=True))

    def curve_fields(functions: list[SampledFunction]) -> dict[str, Column]:
        return {
            "first_knot": Column.of_whole([first_knots[function] for function in functions]),
            "knots": Column.of_whole([len(curves[function].x) for function in functions]),
        }

    x, y, slopes, shifts = knots.T
    knot_fields = {"x": Column("int32_t", x), "y": Column("int32_t", y), "slope": Column("int32_t", slopes)}
    tables: dict[str, Table] = {"knots": StructTable("knot", "knots", knot_fields | {"shift": Column.of_whole(shifts)})}
    tables |= _input_tables(program, curve_fields([whole.function for whole in program.inputs]), model)
    tables |= _neuron_tables(program, curve_fields([neuron.function for neuron in program.neurons]))
    return tables


def _input_tables(program: Program, curve_fields: dict[str, Column], model: Model) -> dict[str, Table]:
    inputs = program.inputs
    tables: dict[str, Table] = {}
    fields = curve_fields | {
        "low": Column("int32_t", [whole.low for whole in inputs]),
        "high": Column("int32_t", [whole.high for whole in inputs]),
        "fill": Column.of_whole([whole.fill for whole in inputs]),
        "column": Column.of_whole([whole.column for whole in inputs]),
    }
    if waves := [whole.wave for whole in inputs if whole.wave]:
        fields["wave"] = Column.of_whole([waves.index(whole.wave) + 1 if whole.wave else 0 for whole in inputs])
        wave_fields = {
            "frequency": Column("uint64_t", [f"{wave.frequency}ULL" for wave in waves]),
            "phase": Column("uint64_t", [f"{wave.phase}ULL" for wave in waves]),
        }
        tables["waves"] = StructTable("wave", "waves", wave_fields)
    names = model.encoder.inputs.input_names()
    notes = dict(enumerate(names[index] for index in program.read_inputs))
    return tables | {"codings": StructTable("coding", "codings", fields, notes)}


def _neuron_tables(program: Program, curve_fields: dict[str, Column]) -> dict[str, Table]:
    neurons = program.neurons
    not_empty = np.zeros(1, np.int64)  # C has no empty arrays
    weights, first_weights = _pooled([neuron.weights for neuron in neurons])
    links, first_links = _pooled([neuron.sources for neuron in neurons])
    fields = curve_fields | {
        "bias": Column("int32_t", [neuron.bias for neuron in neurons]),
        "first_weight": Column.of_whole(first_weights),
        "first_link": Column.of_whole(first_links),
        "weights": Column.of_whole([len(neuron.weights) for neuron in neurons]),
        "slot": Column.of_whole([neuron.slot for neuron in neurons]),
        "total_shift": Column("int8_t", [neuron.total_shift for neuron in neurons]),
        "value_shift": Column("int8_t", [neuron.value_shift for neuron in neurons]),
        "is_output": Column.of_whole([neuron.is_output for neuron in neurons]),
    }
    if any(neuron.repeats for neuron in neurons):
        fields["repeats"] = Column.of_whole([neuron.repeats for neuron in neurons])
    if len({neuron.aggregate for neuron in neurons}) > 1:
        fields["aggregate"] = Column("uint8_t", [f"BY_{neuron.aggregate.upper()}" for neuron in neurons])
    return {
        "neurons": StructTable("neuron", "neurons", fields),
        "weights": ArrayTable("weights", Column("int16_t", weights if len(weights) else not_empty)),
        "links": ArrayTable("links", Column.of_whole(links if len(links) else not_empty)),
    }
