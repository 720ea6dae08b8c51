"""`nnrun inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nnrun.cli.options import AsJson, Overrides
from nnrun.cli.terminal import say, show_json
from nnrun.errors import ConfigError

PICTURE_FORMATS = ("svg", "png", "pdf")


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
    from nnrun.cli.layout import show_description
    from nnrun.network.blocks import Array

    if draw and draw.suffix.lower()[1:] not in PICTURE_FORMATS:
        raise ConfigError(f"--draw {draw}: end the name with .svg, .png or .pdf.")
    file = _find(path)
    trained: Array | None = None
    if _is_model(file):
        from nnrun.storage.model_file import load

        if overrides:
            raise ConfigError("--set changes a config, not a model. Leave it out.")
        model = load(file)
        name, encoder, topology, shown = model.name, model.encoder, model.topology, model.members[0]
        trained = shown
        say(
            *[f"This model averages {len(model.members)} networks; weights are those of the best."]
            * (len(model.members) > 1)
        )
    else:
        from nnrun.config.loading import read_config
        from nnrun.training.design import gather, make_design

        config = read_config(file, overrides or ())
        materials = gather(config)
        design = make_design(materials, materials.dataset.splits()["train"])
        name, encoder, topology = config.name, design.encoder, design.blueprint.topology
        shown = design.start_values(config.settings.seed, 0) if weights else None
        say(*config.notes, *materials.dataset.notes, *design.notes)
    description = {"name": name} | describe(encoder, topology, shown if weights else None, masks)
    (show_json if as_json else show_description)(description)
    if draw:
        from nnrun.report.diagram import draw_network
        from nnrun.storage.outputs import output_file

        with output_file(draw, [file]) as stream:
            names = encoder.inputs.input_names(), encoder.output_names()
            stream.write(draw_network(topology, trained, *names, name, draw.suffix.lower()[1:]))  # type: ignore[arg-type]
        say(f"Wrote {draw}")


def _find(path: Path | None) -> Path:
    from nnrun.storage.directory import CONFIG_FILE, newest_run
    from nnrun.storage.model_file import MODEL_FILE

    path = path or (Path(CONFIG_FILE) if Path(CONFIG_FILE).is_file() else newest_run())
    if path is None:
        raise ConfigError("There is no config.yaml here, and no run in runs/. Name a config or a model.")
    if path.is_dir():
        return path / (MODEL_FILE if (path / MODEL_FILE).exists() or not (path / CONFIG_FILE).exists() else CONFIG_FILE)
    return path


def _is_model(file: Path) -> bool:
    """By its name or, for a config written as JSON or a renamed model, by how it starts."""
    head = b""
    if file.is_file():
        with file.open("rb") as stream:
            head = stream.read(200)
    return b'"format"' in head or (file.suffix == ".json" and b'"data"' not in head)
