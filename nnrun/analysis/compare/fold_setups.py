"""Prepares and trains a candidate on some of its rows. The encoder, the network and the defaults follow from those."""

from dataclasses import replace

import numpy as np

from nnrun.analysis.compare.comparison import Candidate
from nnrun.arrays import Array
from nnrun.data.dataset import Rows, cut
from nnrun.data.encoder import Encoder
from nnrun.data.splits import Salt
from nnrun.data.wild_rows import tame_rows
from nnrun.model import Model
from nnrun.network.rewiring import rewire
from nnrun.training.event_bus import EventBus
from nnrun.training.fitting import Trainer
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.model_spec import ModelSpec, make_model_spec
from nnrun.training.parallel.workers import Workers
from nnrun.training.setup import TrainingSetup, make_setup
from nnrun.training.state import RunState

INNER_VALIDATION_FRACTION = 0.2  # held out inside a fold, in place of a validation file


def setup_on_rows(candidate: Candidate, rows: Array, fold: int = 0, watched: Array | None = None) -> TrainingSetup:
    """`rows` are positions in the dataset. The loss of the `watched` rows is recorded, and steers nothing."""
    loaded = candidate.loaded
    parts = _inner_split(loaded, rows)
    if watched is not None:
        parts["test"] = watched
    splits = {name: loaded.dataset.rows.take(positions) for name, positions in parts.items()}
    spec = make_model_spec(loaded, splits["train"])
    if candidate.control == "rewired":
        spec = _rewired(spec, np.random.default_rng([loaded.settings.seed, fold, Salt.REWIRING]))
    return make_setup(loaded, spec, splits, parts["train"])


def _inner_split(loaded: LoadedInputs, rows: Array) -> dict[str, Array]:
    """A fold's training rows as `train` and, if the config has validation rows, `validation`."""
    dataset = loaded.dataset
    validation = loaded.settings.data.validation
    if validation is None:
        return {"train": rows}
    fraction = validation if isinstance(validation, float) else INNER_VALIDATION_FRACTION
    training, held_out = cut(dataset.splitter, rows, fraction, "validation", dataset.rows.features.source)
    return {"train": training, "validation": held_out}


def _rewired(spec: ModelSpec, random: np.random.Generator) -> ModelSpec:
    topology = rewire(spec.network.topology, random, spec.encoder.inputs.widths)
    return replace(spec, network=replace(spec.network, topology=topology))


def train_model(setup: TrainingSetup, bus: EventBus, threads: int) -> tuple[Model, RunState]:
    """In this process, and heeding only the bus's stop flag. Raises `TrainingError` if no restart is usable."""
    trainer = Trainer(setup, RunState())
    trainer.fit(Workers(threads, processes=False), EventBus(stop_flag=bus.stop_flag))
    return trainer.model_without_intervals(), trainer.run_state


def scorable_rows(candidate: Candidate, positions: Array, encoder: Encoder) -> Rows:
    """The rows at these positions, less those whose target is a typo or a sentinel."""
    rows = candidate.loaded.dataset.rows.take(positions)
    return rows.take(np.flatnonzero(tame_rows(rows, encoder, "row", notes=[])))
