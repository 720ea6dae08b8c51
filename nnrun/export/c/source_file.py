"""Writes a model as one C file, by filling in the templates."""

from dataclasses import dataclass
from functools import cache

import jinja2
import numpy as np

from nnrun.data.encoder import Encoder
from nnrun.errors import counted
from nnrun.export.c import literals
from nnrun.export.c.arithmetic import Arithmetic
from nnrun.export.c.columns import CallerColumn, model_columns, target_columns
from nnrun.export.c.decisions import decision_tables
from nnrun.export.c.enums import column_enums
from nnrun.export.c.float_code import FloatCode
from nnrun.export.c.footprint import Footprint
from nnrun.export.c.int16.code import Int16Code
from nnrun.export.c.state import State
from nnrun.export.c.tables import ARM, AVR, ArrayTable, Column, Table
from nnrun.export.c.units import Units, column_units
from nnrun.export.choices import Precision
from nnrun.export.conventions import identifier
from nnrun.export.difference import Difference, differences
from nnrun.export.sample_rows import Sample, drawn_sample
from nnrun.model import Model
from nnrun.version import __version__

MAX_STACK_BYTES = 4096  # a microcontroller's stack is small
INT_MAX = 2**15 - 1  # the least that C promises


@dataclass(frozen=True)
class CFile:
    text: str  # write it as UTF-8: comments hold any text
    name: str  # that its functions start with
    units: Units
    inputs: list[CallerColumn]
    targets: list[CallerColumn]
    state: State | None  # of a model with lags
    footprint: Footprint
    sample: Sample | None  # the rows on which `differences` were measured
    differences: list[Difference]  # by target; none in double precision


def to_c(model: Model, name: str) -> str:
    """Source in double precision."""
    return c_file(model, name).text


def c_file(model: Model, name: str, precision: Precision = Precision.DOUBLE, sample: Sample | None = None) -> CFile:
    """The lower precisions are measured on `sample`, from which int16 also takes its ranges. Default: drawn rows."""
    name = identifier(name)
    encoder = model.encoder
    units = column_units(encoder, precision)
    sample = None if precision is Precision.DOUBLE else sample or drawn_sample(model)
    code, measured = _arithmetic(model, units, precision, sample)
    lags = encoder.used_lags
    state = State(encoder, lags, units, precision, code.scalar) if lags and lags.columns else None
    inputs = state.columns if state else model_columns(encoder, units)
    targets = target_columns(encoder, units)

    decisions = decision_tables(encoder.targets, units, code.scalar)
    lookups = _lookup_tables(encoder, units, code.scalar)
    state_tables = state.tables if state else {}
    tables = [*code.tables.values(), *decisions.values(), *lookups.values(), *state_tables.values()]
    frame_parts = {
        "classes": bool(decisions),
        "balanced classes": any(target.is_balanced for target in encoder.targets),
        "average": len(model.members) > 1,
        "numeric look-ups": bool(lookups),
        "state": state is not None,
        "recode": "codes" in state_tables,
    }
    parts = ["frame", *code.avr_parts(), *(part for part, is_there in frame_parts.items() if is_there)]
    parts += ["check" for column in inputs if column.is_log]
    scalars = len(model.topology.outputs) + (len(model.inputs) if state else 0)
    work_space = {cpu: code.value_bytes(cpu) + scalars * cpu.size_of(code.scalar) for cpu in (ARM, AVR)}
    footprint = Footprint.of(tables, parts, work_space, {cpu: state.size_on(cpu) if state else 0 for cpu in (ARM, AVR)})
    counts = [code.largest_count, len(model.inputs), state.length if state else 0]
    counts += [table.size_on(AVR) for table in tables]

    text = _template().render(
        name=name,
        prefix=name.upper(),
        version=__version__,
        model=model,
        topology=model.topology,
        precision=precision,
        is_whole=precision is Precision.INT16,
        code=code,
        scalar=code.scalar,
        count_type="int" if max(counts) < INT_MAX else "int32_t",
        inputs=inputs,
        targets=targets,
        state=state,
        enums=column_enums(encoder, name.upper(), units, inputs),
        decisions=decisions,
        is_balanced=frame_parts["balanced classes"],
        lookups=lookups,
        footprint=footprint,
        on_stack=footprint.work_space <= MAX_STACK_BYTES,
        sample=sample,
        differences=measured,
    )
    return CFile(text, name, units, inputs, targets, state, footprint, sample, measured)


def _arithmetic(
    model: Model, units: Units, precision: Precision, sample: Sample | None
) -> tuple[Arithmetic, list[Difference]]:
    """The code, and its differences from the model. Only double precision has no sample."""
    if sample is None:
        return FloatCode(model, units, is_single=False), []
    expected = model.mean_outputs(sample.raw)
    code: Arithmetic
    if precision is Precision.INT16:
        code = Int16Code(model, units, sample.raw, expected)
    else:
        code = FloatCode(model, units, is_single=True)
    return code, differences(model.encoder.targets, code.outputs(sample.raw), expected)


def _lookup_tables(encoder: Encoder, units: Units, scalar: str) -> dict[int, Table]:
    """By column, the values of each looked-up category that the caller gives by its value."""
    return {
        column: ArrayTable(f"categories_{column}", Column.typed(scalar, values))
        for column, values in encoder.inputs.numeric_lookups.items()
        if not units.inputs[column].numbered
    }


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nnrun.export.c"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        comment=literals.comment,
        number=literals.number,
        doubles=lambda values: literals.table(np.array(values, np.float64), per_line=4),
        counted=counted,
    )
    return environment.get_template("model.c.jinja")
