"""report.html: one file that needs nothing else."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from nnrun.report import tables
from nnrun.report.confusion import judging_split, readable_confusion, target_metrics
from nnrun.report.drawing.facts import unit_facts
from nnrun.report.drawing.outline import Outline
from nnrun.report.words import shown
from nnrun.results import Run

TEMPLATES = Path(__file__).with_name("templates")
MOST_CLASSES, MOST_MATRICES = 26, 12
MOST_CONFIG_LETTERS = 200_000


def report_page(run: Run, pictures: Mapping[str, bytes | Exception], outline: Callable[[], Outline]) -> str:
    """`pictures` are the run's other files. `outline` is called only if the diagram is among those made."""
    made = {name: content for name, content in pictures.items() if isinstance(content, bytes)}
    split = judging_split(run)
    classes = [target.name for target in run.model.encoder.targets if target.classes]
    return (
        _environment()
        .get_template("report.html")
        .render(
            run=run,
            headline=tables.headline(run),
            metrics=tables.metrics_grid(run),
            roles=[tables.ROLES[name] for name in run.metrics],
            targets=tables.targets_grid(run),
            split=split,
            matrices={
                name: readable_confusion(target_metrics(run.metrics[split], name), MOST_CLASSES)
                for name in classes[:MOST_MATRICES]
            },
            class_targets=len(classes),
            plots={name: b64encode(content).decode() for name, content in made.items() if name.endswith(".png")},
            failures={name: repr(error) for name, error in pictures.items() if name not in made},
            # The SVG writer has escaped every name.
            diagram=Markup(made.get("network.svg", b"").decode()),
            units=unit_facts(outline()) if "network.svg" in made else [],
            config=run.config[:MOST_CONFIG_LETTERS].replace("\r\n", "\n").rstrip().split("\n"),
            config_is_cut=len(run.config) > MOST_CONFIG_LETTERS,
            facts={key: tables.flat_facts({key: run.summary.get(key)}) for key in ("data", "versions")},
            style=Markup((TEMPLATES / "report.css").read_text(encoding="utf-8")),
            script=Markup((TEMPLATES / "diagram.js").read_text(encoding="utf-8")),
        )
    )


def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_controls,
    )


def _without_controls(value: object) -> object:
    return shown(value, MOST_CONFIG_LETTERS) if isinstance(value, str) and not isinstance(value, Markup) else value
