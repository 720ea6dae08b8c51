"""A run's own config.yaml, and the files that stand in for data that came from Python."""

from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.config.loading import config_text, is_pair, map_paths
from nnrun.config.schema import Settings, TrainingConfig
from nnrun.data.cells import as_typed
from nnrun.data.dataset import SPLITS
from nnrun.data.reading import as_table
from nnrun.data.table import Table
from nnrun.data.writer import csv_bytes
from nnrun.files import relative_path, replacing


def resolved_config(
    settings: Settings, training: TrainingConfig, directory: Path | None
) -> tuple[str, dict[str, Table]]:
    """The text of config.yaml, with paths from `directory`; and by file name, the data that came from Python."""
    given: dict[str, Table] = {}

    def filed(source: Any, stem: str) -> Any:
        if is_pair(source):
            return {key: filed(value, f"{stem}-{key}") for key, value in source.items()}
        if source is None or isinstance(source, str | float):
            return source
        table = as_table(source, stem)
        name = f"{stem}.npy" if _is_array(table) else f"{stem}.csv"
        given[name] = table
        return name

    data = settings.data.model_copy(update={name: filed(getattr(settings.data, name), name) for name in SPLITS})
    # The seed is written even where the config leaves it out.
    resolved = settings.model_copy(update={"data": data, "training": training, "seed": settings.seed})
    if directory:
        resolved = resolved.model_copy(deep=True)
        map_paths(resolved, lambda file: file if file in given else relative_path(file, directory))
    return config_text(resolved), given


def _is_array(table: Table) -> bool:
    """Whether NPY holds it: numbers, or one vector of text, with no column names."""
    return not table.has_header and (set(table.kinds) == {"number"} or table.kinds == ["text"])


def _as_array(table: Table) -> Array:
    if table.levels:
        return np.array([word or "" for word in as_typed(table, 0)])
    return table.cells.reshape(table.rows, *table.shape) if table.shape else table.cells


def write_given_data(directory: Path, given: dict[str, Table]) -> None:
    for name, table in given.items():
        with replacing(directory / name) as stream:
            if _is_array(table):
                np.save(stream, _as_array(table))
            else:
                stream.write(csv_bytes({column: as_typed(table, at) for at, column in enumerate(table.names)}))
