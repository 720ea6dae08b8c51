"""Whether a model predicts rows that it was not fitted to. `explain` calls no node of one that does not."""

import numpy as np

from nnrun.model import Model
from nnrun.scoring.skill import measure_skill
from nnrun.training.fold_selection import HeldOut
from nnrun.training.setup import TrainingSetup


def has_held_out_skill(model: Model, setup: TrainingSetup, folds: HeldOut | None) -> bool | None:
    """One test on the test rows and the folds' held-out rows together, or else on the validation rows.

    None if there are no such rows.
    """
    outputs, truths = [], []
    if folds is not None and setup.spec.start is None:  # a `start_from` model may have met the rows of any fold
        outputs.append(folds.outputs)
        truths.append(setup.splits["train"].truth[folds.rows])
    if split := setup.splits.get("test") or (None if outputs else setup.splits.get("validation")):
        outputs.append(model.mean_outputs(split.raw))
        truths.append(split.truth)
    if not outputs:
        return None
    return measure_skill(model.encoder, np.vstack(outputs), np.vstack(truths)).is_significant
