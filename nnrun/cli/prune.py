"""`nnrun prune`: makes one small network of a model, and prints its error against its size."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nnrun.cli.metrics_table import show_metrics
from nnrun.cli.options import Jobs, ModelPath, Quiet
from nnrun.cli.terminal import say, show, show_table
from nnrun.errors import counted
from nnrun.text import number_text

if TYPE_CHECKING:
    from nnrun.results import Run

_ROWS_NOUNS = {"folds": "held-out training row", "validation": "validation row", "seen": "training row"}


def prune(
    model_path: ModelPath,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new directory. Default: runs/NAME-pruned-1, -2, ...")
    ] = None,
    links: Annotated[int | None, Option(metavar="N", help="Keep at most so many weights.")] = None,
    tolerance: Annotated[
        float | None, Option(metavar="T", help="Take the smallest size with so much more error. Default: 0.05.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="The run's `data.train`, if it has moved or there is no run.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Likewise its `data.test`.")] = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
    no_plots: Annotated[bool, Option("--no-plots", help="Draw no pictures.")] = False,
) -> None:
    """Turn a model into one small network, with fewer links, neurons and inputs."""
    from nnrun.cli.progress import ProgressMeter
    from nnrun.pruning.running import run_pruning
    from nnrun.training.parallel.workers import Workers

    meter = ProgressMeter(quiet)

    def show_progress(done: float) -> None:
        if meter.due():
            meter.update(done, "pruning")

    with contextlib.closing(meter):
        run = run_pruning(
            model_path,
            links=links,
            tolerance=tolerance,
            data=data,
            test=test,
            out=out,
            numbered=True,
            workers=Workers.of(jobs, None),
            plots=not no_plots,
            on_progress=show_progress,
        )
    _show_path(run)
    show("")
    say(run.summary["verdict"]["text"])
    show_metrics(run.metrics)
    say(_comparison(run), *run.summary["notes"])
    show(f"Saved in {run.directory}")


def _show_path(run: "Run") -> None:
    pruning = run.summary["pruning"]
    teacher = pruning["teacher"]
    say(f"Error against size, on {counted(pruning['judged_rows'], _ROWS_NOUNS[pruning['judged_on']])}:")
    rows = [
        ["full model", teacher["links"], None, len(run.model.inputs) + len(pruning["dropped_inputs"]), teacher["error"]]
    ]
    for row in pruning["path"]:
        rows.append(["chosen" if row["chosen"] else "", row["links"], row["neurons"], row["inputs"], row["error"]])
    show_table(["", "links", "neurons", "inputs", pruning["error_name"]], rows)


def _comparison(run: "Run") -> str:
    """On the test rows, or else the validation or the training rows."""
    split, pruned = list(run.metrics.items())[-1]
    full = run.summary["pruning"]["teacher"]["metrics"][split]
    has_numbers = not all(run.model.encoder.output_is_class)
    keys = [key for key in ("accuracy", "log_loss") if full.get(key) is not None] + ["rmse"] * has_numbers
    pairs = (f"{key} {number_text(pruned[key])} against {number_text(full[key])}" for key in keys)
    rows = "training" if split == "train" else split
    return f"On the {rows} rows, beside the full model: {'; '.join(pairs)}."
