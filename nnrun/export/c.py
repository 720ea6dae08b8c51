"""A model as one C99 file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import numpy as np

from nnrun.arrays import Array
from nnrun.data.cells import category_text
from nnrun.data.targets import Target
from nnrun.errors import counted
from nnrun.export import c_text
from nnrun.export.c_columns import enumerations
from nnrun.export.c_network import CNetwork
from nnrun.export.common import class_values, identifier
from nnrun.model import Model
from nnrun.version import __version__

MOST_STACK_BYTES = 4096  # a microcontroller's stack is small
# The templates' structs, with 64-bit pointers and alignment.
CODING_BYTES, OUTPUT_BYTES, TARGET_BYTES, LABEL_BYTES = 40, 24, 16, 16


@dataclass(frozen=True)
class Label:
    value: float
    name: str


def to_c(model: Model, name: str) -> str:
    """Source whose only public symbol is `NAME_predict`. Write it as UTF-8: comments hold any text."""
    name, encoder, topology = identifier(name), model.encoder, model.topology
    suffix = "f" * (model.members.dtype == np.float32)
    network, coding = CNetwork(topology, suffix), encoder.inputs.coding
    labels = [_labels(target) for target in encoder.targets]
    return _template().render(
        name=name,
        prefix=name.upper(),
        version=__version__,
        model=model,
        topology=topology,
        suffix=suffix,
        network=network,
        enumerations=enumerations(encoder, name.upper()),
        parameters=[_parameters(model, network, member) for member in model.members],
        codings=zip(
            encoder.inputs.input_names(),
            *(coding.column, coding.category, coding.fill, coding.offset, coding.scale),
            strict=True,
        ),
        outputs=zip(encoder.output_names(), topology.outputs, encoder.output_scale, encoder.output_offset, strict=True),
        targets=list(zip(encoder.targets, labels, strict=True)),
        **_memory(model, network, labels),
    )


def _labels(target: Target) -> list[Label]:
    return list(map(Label, class_values(target), map(category_text, target.classes)))


def _parameters(model: Model, network: CNetwork, member: Array) -> Iterator[tuple[int, str, str]]:
    """The offset, title and literals of each set of parameters. A narrow matrix gets a line per row."""
    most = 24 // member.itemsize
    for block in model.topology.owners:
        own, width = member[block.offset : block.offset + block.parameter_count], block.wiring.width
        yield block.offset, network.titles[block], c_text.table(own, width if 1 < width <= most else most, 8)


def _memory(model: Model, network: CNetwork, labels: list[list[Label]]) -> dict[str, Any]:
    topology, members = model.topology, model.members
    work = topology.size * members.itemsize + 8 * len(topology.outputs)
    names = sum(LABEL_BYTES + len(each.name.encode(errors="replace")) + 1 for own in labels for each in own)
    columns = CODING_BYTES * topology.inputs + OUTPUT_BYTES * len(topology.outputs) + TARGET_BYTES * len(labels)
    return {
        "constant_bytes": members.nbytes + network.table_bytes + columns + names,
        "work_bytes": work,
        "on_stack": work <= MOST_STACK_BYTES,
    }


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nnrun.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        comment=c_text.comment,
        literal=c_text.string,
        number=c_text.number,
        table=c_text.table,
        counted=counted,
    )
    return environment.get_template("model.c.jinja")
