"""Writes a plan out as a commented config."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from nnrun.config.references import as_ranges
from nnrun.data.table import Table
from nnrun.errors import counted, listing
from nnrun.files import relative_path
from nnrun.scaffold.layers import WAVE_GROUP, hidden_layers, wave_columns
from nnrun.scaffold.plan import Plan
from nnrun.text import printable

TEST_SHARE = 0.2
LEAST_ROWS_TO_TEST = 10
MOST_NAMED = 12  # more columns than this are written as ranges of positions
_PLAIN = re.compile(r"([A-Za-z_/]|\.\./)[\w./-]*", re.ASCII)
_YAML_WORDS = ("null", "none", "no", "yes", "on", "off", "true", "false")


def draft_config(plan: Plan, data: Path, out: Path) -> str:
    """The text of a config that will be saved as `out`."""
    sizes = f"{counted(plan.table.rows, 'row')}, {counted(len(plan.inputs), 'input column')}"
    lines = [
        f"# {sizes}. Train it with: nnrun train {out.name}",
        *(f"# Warning: {warning}" for warning in plan.warnings),
        f"name: {_scalar(data.name.partition('.')[0].strip() or 'network')}",
        "",
        "data:",
        f"  train: {_scalar(_path(data, out.parent))}",
        *_column_lines(plan),
        *_split_lines(plan),
        "",
        "layers:",
        *_layer_lines(plan),
        "",
        "# With no `training` section, nnrun chooses the optimizer, the penalty and",
        "# the restarts, and says what it chose.",
    ]
    return "".join(f"{printable(line)}\n" for line in lines)


def _path(data: Path, folder: Path) -> str:
    """Data that was named by its full path, and lies outside the config's folder, will not move with the config."""
    relative = relative_path(data, folder)
    return data.as_posix() if data.is_absolute() and relative.startswith("../") else relative


def _scalar(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _columns(table: Table, columns: Sequence[int]) -> str:
    many = len(columns) > MOST_NAMED
    words = map(str, as_ranges(np.array(columns))) if many else (_scalar(table.names[column]) for column in columns)
    return f"[{', '.join(words)}]"


def _column_lines(plan: Plan) -> Iterator[str]:
    table, left_out = plan.table, sorted(plan.left_out)
    yield f"  targets: {_columns(table, plan.targets)}  # {_describe_targets(plan)}"
    if plan.coded:
        yield f"  categorical: {_columns(table, plan.coded)}  # these numbers stand for classes"
    if len(left_out) > MOST_NAMED:
        yield f"  ignore: {_columns(table, left_out)}  # {listing(dict.fromkeys(plan.left_out.values()), 3)}"
    elif left_out:
        yield "  ignore:"
        yield from (f"    - {_scalar(table.names[column])}  # {plan.left_out[column]}" for column in left_out)


def _describe_targets(plan: Plan) -> str:
    if len(plan.targets) > 1:
        counts = {"numbers": len(plan.targets) - len(plan.classes), "classes": len(plan.classes)}
        return ", ".join(f"{counted(count, 'column')} of {kind}" for kind, count in counts.items() if count)
    (target,) = plan.targets
    if plan.classes:
        return f"{plan.classes[target]:,} classes"
    if plan.table.kinds[target] == "date":
        return "a date"
    return "a number; for classes, list it in `categorical` too"


def _split_lines(plan: Plan) -> Iterator[str]:
    if plan.table.rows < LEAST_ROWS_TO_TEST:
        yield f"  # test: {TEST_SHARE}  # for an honest score, once there are rows to spare"
        return
    yield f"  test: {TEST_SHARE}  # held out, only to report an honest score"
    if any(plan.table.kinds[column] == "date" for column in plan.inputs):
        yield "  # split: ordered  # to test on the last rows, if you will predict later dates"


def _flow(mapping: dict[str, Any]) -> str:
    return yaml.safe_dump(mapping, default_flow_style=True, sort_keys=False, width=200).strip()


def _layer_lines(plan: Plan) -> Iterator[str]:
    table = plan.table
    numbers = [column for column in plan.inputs if table.kinds[column] == "number"]
    links = [_scalar(table.names[column]) for column in wave_columns(table.cells, numbers)]
    for layer in hidden_layers(links):
        if "groups" in layer:
            yield f"  - name: {layer['name']}  # a few sines of each number column, to follow its sharp turns"
            yield "    groups:"
            yield f"      - {{<<: &wave {_flow(WAVE_GROUP)}, links: [{links[0]}]}}"
            yield from (f"      - {{<<: *wave, links: [{link}]}}" for link in links[1:])
        else:
            yield f"  - {_flow(layer)}"
    yield f"  - {{neurons: {plan.output_neurons}}}  # the output layer"
