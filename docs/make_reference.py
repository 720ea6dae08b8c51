"""Write config.schema.json, and the manual's tables that stand between `generated` comments."""

import json
import re
from pathlib import Path

from nnrun import limits
from nnrun.config.schema import json_schema
from nnrun.formulas.losses import LOSSES
from nnrun.formulas.optimizers import OPTIMIZERS
from nnrun.formulas.transfers import TRANSFERS

FOLDER = Path(__file__).parent
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
LIMITS = {
    "CONFIG_BYTES": "a config file",
    "CONFIG_DEPTH": "levels of nesting in a config",
    "CONFIG_VALUES": "values in a config, with its aliases expanded",
    "GROUPS": "groups, with `repeat` expanded",
    "NEURONS": "neurons",
    "LINKS": "parameters; also the entries of all link lists together",
    "LM_PARAMETERS": "parameters that `lm` trains",
    "RESTARTS": "restarts",
    "LAG": "a lag, in steps",
    "TABLE_BYTES": "a table in memory, or a gzip file once unpacked",
    "COLUMNS": "columns of a table",
    "WORKBOOK_BYTES": "an Excel workbook, once unpacked",
    "WORKBOOK_CELLS": "cells in the rectangle around a sheet's table",
    "LINE_BYTES": "one line of a data file",
    "QUOTED_BYTES": "one row whose quoted cells span several lines",
    "WORKING_BYTES": "the encoded rows, or the buffers of one training run",
    "MODEL_BYTES": "a model.json",
}


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def takes(key):
    if "enum" in key:
        return ", ".join(f"`{word}`" for word in key["enum"])
    if "x-takes" in key:
        return key["x-takes"]
    if "anyOf" in key:
        return " or ".join(map(takes, key["anyOf"]))
    return "a list" if key.get("type") == "array" else "a mapping"


def default(key, required):
    if required:
        return "required"
    return "" if "default" not in key else "`" + json.dumps(key["default"]).strip('"') + "`"


def keys_table(section, without=()):
    rows = [
        [f"`{name}`", takes(key), default(key, name in section.get("required", ())), key["description"]]
        for name, key in section["properties"].items()
        if name not in without
    ]
    return table(["key", "takes", "default", "meaning"], rows)


def transfers_table():
    rows = [[f"`{name}`", each.formula, f"{each.low:g} to {each.high:g}"] for name, each in TRANSFERS.items()]
    return table(["transfer", "of the neuron's sum x", "range"], [[a, b.replace("*", r"\*"), c] for a, b, c in rows])


def optimizers_table():
    return table(
        ["`optimizer`", "method", "suits"],
        [[f"`{name}`", each.method, each.suits] for name, each in OPTIMIZERS.items()],
    )


def losses_table():
    rows = [
        [f"`{loss.option}`", loss.formula, f"`{loss.transfer}`" if loss.transfer else "any"]
        for loss in LOSSES.values()
        if loss.option
    ]
    return table(["`loss`", "of a neuron with the value y and the error e", "its transfer function"], rows)


def limit_text(name):
    value = getattr(limits, name)
    if not name.endswith("_BYTES"):
        return f"{value:,}"
    return f"{value >> 30} GiB" if value >> 30 else f"{value >> 20} MiB"


def limits_table():
    """A limit that LIMITS does not describe is a KeyError, so that none goes unlisted."""
    return table(["what", "at most"], [[LIMITS[name], limit_text(name)] for name in vars(limits) if name.isupper()])


def pages():
    """The text that each file should have."""
    schema = json_schema()
    sections = schema["$defs"]
    tables = {name.removesuffix("Config"): keys_table(section) for name, section in sections.items()} | {
        "Settings": keys_table(schema),
        "Layer": keys_table(sections["LayerConfig"], without=sections["GroupConfig"]["properties"]),
        "transfers": transfers_table(),
        "limits": limits_table(),
        "optimizers": optimizers_table(),
        "losses": losses_table(),
    }
    texts = {
        page: GENERATED.sub(lambda match: match[1] + tables.pop(match[2]) + match[3], page.read_text("utf-8"))
        for page in (FOLDER / "config.md", FOLDER / "training.md")
    }
    if tables:
        raise ValueError(f"no page has a `generated` comment for: {', '.join(tables)}")
    return texts | {FOLDER / "config.schema.json": json.dumps(schema, indent=2) + "\n"}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
