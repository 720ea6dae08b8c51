"""Exports a model to a file: picks the format, finds the training rows, and says what the caller should know."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar, assert_never

from nnrun.config.loading import read_config
from nnrun.data.dataset import load_dataset
from nnrun.errors import ConfigError, DataError, NnrunError, counted, suggest
from nnrun.export.c import c_file
from nnrun.export.c.notes import notes_on
from nnrun.export.choices import Format, Precision
from nnrun.export.onnx import notes_on_onnx, to_onnx
from nnrun.export.sample_rows import Sample, sample_of
from nnrun.model import Model
from nnrun.runs.directory import CONFIG_FILE
from nnrun.runs.output_guard import output_file
from nnrun.storage import model_file

FORMATS_BY_SUFFIX = {".onnx": Format.ONNX} | dict.fromkeys([".c", ".h", ".cpp", ".cc", ".hpp"], Format.C)

Choice = TypeVar("Choice", bound=StrEnum)


def export_model(
    model: Model | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    to: str | None = None,
    name: str | None = None,
    precision: str | None = None,
    member: int | None = None,
    threshold: float | None = None,
    data: Any = None,
) -> list[str]:
    """Writes `out`, and returns sentences on its units, its memory and its difference from the model.

    `model` may be a model.json or a run directory. `to` is `c` or `onnx`; the default follows the suffix of `out`.
    `precision` is `double`, `single` or `int16`, for C. `member` takes one network of an average, from 1.
    `data` is rows like the training rows, as `Model.predict` takes them, for `single` and `int16`. The default is the
    training rows that a run's config names or, failing that, rows drawn within the model's ranges.
    """
    out = Path(out)
    file_format = _format(to, out)
    arithmetic = _choice(Precision, "precision", precision or Precision.DOUBLE)
    if file_format is not Format.C and arithmetic is not Precision.DOUBLE:
        raise ConfigError(f"The precision '{arithmetic}' is only for C. Leave it out, or export to C.")
    if data is not None and arithmetic is Precision.DOUBLE:
        raise ConfigError("Rows of data have no effect unless the precision is single or int16. Leave them out.")

    model_path = None
    if not isinstance(model, Model):
        model_path = model_file.model_path(model)
        model = model_file.load(model_path)
    model = _one_member(model, member).with_threshold(threshold)
    read_files = [Path(source) for source in (model_path, data) if isinstance(source, str | os.PathLike)]
    with output_file(out, read_files) as stream:
        match file_format:
            case Format.C:
                sample = None if arithmetic is Precision.DOUBLE else _sample(model, model_path, data)
                file = c_file(model, name or model.name, arithmetic, sample)
                stream.write(file.text.encode())
                return notes_on(file, has_data=sample is not None)
            case Format.ONNX:
                stream.write(to_onnx(model, name or model.name))
                return notes_on_onnx(model)
            case _:
                assert_never(file_format)


def _choice(choices: type[Choice], what: str, given: str) -> Choice:
    try:
        return choices(given.lower())
    except ValueError:
        raise ConfigError(f"There is no {what} '{given}'. {suggest(given, choices)}") from None


def _format(to: str | None, out: Path) -> Format:
    if to is not None:
        return _choice(Format, "format", to)
    if out.suffix.lower() not in FORMATS_BY_SUFFIX:
        raise ConfigError(
            f"{out}: its name does not tell the format. End it in .c or .onnx, or add --to c or --to onnx."
        )
    return FORMATS_BY_SUFFIX[out.suffix.lower()]


def _one_member(model: Model, member: int | None) -> Model:
    if member is None:
        return model
    count = len(model.members)
    if not 1 <= member <= count:
        raise ConfigError(f"There is no member {member}: the model has {counted(count, 'network')}. Count from 1.")
    return model.with_members(model.members[[member - 1]])


def _sample(model: Model, model_path: Path | None, data: Any) -> Sample | None:
    """None if there are no rows to be had."""
    if data is None:
        return _training_sample(model, model_path.with_name(CONFIG_FILE)) if model_path else None
    table = model.table(data)
    if not table.rows:
        raise DataError(f"{table.source}: has no rows. Give rows like those that trained the model.")
    return sample_of(model, model.encoder.raw(table), f"of {Path(table.source).name}")


def _training_sample(model: Model, config_path: Path) -> Sample | None:
    try:
        config = read_config(config_path)
        dataset = load_dataset(config.settings, config.mistakes, model.hints)
        if dataset is None:
            return None
        raw = model.encoder.raw(dataset.splits()["train"].features)
    except NnrunError:
        return None
    return sample_of(model, raw, "of the training data")
