"""The config of a pruned network: the run's data, the inputs that are left, and the wiring by name."""

import numpy as np

from nnrun.config.loading import read_layers
from nnrun.config.mistakes import Mistakes
from nnrun.config.schema import Settings, TrainingConfig
from nnrun.data.roles import assign_roles
from nnrun.data.split_keys import make_splitter
from nnrun.pruning.student import Student
from nnrun.pruning.teacher import Teacher, loss_keys

NAME_SUFFIX = "-pruned"
UNUSED_KEYS = {"bins": None, "shape": None, "shift": None}  # of `data`: a student has no bins, and sees no image


def student_settings(teacher: Teacher, student: Student) -> Settings:
    """It leaves the training to nnrun, and carries all other keys of `data` over."""
    settings = teacher.loaded.settings
    layers, _ = read_layers(student.layers())
    data = settings.data.model_copy(update=UNUSED_KEYS | {"shift": 0})
    data.model_fields_set.difference_update(UNUSED_KEYS)
    changes = {
        "name": teacher.model.name.removesuffix(NAME_SUFFIX) + NAME_SUFFIX,
        "data": data,
        "layers": layers,
        "training": TrainingConfig(**loss_keys(teacher.model)),
    }
    with_all_inputs = settings.model_copy(update=changes)
    narrowed = data.model_copy(update={"inputs": student.encoder.inputs.names})
    with_fewer_inputs = with_all_inputs.model_copy(update={"data": narrowed})
    return with_fewer_inputs if _cuts_same_rows(teacher, with_fewer_inputs) else with_all_inputs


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
