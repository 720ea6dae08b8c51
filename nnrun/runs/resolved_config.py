"""Makes a run's config.yaml, with every choice filled in, and saves as files any data that came from Python."""

from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.config.loading import config_text, is_inputs_and_targets, map_paths
from nnrun.config.schema import Settings, TrainingConfig
from nnrun.data.cells import as_typed
from nnrun.data.dataset import SPLITS
from nnrun.data.reading import as_table
from nnrun.data.saved_pairs import with_ids_in_columns
from nnrun.data.table import Table
from nnrun.data.writer import csv_bytes
from nnrun.files import relative_path, replacing


def resolved_config(
    settings: Settings, training: TrainingConfig, directory: Path | None
) -> tuple[str, dict[str, Table]]:
    """The text of config.yaml, with paths from `directory`; and by file name, the data that came from Python."""
    python_data: dict[str, Table] = {}

    def as_file_name(source: Any, stem: str) -> Any:
        """`source` as the config will name it. Data in memory gets a file name, and joins `python_data`."""
        if is_inputs_and_targets(source):
            sides = with_ids_in_columns(source, stem, settings.data)
            return {key: as_file_name(value, f"{stem}-{key}") for key, value in sides.items()}
        if source is None or isinstance(source, str | float):
            return source
        table = as_table(source, stem)
        name = f"{stem}.npy" if _is_array(table) else f"{stem}.csv"
        python_data[name] = table
        return name

    sources = {split: as_file_name(getattr(settings.data, split), split) for split in SPLITS}
    data = settings.data.model_copy(update=sources)
    # The seed is written even where the config leaves it out.
    resolved = settings.model_copy(update={"data": data, "training": training, "seed": settings.seed})
    if directory:
        resolved = resolved.model_copy(deep=True)
        map_paths(resolved, lambda file: file if file in python_data else relative_path(file, directory))
    return config_text(resolved), python_data


def _is_array(table: Table) -> bool:
    """Whether NPY holds it: numbers, or one vector of text, with no column names."""
    return not table.has_header and (set(table.kinds) == {"number"} or table.kinds == ["text"])


def _as_array(table: Table) -> Array:
    if table.levels:
        return np.array([word or "" for word in as_typed(table, 0)])
    return table.cells.reshape(table.rows, *table.shape) if table.shape else table.cells


def write_python_data(directory: Path, python_data: dict[str, Table]) -> None:
    for file_name, table in python_data.items():
        with replacing(directory / file_name) as stream:
            if _is_array(table):
                np.save(stream, _as_array(table))
            else:
                columns = {name: as_typed(table, column) for column, name in enumerate(table.names)}
                stream.write(csv_bytes(columns))
