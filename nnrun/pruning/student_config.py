"""The config of a pruned network: the run's data, the inputs that are left, and the wiring by name."""

from typing import Any

import numpy as np

from nnrun.config.loading import read_layers
from nnrun.config.mistakes import Mistakes
from nnrun.config.schema import DataConfig, Settings, TrainingConfig
from nnrun.data.encoder import Encoder
from nnrun.data.roles import assign_roles
from nnrun.data.series.lags import Lags
from nnrun.data.split_keys import make_splitter
from nnrun.pruning.student import Student
from nnrun.pruning.teacher import Teacher, loss_keys, monotonic_key

NAME_SUFFIX = "-pruned"


def student_settings(teacher: Teacher, student: Student) -> Settings:
    """It leaves the training to nnrun, and carries all other keys of `data` over."""
    settings = teacher.loaded.settings
    layers, _ = read_layers(student.layers())
    data = settings.data.model_copy(update={"bins": None, "shape": None, "shift": 0})  # a student sees no image
    data.model_fields_set.discard("shift")
    data.monotonic = monotonic_key(student.encoder.inputs)
    changes = {
        "name": teacher.model.name.removesuffix(NAME_SUFFIX) + NAME_SUFFIX,
        "data": data,
        "layers": layers,
        "training": TrainingConfig(**loss_keys(teacher.model)),
    }
    with_all_inputs = settings.model_copy(update=changes)

    narrowed: dict[str, Any] = {"inputs": student.encoder.inputs.names}
    if lags := teacher.loaded.dataset.lags:
        narrowed |= _series_keys(data, lags, student.encoder)
    with_fewer_inputs = with_all_inputs.model_copy(update={"data": data.model_copy(update=narrowed)})
    is_cut_by_time = lags or (data.time and teacher.loaded.dataset.splitter.ordered)
    return with_fewer_inputs if is_cut_by_time or _cuts_same_rows(teacher, with_fewer_inputs) else with_all_inputs


def _series_keys(data: DataConfig, lags: Lags, student: Encoder) -> dict[str, Any]:
    """`lags` with only those that the student reads, and the other keys without the names of the rest."""
    names = student.inputs.names
    kept = lags.only(names)
    gone = lags.columns.keys() - kept.columns.keys()
    lists = {"ignore": data.ignore, "log": data.log, "categorical": data.categorical}
    keys: dict[str, Any] = {key: [name for name in listed or () if name not in gone] for key, listed in lists.items()}
    keys["lags"] = {source: [0, *steps] if source in names else list(steps) for source, steps in kept.by_column.items()}
    if not kept.by_column:
        keys["series"] = None
        if lags.series in names and lags.series not in keys["categorical"]:  # only `series` made it a category
            keys["categorical"].append(lags.series)
    return {key: value or None for key, value in keys.items()}


def _cuts_same_rows(teacher: Teacher, settings: Settings) -> bool:
    """Rows with equal inputs stay together, so a shorter list of inputs can change which rows are the test rows."""
    dataset = teacher.loaded.dataset
    roles = assign_roles(settings.data, dataset.rows, Mistakes(""))
    if roles is None:
        return False
    if len(dataset.parts) == 1:
        return True
    before = dataset.splitter
    after = make_splitter(settings, dataset.rows, roles, notes=[])
    return all(np.array_equal(value, getattr(after, name)) for name, value in vars(before).items())
