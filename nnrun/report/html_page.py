"""Writes report.html: one file that holds a run's metrics, plots, diagram and config, and needs nothing else."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from nnrun.report import page_tables
from nnrun.report.confusion import readable_confusion
from nnrun.report.drawing.schematic import Schematic
from nnrun.report.drawing.tooltips import glyph_tooltips
from nnrun.report.formatting import display_text
from nnrun.report.metric_lookup import reported_split, target_metrics
from nnrun.results import Run

TEMPLATES = Path(__file__).with_name("templates")
MAX_CLASSES = 26  # in a confusion matrix: an alphabet still fits
# These two keep the page quick to open.
MAX_MATRICES = 12
MAX_CONFIG_LENGTH = 200_000  # characters; a config may list all its weights


def report_page(run: Run, pictures: Mapping[str, bytes | Exception], get_schematic: Callable[[], Schematic]) -> str:
    """The page's HTML. `pictures` has, by name, each of the run's other picture files or the error that it met.

    `get_schematic` is called only if the diagram was made.
    """
    made = {name: content for name, content in pictures.items() if isinstance(content, bytes)}
    split = reported_split(run)
    class_targets = [target.name for target in run.model.encoder.targets if target.classes]
    matrices = {
        name: readable_confusion(target_metrics(run.metrics[split], name), MAX_CLASSES)
        for name in class_targets[:MAX_MATRICES]
    }
    config = run.config[:MAX_CONFIG_LENGTH].replace("\r\n", "\n").rstrip()
    template = _environment().get_template("report.html")
    return template.render(
        run=run,
        headline=page_tables.headline(run),
        metrics=page_tables.splits_table(run),
        roles=[page_tables.SPLIT_ROLES[name] for name in run.metrics],
        targets=page_tables.targets_table(run),
        split=split,
        matrices=matrices,
        class_targets=len(class_targets),
        plots={name: b64encode(content).decode() for name, content in made.items() if name.endswith(".png")},
        failures={name: repr(error) for name, error in pictures.items() if name not in made},
        diagram=Markup(made.get("network.svg", b"").decode()),  # the SVG writer has escaped every name
        tooltips=glyph_tooltips(get_schematic()) if "network.svg" in made else [],
        config=config.split("\n"),
        config_is_cut=len(run.config) > MAX_CONFIG_LENGTH,
        provenance=page_tables.provenance_rows(run),
        style=Markup((TEMPLATES / "report.css").read_text(encoding="utf-8")),
        script=Markup((TEMPLATES / "diagram.js").read_text(encoding="utf-8")),
    )


def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_escape_control_characters,
    )


def _escape_control_characters(value: object) -> object:
    """Jinja passes every value through this before it writes it."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return display_text(value, MAX_CONFIG_LENGTH)
    return value
