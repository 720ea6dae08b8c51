"""Writes report.html: one file that holds a run's outcome, plots, diagram and config, and needs nothing else."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from nnrun.report.confusion import readable_confusion
from nnrun.report.formatting import display_text, number_text
from nnrun.report.interval_checks import interval_checks
from nnrun.report.metric_lookup import reported_split, target_metrics
from nnrun.report.page import outcome, tables
from nnrun.report.page.leaders import Leaders
from nnrun.report.page.repetition import Repetition
from nnrun.report.palette import dark_colours
from nnrun.results import Run

if TYPE_CHECKING:
    from nnrun.report.page.plot_layout import PageRow

TEMPLATES = Path(__file__).parents[1] / "templates"
MAX_CLASSES = 26  # in a confusion matrix: an alphabet still fits
MAX_LEADERS = 12  # inputs, and again nodes; `explain` lists them all
# These two keep the page quick to open.
MAX_MATRICES = 12
MAX_CONFIG_LENGTH = 200_000  # characters; a config may list all its weights


@dataclass
class PageParts:
    """What is made for the page beforehand. It does without any part that failed."""

    repetition: Repetition | None
    leaders: Leaders | None = None
    plots: dict[str, list["PageRow"]] = field(default_factory=dict)  # by name
    diagram: str = ""  # SVG
    network: dict[str, Any] = field(default_factory=dict)  # as `network_data` gives it
    failures: dict[str, Exception] = field(default_factory=dict)  # by what could not be made


def report_page(run: Run, parts: PageParts) -> str:
    split = reported_split(run)
    class_targets = [target.name for target in run.model.encoder.targets if target.classes]
    matrices = {
        name: readable_confusion(target_metrics(run.metrics[split], name), MAX_CLASSES)
        for name in class_targets[:MAX_MATRICES]
    }
    config = parts.repetition.config if parts.repetition else run.config
    comparisons = outcome.comparisons(run)
    doubts = outcome.doubts(run, comparisons)
    return page_template().render(
        run=run,
        split=split,
        status=outcome.status(run, bool(doubts)),
        how_it_went=outcome.how_it_went(run),
        comparisons=comparisons,
        doubts=doubts,
        failures={name: repr(error) for name, error in parts.failures.items()},
        scores=tables.scores_table(run),
        roles=[tables.SPLIT_ROLES[name] for name in run.metrics],
        targets=tables.targets_table(run),
        matrices=matrices,
        class_targets=len(class_targets),
        intervals=tables.intervals_table(run, interval_checks(run)),
        forecast=tables.forecast_table(run),
        leaders=parts.leaders,
        max_leaders=MAX_LEADERS,
        plots={name: rows for name, rows in parts.plots.items() if rows},
        diagram=Markup(parts.diagram),  # the SVG writer has escaped every name
        network=parts.network,
        repetition=parts.repetition,
        config=config[:MAX_CONFIG_LENGTH].replace("\r\n", "\n").rstrip().split("\n"),
        config_is_cut=len(config) > MAX_CONFIG_LENGTH,
        provenance=tables.provenance_rows(run),
        dark_colours=dark_colours(),
    )


@cache
def page_template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_escape_control_characters,
    )
    environment.filters["number"] = number_text
    environment.globals["verbatim"] = lambda name: Markup((TEMPLATES / name).read_text(encoding="utf-8"))
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")


def _escape_control_characters(value: object) -> object:
    """Jinja passes every value through this before it writes it."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return display_text(value, MAX_CONFIG_LENGTH)
    return value
