"""Writes a model as one C99 file, by filling in the templates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import jinja2

from nnrun.arrays import Array
from nnrun.data.cells import category_text
from nnrun.data.targets import Target
from nnrun.errors import counted
from nnrun.export.c import literals
from nnrun.export.c.block_calls import CNetwork
from nnrun.export.c.enums import column_enums
from nnrun.export.c.expressions import coding_expression
from nnrun.export.conventions import class_values, identifier
from nnrun.formulas.codings import CODINGS
from nnrun.model import Model
from nnrun.version import __version__

MAX_STACK_BYTES = 4096  # a microcontroller's stack is small
PARAMETER_BYTES_PER_LINE = 24  # 6 floats or 3 doubles, which keeps a line near 100 columns
PARAMETER_INDENT = 8  # they stand inside two pairs of braces

# The sizes of a score and of the structs in `tables.c.jinja`, with 64-bit pointers and alignment.
SCORE_BYTES = 8
CODING_BYTES = 64
OUTPUT_BYTES = 32
TARGET_BYTES = 24
LABEL_BYTES = 24


@dataclass(frozen=True)
class ClassLabel:
    """A `struct label`: the number that is predicted for a class, its name, and what its score is divided by."""

    value: float
    name: str
    divisor: float


def to_c(model: Model, name: str) -> str:
    """Source whose only public symbol is `NAME_predict`. Write it as UTF-8: comments hold any text."""
    name = identifier(name)
    encoder = model.encoder
    topology = model.topology
    coding = encoder.inputs.coding
    suffix = literals.float_suffix(model.members.dtype)
    network = CNetwork(topology, suffix)
    labels = [_class_labels(target) for target in encoder.targets]
    work_bytes = topology.size * model.members.itemsize + SCORE_BYTES * len(topology.outputs)

    kinds = list(CODINGS)
    codings = zip(encoder.inputs.input_names(), coding.inputs(), strict=True)
    targets_by_output = [target for target in encoder.targets for _ in range(target.width)]
    outputs = zip(encoder.output_names(), topology.outputs, targets_by_output, strict=True)
    return _template().render(
        name=name,
        prefix=name.upper(),
        version=__version__,
        model=model,
        topology=topology,
        suffix=suffix,
        network=network,
        enums=column_enums(encoder, name.upper()),
        parameters=[_parameter_tables(model, network, member) for member in model.members],
        numeric_lookups=encoder.inputs.numeric_lookups,
        codings=codings,
        coding_kinds=kinds,
        coding_expressions={kinds[code]: coding_expression(kinds[code]) for code in sorted(set(coding.kind.tolist()))},
        has_logs=any(target.is_log for target in encoder.targets),
        has_floors=any(target.floor is not None for target in encoder.targets),
        outputs=outputs,
        targets=list(zip(encoder.targets, labels, strict=True)),
        constant_bytes=_constant_bytes(model, network, labels),
        work_bytes=work_bytes,
        on_stack=work_bytes <= MAX_STACK_BYTES,
    )


def _class_labels(target: Target) -> list[ClassLabel]:
    names = map(category_text, target.classes)
    return list(map(ClassLabel, class_values(target), names, target.divisors))


def _parameter_tables(model: Model, network: CNetwork, member: Array) -> Iterator[tuple[int, str, str]]:
    """The offset, title and literals of each block's parameters in `member`. Shared ones come once."""
    max_per_line = PARAMETER_BYTES_PER_LINE // member.itemsize
    for block in model.topology.owners:
        parameters = member[block.offset : block.offset + block.parameter_count]
        width = block.wiring.width
        per_line = width if 1 < width <= max_per_line else max_per_line  # a narrow matrix gets a line per row
        yield block.offset, network.titles[block], literals.table(parameters, per_line, PARAMETER_INDENT)


def _constant_bytes(model: Model, network: CNetwork, labels: list[list[ClassLabel]]) -> int:
    """About how much read-only memory the file's tables take. `labels` has a list per target."""
    total = model.members.nbytes + network.table_bytes
    total += CODING_BYTES * model.topology.inputs
    total += sum(values.nbytes for values in model.encoder.inputs.numeric_lookups.values())
    total += OUTPUT_BYTES * len(model.topology.outputs)
    for target_labels in labels:
        total += TARGET_BYTES
        for label in target_labels:
            name_bytes = len(label.name.encode(errors="replace")) + 1  # with the closing zero
            total += LABEL_BYTES + name_bytes
    return total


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
        literal=literals.string,
        number=literals.number,
        table=literals.table,
        counted=counted,
    )
    return environment.get_template("model.c.jinja")
