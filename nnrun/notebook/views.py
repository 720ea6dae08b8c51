"""A model and a run as HTML. It has no script or style sheet, so an untrusted notebook shows it too."""

from base64 import b64encode
from html import escape

from nnrun.errors import counted, listing
from nnrun.model import Model
from nnrun.notebook.tables import LONGEST_CELL, NOT_MATHS, ShownTable
from nnrun.report.diagram import draw_network
from nnrun.report.formatting import display_text
from nnrun.report.page.tables import scores_table
from nnrun.results import Run

LONGEST_SENTENCE = 1000  # characters


def model_html(model: Model) -> str:
    return _view(model, _model_sentences(model))


def run_html(run: Run) -> str:
    saved = _paragraph(f"Saved in {run.directory}") if run.directory else ""
    verdict = _paragraph(run.summary["verdict"]["text"])
    return _view(run.model, verdict + _metrics_table(run).html() + _model_sentences(run.model) + saved)


def _metrics_table(run: Run) -> ShownTable:
    """A column for each split, and for the last split's linear model and baseline."""
    scores = scores_table(run)
    rows = [(row.name, *row.cells) for row in scores.rows]
    return ShownTable(["", *scores.headings], rows, most_rows=len(rows))


def _view(model: Model, content: str) -> str:
    """The diagram is an image, which the notebook's styles cannot reach."""
    inputs = model.encoder.inputs.input_names()
    svg = draw_network(model.topology, model.members[0], inputs, model.encoder.output_names(), model.name, "svg")
    source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    image = f'<img src="{source}" alt="A diagram of the network" style="max-width:100%">'
    return f'<div class="{NOT_MATHS}">{content}{image}</div>'


def _model_sentences(model: Model) -> str:
    def names(columns: list[str]) -> str:
        return listing(display_text(name, LONGEST_CELL) for name in columns)

    size = counted(model.topology.parameter_count, "parameter")
    if len(model.members) > 1:
        networks = f"It averages {len(model.members):,} networks of {size} each; the first is drawn."
    else:
        networks = f"It is one network of {size}."
    return _paragraph(f"The model predicts {names(model.targets)} from {names(model.inputs)}. {networks}")


def _paragraph(text: str) -> str:
    return f"<p>{escape(display_text(text, LONGEST_SENTENCE))}</p>"
