"""Reads every file that a config names: its rows, its edge files and its `start_from` model."""

from collections.abc import Mapping
from dataclasses import dataclass

from nnrun.config.loading import Config
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.config.schema import Settings
from nnrun.data.dataset import Dataset, load_dataset
from nnrun.data.edges import Edges, read_graphs
from nnrun.errors import ConfigError, DataError, ModelError
from nnrun.model import Model
from nnrun.network.builder.walker import check_layers
from nnrun.storage.model_file import load


@dataclass(frozen=True, eq=False)
class LoadedInputs:
    """Nothing after this reads a file."""

    settings: Settings
    mistakes: Mistakes  # not raised yet: building the network may add more
    dataset: Dataset
    graphs: Mapping[KeyPath, Edges]
    start: Model | None


def load_inputs(config: Config) -> LoadedInputs:
    settings, mistakes = config.settings, config.mistakes
    graphs = read_graphs(settings.layers, mistakes)
    start = _load_start(settings, mistakes)
    try:
        dataset = load_dataset(settings, mistakes, start.hints if start else None)
    except DataError as data_error:
        try:
            check_layers(settings.layers, graphs, mistakes)
        except ConfigError as config_error:
            raise ConfigError(f"{config_error}\n{data_error}") from data_error
        raise
    if dataset is None:
        check_layers(settings.layers, graphs, mistakes)
        raise AssertionError("only a mistake keeps the data from loading, and that has been raised")
    return LoadedInputs(settings, mistakes, dataset, graphs, start)


def _load_start(settings: Settings, mistakes: Mistakes) -> Model | None:
    try:
        return load(settings.training.start_from) if settings.training.start_from else None
    except ModelError as error:
        mistakes.add(("training", "start_from"), str(error))
        return None
