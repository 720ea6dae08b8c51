"""model.json: plain data, checked in full before anything runs on it."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.engine.runtime.network import PRECISIONS
from nnrun.errors import ModelError
from nnrun.files import write_file
from nnrun.formulas.losses import LOSSES
from nnrun.model import Model
from nnrun.storage.encoder_json import encoder_from_json, encoder_to_json
from nnrun.storage.fields import DamageError, Fields, check, packed, unpacked
from nnrun.storage.topology_json import topology_from_json, topology_to_json

FORMAT = "nnrun model"
FORMAT_VERSION = 1
MODEL_FILE = "model.json"


def save_model(model: Model, path: Path) -> None:
    stored = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "name": model.name,
        "precision": next(name for name, dtype in PRECISIONS.items() if dtype == model.members.dtype),
        "losses": model.losses,
        "tolerance": model.tolerance,
        "encoder": encoder_to_json(model.encoder),
        "topology": topology_to_json(model.topology),
        "parameters": [packed(member) for member in model.members],
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in stored.items())
    write_file(path, "{\n" + ",\n".join(lines) + "\n}\n")


def model_path(path: str | os.PathLike[str]) -> Path:
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model.json, or the one in a run directory."""
    file = model_path(path)
    try:
        if file.stat().st_size > limits.MODEL_BYTES:
            raise ModelError(f"{file}: this is past the limit of {limits.MODEL_BYTES >> 30} GiB for a model.")
        stored = json.loads(file.read_bytes())
    except OSError as error:
        raise ModelError(f"{file}: cannot be read: {error.strerror}. Give a model.json or a finished run.") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{file}: this is not a whole model.json ({error}). Copy it again, or train again.") from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ModelError(f"{file}: this is not an nnrun model. Give the model.json that `nnrun train` wrote.")
    try:
        fields = Fields(stored, "the file")
        require_version(fields, FORMAT_VERSION, file)
        return _model(fields)
    except MemoryError as error:
        raise ModelError(f"{file}: the network that it describes does not fit in memory.") from error
    except DamageError as error:
        raise ModelError(f"{file}: the model is damaged: {error}. Copy it again, or train again.") from error


def require_version(fields: Fields, newest: int, file: Path) -> None:
    version = fields.get("format_version", int)
    if version > newest:
        raise ModelError(
            f"{file}: format version {version} is newer than this nnrun reads ({newest}). Upgrade nnrun to open it."
        )
    check(version >= 1, "'format_version' is wrong")


def _model(fields: Fields) -> Model:
    encoder = encoder_from_json(fields.child("encoder"))
    topology = topology_from_json(fields.child("topology"), int(encoder.inputs.widths.sum()))
    losses = fields.texts("losses")
    check(
        len(topology.outputs) == encoder.targets[-1].span.stop == len(losses),
        "the outputs do not fit the targets",
    )
    check(set(losses) <= LOSSES.keys(), "'losses' names one that nnrun does not know")
    dtype = PRECISIONS[fields.word("precision", PRECISIONS)]
    stored: list[Any] = fields.get("parameters", list)
    check(stored, "'parameters' is empty")
    members = np.array([unpacked(member, dtype, "parameters", topology.parameter_count) for member in stored])
    tolerance = fields.get("tolerance", float) if fields.has("tolerance") else None
    return Model(fields.get("name", str), encoder, topology, members, losses, tolerance)
