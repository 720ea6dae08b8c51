"""Makes a run's config.yaml, with every choice filled in, and saves as files any data that came from Python."""

from pathlib import Path
from typing import Any

import yaml

from nnrun.config.loading import YAML_WIDTH, config_text, is_inputs_and_targets, map_paths
from nnrun.config.schema import Settings, TrainingConfig
from nnrun.data.dataset import SPLITS
from nnrun.data.python_copies import Writer, plan_copy
from nnrun.data.saved_pairs import with_ids_in_columns
from nnrun.files import relative_path, replacing


def resolved_config(
    settings: Settings, training: TrainingConfig, directory: Path | None, base: Path | None = None
) -> tuple[str, dict[str, Writer]]:
    """The text of config.yaml, with paths from `directory`; and by file name, what saves the data from Python.

    With a `base`, the paths start from there instead.
    """
    python_data: dict[str, Writer] = {}

    def as_file_name(source: Any, stem: str) -> Any:
        """`source` as the config will name it. Data in memory gets a file name, and joins `python_data`."""
        if is_inputs_and_targets(source):
            sides = with_ids_in_columns(source, stem, settings.data)
            return {key: as_file_name(value, f"{stem}-{key}") for key, value in sides.items()}
        if source is None or isinstance(source, str | float):
            return source
        suffix, write = plan_copy(source, stem, settings.data)
        python_data[stem + suffix] = write
        return stem + suffix

    sources = {split: as_file_name(getattr(settings.data, split), split) for split in SPLITS}
    data = settings.data.model_copy(update=sources)
    # The seed is written even where the config leaves it out.
    resolved = settings.model_copy(update={"data": data, "training": training, "seed": settings.seed})
    if directory:
        resolved = resolved.model_copy(deep=True)
        map_paths(
            resolved, lambda file: relative_path(directory / file if file in python_data else file, base or directory)
        )
    return config_text(resolved), python_data


def with_a_line_per_group(text: str) -> str:
    """The same config, with each item of a layer's `groups` in braces, so that many small groups read as a table."""
    document = yaml.compose(text, yaml.SafeLoader)
    assert document is not None
    for layers in _values_of(document, "layers"):
        for layer in layers.value:
            for groups in _values_of(layer, "groups"):
                for group in groups.value:
                    group.flow_style = True
    compact: str = yaml.serialize(document, Dumper=yaml.SafeDumper, allow_unicode=True, width=YAML_WIDTH)
    return compact


def _values_of(mapping: yaml.Node, key: str) -> list[yaml.Node]:
    """The key's value, or nothing."""
    return [value for name, value in mapping.value if name.value == key]


def write_python_data(directory: Path, python_data: dict[str, Writer]) -> None:
    for file_name, write in python_data.items():
        with replacing(directory / file_name) as stream:
            write(stream)
