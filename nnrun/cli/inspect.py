"""`nnrun inspect`."""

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


class _Subject(NamedTuple):
    name: str
    encoder: "Encoder"
    topology: "Topology"
    weights: "Array | None"  # if they are to be shown
    trained: "Array | None"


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
    from nnrun.analysis.description import describe
    from nnrun.cli.network_table import show_description

    if draw and draw.suffix.lower() not in PICTURE_FORMATS:
        raise ConfigError(f"--draw {draw}: end the name with .svg, .png or .pdf.")
    file = _find(path)
    subject = (_of_model if _is_model(file) else _of_config)(file, overrides or (), weights)
    description = {"name": subject.name} | describe(subject.encoder, subject.topology, subject.weights, masks)
    (show_json if as_json else show_description)(description)
    if draw:
        _draw(subject, file, draw)


def _of_model(file: Path, overrides: Sequence[str], weights: bool) -> _Subject:
    from nnrun.storage.model_file import load

    if overrides:
        raise ConfigError("--set changes a config, not a model. Leave it out.")
    model = load(file)
    best = model.members[0]
    if len(model.members) > 1:
        say(f"This model averages {len(model.members):,} networks with this wiring. Weights are those of the best.")
    return _Subject(model.name, model.encoder, model.topology, best if weights else None, best)


def _of_config(file: Path, overrides: Sequence[str], weights: bool) -> _Subject:
    from nnrun.config.loading import read_config
    from nnrun.training.model_spec import load_inputs, make_model_spec

    config = read_config(file, overrides)
    loaded = load_inputs(config)
    spec = make_model_spec(loaded, loaded.dataset.splits()["train"])
    say(*config.notes, *loaded.dataset.notes, *spec.notes)
    start_values = spec.start_values(config.settings.seed, 0) if weights else None
    return _Subject(config.name, spec.encoder, spec.network.topology, start_values, None)


def _draw(subject: _Subject, file: Path, out: Path) -> None:
    from nnrun.report.diagram import draw_network
    from nnrun.runs.output_guard import output_file

    inputs, outputs = subject.encoder.inputs.input_names(), subject.encoder.output_names()
    picture_format = PICTURE_FORMATS[out.suffix.lower()]
    with output_file(out, [file]) as stream:
        stream.write(draw_network(subject.topology, subject.trained, inputs, outputs, subject.name, picture_format))
    say(f"Wrote {out}")


def _find(path: Path | None) -> Path:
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
    """By its name or, for a config written as JSON or a renamed model, by how it starts."""
    head = b""
    if file.is_file():
        with file.open("rb") as stream:
            head = stream.read(200)
    return b'"format"' in head or (file.suffix == ".json" and b'"data"' not in head)
