"""`nnrun compare`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nnrun.cli.options import AsJson, Cluster, Jobs, Overrides, Quiet
from nnrun.cli.terminal import figure, say, show, show_json, show_table

# The columns of the table, by the metric that ranks.
SHOWN = {
    "rmse": ("rmse", "mae", "r2", "correct_rate", "accuracy"),
    "accuracy": ("accuracy", "auc", "mcc", "loss"),
}


def compare(
    configs: Annotated[list[Path], Argument(metavar="CONFIG...", help="Configs on the same rows and targets.")],
    folds: Annotated[int, Option(min=2, metavar="K", help="The number of folds.")] = 5,
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Try each value; several make a grid.")] = None,
    controls: Annotated[bool, Option("--controls", help="Add a rewired, a dense and a linear control.")] = False,
    as_json: AsJson = False,
    overrides: Overrides = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    quiet: Quiet = False,
) -> None:
    """Cross-validate configs side by side on the same folds."""
    from nnrun.analysis.compare.candidates import read_candidates
    from nnrun.analysis.compare.cross_validation import make_cross_validation
    from nnrun.analysis.compare.folds import cross_validate
    from nnrun.analysis.compare.verdicts import ranked, standings, verdicts
    from nnrun.cli.progress import Meter
    from nnrun.training.parallel.workers import Workers

    notes: list[str] = []
    candidates = read_candidates(configs, vary or (), overrides or (), controls, notes)
    plan = make_cross_validation(candidates, folds, notes)
    say(*dict.fromkeys(notes))

    def report(done: float) -> None:
        if meter.due():
            meter.update(done, "cross-validating")

    with closing(Meter(quiet)) as meter:
        outcomes = cross_validate(plan, Workers.of(jobs, cluster), report)
    found = standings([candidate.name for candidate in candidates], outcomes)
    order, sentences = ranked(found), verdicts(found, controls)
    summaries = [standing.summary() for standing in order]
    say(*(f"{standing.name}: {standing.failure}" for standing in order if standing.failure))
    if as_json:
        show_json(summaries)
        say(*sentences)
    else:
        _show_ranking(summaries, order[0].metric, folds)
        if sentences:
            show("", *sentences)


def _show_ranking(summaries: list[dict[str, Any]], metric: str, folds: int) -> None:
    keys = [key for key in SHOWN[metric] if key in summaries[0]["metrics"]]
    rows = (
        [rank, summary["name"], *(_spread(summary["metrics"].get(key)) for key in keys)]
        for rank, summary in enumerate(summaries, 1)
    )
    show(f"Mean +/- standard deviation over {folds} folds, ranked by {metric}:")
    show_table(["rank", "name", *keys], rows)


def _spread(metric: dict[str, float] | None) -> str:
    if metric is None:
        return "-"
    two_digits = float(f"{metric['std']:.2g}")
    return f"{figure(metric['mean'])} +/- {figure(two_digits)}"
