"""Saves and loads model.json: plain data, checked in full before anything runs on it."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from pydantic import Field, PlainSerializer, ValidationInfo, field_validator

from nnrun import limits
from nnrun.arrays import Array
from nnrun.engine.runtime.network import PRECISIONS
from nnrun.errors import ModelError
from nnrun.files import replacing
from nnrun.formulas.losses import LOSSES
from nnrun.model import Model
from nnrun.storage.array_json import MOST_LISTED, pack, unpack
from nnrun.storage.encoder_json import StoredEncoder, store_encoder, upgrade_from_format_1
from nnrun.storage.intervals_json import StoredCalibration, store_calibration
from nnrun.storage.schema import DamageError, Migration, NonEmpty, Stored, check, one_of, upgrade
from nnrun.storage.topology_json import StoredTopology, store_topology
from nnrun.storage.topology_reader import restore_topology

FORMAT = "nnrun model"
MIGRATIONS: list[Migration] = [upgrade_from_format_1]
FORMAT_VERSION = len(MIGRATIONS) + 1
MODEL_FILE = "model.json"


class StoredModel(Stored):
    name: str
    precision: Annotated[str, one_of(PRECISIONS)]
    losses: list[Annotated[str, one_of(LOSSES)]]
    tolerance: float | None = None
    encoder: StoredEncoder
    topology: StoredTopology
    parameters: NonEmpty[Annotated[Any, PlainSerializer(pack)]]  # a vector for each network of the ensemble
    intervals: dict[str, StoredCalibration] = Field(default_factory=dict)  # by target
    has_skill: bool | None = None

    @field_validator("parameters")
    @classmethod
    def _unpack_in_precision(cls, vectors: list[Any], info: ValidationInfo) -> list[Array]:
        check("precision" in info.data, "it has no precision")
        return [unpack(vector, PRECISIONS[info.data["precision"]]) for vector in vectors]

    def restore(self) -> Model:
        encoder = self.encoder.restore()
        topology = restore_topology(self.topology, int(encoder.inputs.widths.sum()))
        outputs = len(topology.outputs)
        check(outputs == encoder.targets[-1].span.stop == len(self.losses), "the outputs do not fit the targets")
        for size in map(len, self.parameters):
            check(size == topology.parameter_count, f"'parameters' has {size:,} entries, which does not fit the blocks")
        numbers = {target.name for target in encoder.targets if not target.classes}
        check(not self.intervals or self.intervals.keys() == numbers, "the intervals do not fit the targets")
        intervals = {name: stored.restore(len(encoder.inputs.names)) for name, stored in self.intervals.items()}
        members = np.array(self.parameters)
        return Model(self.name, encoder, topology, members, self.losses, self.tolerance, intervals, self.has_skill)


def save_model(model: Model, path: Path) -> None:
    with replacing(path) as stream:
        write_model(model, stream)


def write_model(model: Model, stream: BinaryIO) -> None:
    """JSON, with each top-level key on a line of its own."""
    stored = StoredModel.of(
        model,
        precision=next(name for name, dtype in PRECISIONS.items() if dtype == model.members.dtype),
        encoder=store_encoder(model.encoder),
        topology=store_topology(model.topology),
        parameters=list(model.members),
        intervals={name: store_calibration(calibration) for name, calibration in model.intervals.items()},
    )
    content = {"format": FORMAT, "format_version": FORMAT_VERSION} | stored.model_dump(by_alias=True)
    if not model.intervals:
        del content["intervals"]
    for index, (key, value) in enumerate(content.items()):
        stream.write(f"{',' if index else '{'}\n{json.dumps(key)}: ".encode())
        # The parameters go a network at a time, since their text can run to gigabytes.
        is_long = key == "parameters" and model.topology.parameter_count > MOST_LISTED
        stream.writelines(map(str.encode, json.JSONEncoder().iterencode(value) if is_long else [json.dumps(value)]))
    stream.write(b"\n}\n")


def model_path(path: str | os.PathLike[str]) -> Path:
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model.json, or the one in a run directory."""
    file = model_path(path)
    try:
        if file.stat().st_size > limits.MODEL_BYTES:
            raise ModelError(f"{file}: this is past the limit of {limits.MODEL_BYTES >> 30} GiB for a model.")
        content = json.loads(file.read_bytes())
    except OSError as error:
        raise ModelError(f"{file}: cannot be read: {error.strerror}. Give a model.json or a finished run.") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{file}: this is not a whole model.json ({error}). Copy it again, or train again.") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ModelError(f"{file}: this is not an nnrun model. Give the model.json that `nnrun train` wrote.")
    try:
        return StoredModel.parse(upgrade(content, MIGRATIONS, file)).restore()
    except MemoryError as error:
        raise ModelError(f"{file}: the network that it describes does not fit in memory.") from error
    except DamageError as error:
        raise ModelError(f"{file}: the model is damaged: {error}. Copy it again, or train again.") from error
