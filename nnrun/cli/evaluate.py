"""`nnrun evaluate`: prints a model's metrics on labelled rows."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nnrun.cli.metrics_table import show_metrics
from nnrun.cli.options import AsJson, ModelPath, Sheet, Threshold
from nnrun.cli.terminal import say, show_json


def evaluate(
    model_path: ModelPath,
    data: Annotated[Path, Argument(metavar="DATA", help="Rows with their targets.")],
    targets: Annotated[
        Path | None, Option(metavar="FILE", help="The targets, if they have a file of their own.")
    ] = None,
    as_json: AsJson = False,
    sheet: Sheet = None,
    threshold: Threshold = None,
) -> None:
    """Score a model on labelled rows, beside a trivial baseline."""
    from nnrun.analysis import evaluation
    from nnrun.storage import model_file

    file = model_file.model_path(model_path)
    model = model_file.load(file).with_threshold(threshold)
    metrics, notes = evaluation.evaluate(model, data, targets, file.parent, sheet)
    if as_json:
        show_json(metrics)
    else:
        show_metrics({"model": metrics})
    say(*notes)
