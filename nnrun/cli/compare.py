"""`nnrun compare`: cross-validates configs, and prints their ranking and the verdicts."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nnrun.cli.options import AsJson, Cluster, Jobs, Overrides, Quiet
from nnrun.cli.terminal import say, show, show_json, show_table
from nnrun.text import number_text

# The table shows those that were measured, after the metric that ranks.
NUMBER_COLUMNS = ("rmse", "mae", "r2", "correct_rate", "accuracy")
CLASS_COLUMNS = ("log_loss", "accuracy", "auc", "mcc")


def compare(
    configs: Annotated[
        list[Path], Argument(metavar="CONFIG...", help="Configs or run directories, on the same rows and targets.")
    ],
    folds: Annotated[int, Option(min=2, metavar="K", help="The number of folds.")] = 5,
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Try each value; several make a grid.")] = None,
    controls: Annotated[bool, Option("--controls", help="Add a rewired, a dense and a linear control.")] = False,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="Rank and test by this. Default: log_loss for classes, else rmse.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the scores, the loss curves and best.yaml in this new directory.")
    ] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    quiet: Quiet = False,
) -> None:
    """Cross-validate configs side by side on the same folds."""
    from nnrun.analysis.compare.running import run_comparison
    from nnrun.cli.progress import ProgressMeter
    from nnrun.training.parallel.workers import Workers

    def report(done: float) -> None:
        if meter.due():
            meter.update(done, "cross-validating")
        if done == 1:  # later notes need the line
            meter.close()

    with closing(ProgressMeter(quiet)) as meter:
        result = run_comparison(
            configs,
            folds=folds,
            vary=vary or (),
            overrides=overrides or (),
            controls=controls,
            metric=metric,
            out=out,
            workers=Workers.of(jobs, cluster),
            tell=say,
            progress=report,
        )
    if as_json:
        show_json(result.entries)
        say(*result.sentences)
    else:
        _show_ranking(result.entries, result.metric)
        if result.sentences:
            show("", *result.sentences)
    if out is not None:
        say(f"Saved in {out}")


def _show_ranking(entries: list[dict[str, Any]], metric: str) -> None:
    measured = entries[0]["metrics"]
    usual = NUMBER_COLUMNS if "mse" in measured else CLASS_COLUMNS
    keys = [key for key in dict.fromkeys([metric, *usual]) if key in measured]
    rows = []
    for rank, entry in enumerate(entries, 1):
        scores = [_mean_and_std(entry["metrics"].get(key)) for key in keys]
        size_and_verdict = [None, None] if "failure" in entry else [entry["parameters"], entry["verdict"]]
        rows.append([rank, entry["name"], *scores, *size_and_verdict])
    show(f"Mean +/- standard deviation over {len(entries[0]['folds'])} folds, ranked by {metric}:")
    show_table(["rank", "name", *keys, "parameters", "verdict"], rows)


def _mean_and_std(metric: dict[str, float] | None) -> str:
    if metric is None:
        return "-"
    two_digits = float(f"{metric['std']:.2g}")
    return f"{number_text(metric['mean'])} +/- {number_text(two_digits)}"
