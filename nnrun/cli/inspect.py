"""`nnrun inspect`: prints or draws the network of a config or a model."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from typer import Argument, Option

from nnrun.cli.options import AsJson, Overrides
from nnrun.cli.terminal import say, show_json
from nnrun.errors import ConfigError

if TYPE_CHECKING:
    from nnrun.arrays import Array
    from nnrun.data.encoder import Encoder
    from nnrun.network.topology import Topology

PICTURE_FORMATS: dict[str, Literal["svg", "png", "pdf"]] = {".svg": "svg", ".png": "png", ".pdf": "pdf"}


class _Inspected(NamedTuple):
    """What a config and a model have in common."""

    name: str
    encoder: "Encoder"
    topology: "Topology"
    printed_parameters: "Array | None"  # with `--weights`: trained ones, or a config's start values
    drawn_parameters: "Array | None"  # only trained ones


def inspect(
    path: Annotated[
        Path | None,
        Argument(metavar="[CONFIG or MODEL]", help="Default: config.yaml here, else the newest run."),
    ] = None,
    as_json: AsJson = False,
    masks: Annotated[bool, Option("--masks", help="Show which links exist.")] = False,
    weights: Annotated[bool, Option("--weights", help="Show the weights; of a config, its start values.")] = False,
    draw: Annotated[Path | None, Option(metavar="FILE", help="Draw the network: .svg, .png or .pdf.")] = None,
    overrides: Overrides = None,
) -> None:
    """Show a network's layers, groups, links and parameter counts."""
    from nnrun.analysis.network_description import describe
    from nnrun.cli.network_table import show_description

    if draw and draw.suffix.lower() not in PICTURE_FORMATS:
        raise ConfigError(f"--draw {draw}: end the name with .svg, .png or .pdf.")
    file = _find_file(path)
    read = _from_model if _is_model(file) else _from_config
    inspected = read(file, overrides or (), weights)
    description = {"name": inspected.name} | describe(
        inspected.encoder, inspected.topology, inspected.printed_parameters, masks
    )
    if as_json:
        show_json(description)
    else:
        show_description(description)
    if draw:
        _draw(inspected, file, draw)


def _from_model(file: Path, overrides: Sequence[str], weights: bool) -> _Inspected:
    from nnrun.storage.model_file import load

    if overrides:
        raise ConfigError("--set changes a config, not a model. Leave it out.")
    model = load(file)
    best = model.members[0]
    if len(model.members) > 1:
        say(f"This model averages {len(model.members):,} networks with this wiring. Weights are those of the best.")
    return _Inspected(model.name, model.encoder, model.topology, best if weights else None, best)


def _from_config(file: Path, overrides: Sequence[str], weights: bool) -> _Inspected:
    from nnrun.config.loading import read_config
    from nnrun.training.loaded_inputs import load_inputs
    from nnrun.training.model_spec import make_model_spec

    config = read_config(file, overrides)
    loaded = load_inputs(config)
    spec = make_model_spec(loaded, loaded.dataset.splits()["train"])
    say(*config.notes, *loaded.dataset.notes, *spec.notes)
    start_values = spec.start_values(config.settings.seed, 0) if weights else None
    return _Inspected(config.name, spec.encoder, spec.network.topology, start_values, None)


def _draw(inspected: _Inspected, file: Path, out: Path) -> None:
    from nnrun.report.diagram import draw_network
    from nnrun.runs.output_guard import output_file

    inputs = inspected.encoder.inputs.input_names()
    outputs = inspected.encoder.output_names()
    picture_format = PICTURE_FORMATS[out.suffix.lower()]
    with output_file(out, [file]) as stream:
        stream.write(
            draw_network(
                inspected.topology, inspected.drawn_parameters, inputs, outputs, inspected.name, picture_format
            )
        )
    say(f"Wrote {out}")


def _find_file(path: Path | None) -> Path:
    """The config or model file that `path` means. A run directory means its model, or its config if it has none."""
    from nnrun.runs.directory import CONFIG_FILE, newest_run
    from nnrun.storage.model_file import MODEL_FILE

    path = path or (Path(CONFIG_FILE) if Path(CONFIG_FILE).is_file() else newest_run())
    if path is None:
        raise ConfigError("There is no config.yaml here, and no run in runs/. Name a config or a model.")
    if path.is_dir():
        is_untrained = (path / CONFIG_FILE).exists() and not (path / MODEL_FILE).exists()
        return path / (CONFIG_FILE if is_untrained else MODEL_FILE)
    return path


def _is_model(file: Path) -> bool:
    """By its keys, since a config may be JSON and a model may be renamed. Failing that, by its name."""
    from nnrun.limits import CONFIG_BYTES
    from nnrun.storage.model_file import FORMAT, MODEL_FILE

    if not file.is_file():
        return file.suffix.lower() == ".json"
    with file.open("rb") as stream:
        text = stream.read(CONFIG_BYTES)
    # In JSON, an unescaped quote before a colon ends a key, so no column's name can look like this.
    has_format = re.search(rb'"format"\s*:\s*"%s"' % FORMAT.encode(), text)
    has_data = re.search(rb'"data"\s*:', text)
    is_too_large_for_a_config = len(text) == CONFIG_BYTES and file.suffix.lower() == ".json"
    return bool(has_format) or is_too_large_for_a_config or (file.name.lower() == MODEL_FILE and not has_data)
