"""Loads the model that is to be pruned, with the rows that it was trained on."""

import copy
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nnrun.arrays import Array
from nnrun.config.loading import Config, is_inputs_and_targets, read_config
from nnrun.config.schema import TrainingConfig
from nnrun.data.dataset import load_dataset
from nnrun.data.inputs import InputEncoder
from nnrun.data.table import ReadHints, Table
from nnrun.data.target_fitting import fit_decision
from nnrun.errors import ConfigError, DataError
from nnrun.formulas.losses import LOSSES
from nnrun.model import Model
from nnrun.network.initializers import NetworkSpec
from nnrun.runs.directory import CONFIG_FILE, is_run_directory, read_summary
from nnrun.runs.fingerprint import hash_data, hash_rows
from nnrun.storage.model_file import MODEL_FILE, load, model_path
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.model_spec import ModelSpec
from nnrun.training.setup import TrainingSetup, make_setup

ModelSource = str | os.PathLike[str] | Model


@dataclass(frozen=True, eq=False)
class Teacher:
    model: Model
    loaded: LoadedInputs
    setup: TrainingSetup  # its splits are the rows as the model reads them
    directory: Path | None  # of its run
    hashed_rows: dict[str, Array]  # by split
    data_hashes: dict[str, str]
    has_same_rows: bool  # whether the splits are known to be those of its run
    was_fine_tuned: bool  # then its networks may have met any row before
    notes: list[str]


def load_teacher(source: ModelSource, data: Any = None, test: Any = None) -> Teacher:
    """`data` and `test` take the place of the run's `data.train` and `data.test`. A model with no run needs `data`."""
    if isinstance(source, Model):
        model, directory = source, None
    else:
        file = model_path(source)
        model = load(file)
        directory = file.parent if file.name == MODEL_FILE and is_run_directory(file.parent) else None
    if directory is None and data is None:
        subject = "This model" if isinstance(source, Model) else f"{source}: this model"
        raise ConfigError(f"{subject} is not in its run directory, so its rows are unknown. Give them with --data.")

    config = read_config(directory / CONFIG_FILE) if directory else _config_of_lone_model(model)
    # A model that was trained afresh read its file with no hints, and the same reading gives the same splits.
    was_fine_tuned = config.settings.training.start_from is not None
    is_read_by_model = directory is None or was_fine_tuned
    config.settings.training.start_from = None
    _put_rows(config, train=data, test=test)
    loaded = _load_rows(config, model.hints if is_read_by_model else None)
    rows = loaded.dataset.splits()
    model = _with_class_fractions(model, rows["train"].labels)

    spec = ModelSpec(model.encoder, NetworkSpec(model.topology, {}), model.losses, start=None, notes=[])
    setup = make_setup(loaded, spec, rows, loaded.dataset.parts["train"])
    hashed_rows = hash_rows(setup)
    data_hashes = hash_data(loaded, setup, hashed_rows)
    recorded = (read_summary(directory) or {}).get("data", {}) if directory else {}
    has_same_rows = all(recorded.get(split) == data_hashes[split] for split in setup.splits if split != "test")
    notes = [*loaded.dataset.notes, *setup.notes]
    if directory and not has_same_rows:
        notes.append("The training rows are not the very ones that trained the model.")
    return Teacher(model, loaded, setup, directory, hashed_rows, data_hashes, has_same_rows, was_fine_tuned, notes)


def _with_class_fractions(model: Model, labels: Table) -> Model:
    """A model of format 1 has none, and the test of skill needs them."""
    targets = [
        target if target.class_fractions else fit_decision(target, labels, target.is_balanced)
        for target in model.encoder.targets
    ]
    completed = copy.copy(model)
    completed.encoder = replace(model.encoder, targets=targets)
    return completed


def loss_keys(model: Model) -> dict[str, Any]:
    """The keys of `training` that say how this model is scored."""
    keys: dict[str, Any] = {}
    options = {LOSSES[name].option for name in model.losses}
    is_automatic = all(
        LOSSES[name].option == ("cross_entropy" if is_class else "squared")
        for name, is_class in zip(model.losses, model.encoder.output_is_class, strict=True)
    )
    if len(options) == 1 and not is_automatic:
        keys["loss"] = options.pop()
    if model.tolerance is not None:
        keys["tolerance"] = model.tolerance
    return keys


def monotonic_key(inputs: InputEncoder) -> dict[str, str] | None:
    """The `data.monotonic` that asks for what this encoder promises."""
    words = {1: "increasing", -1: "decreasing"}
    return {inputs.names[column]: words[trend] for column, trend in inputs.monotonic.items()} or None


def _config_of_lone_model(model: Model) -> Config:
    """What the model tells of its config. The rows are still to be put in, and nothing builds the layers."""
    if model.encoder.lags:
        raise ConfigError("A model with lags is pruned only in its run directory, whose config tells how to make them.")
    inputs = model.encoder.inputs
    targets = model.encoder.targets
    categorical = [inputs.names[column] for column in inputs.categories if column not in inputs.text_columns]
    categorical += [target.name for target in targets if target.classes and len(target.columns) == 1]
    logs = [inputs.names[column] for column in sorted(inputs.logs)]
    logs += [target.name for target in targets if target.is_log]
    data = {
        "targets": model.encoder.target_columns,
        "inputs": inputs.names,
        "categorical": categorical,
        "log": logs,
        "weight": "balanced" if any(target.is_balanced for target in targets) else None,
        "encoding": "basic" if model.encoder.conventions.basic else None,
    }
    given = {key: value for key, value in data.items() if value} | {"train": "rows"}
    config = read_config({"name": model.name, "data": given, "layers": [{"neurons": len(model.losses)}]})
    config.settings.training = TrainingConfig(**loss_keys(model))
    return config


def _put_rows(config: Config, **given: Any) -> None:
    """Replace the sources of the splits that are given, and see that the config's other files are there."""
    data = config.settings.data
    for split, option in (("train", "--data"), ("test", "--test")):
        source = getattr(data, split)
        if given[split] is not None:
            setattr(data, split, _with_absolute_paths(given[split]))
        elif isinstance(source, str) and not Path(source).exists():
            raise DataError(f"{source}: the run's `data.{split}` is no longer there. Give its new place with {option}.")


def _load_rows(config: Config, hints: ReadHints | None) -> LoadedInputs:
    """As `load_inputs`, but for edge files and a `start_from` model, which the stored model has no more need of."""
    dataset = load_dataset(config.settings, config.mistakes, hints)
    config.mistakes.raise_any()
    assert dataset is not None
    return LoadedInputs(config.settings, config.mistakes, dataset, graphs={}, start=None)


def _with_absolute_paths(source: Any) -> Any:
    if is_inputs_and_targets(source):
        return {key: _with_absolute_paths(side) for key, side in source.items()}
    return os.path.realpath(source) if isinstance(source, str | os.PathLike) else source
