"""`nnrun compare`: cross-validates configs, and prints their ranking and the verdicts."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nnrun.cli.options import AsJson, Cluster, Jobs, Overrides, Quiet
from nnrun.cli.terminal import number_text, say, show, show_json, show_table

# The columns of the table, by the metric that ranks.
TABLE_COLUMNS = {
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
    from nnrun.analysis.compare.comparison import make_comparison
    from nnrun.analysis.compare.cross_validation import cross_validate
    from nnrun.analysis.compare.verdicts import ranked, score_candidates, verdicts
    from nnrun.cli.progress import ProgressMeter
    from nnrun.training.parallel.workers import Workers

    notes: list[str] = []
    candidates = read_candidates(configs, vary or (), overrides or (), controls, notes)
    comparison = make_comparison(candidates, folds, notes)
    say(*dict.fromkeys(notes))

    def report(done: float) -> None:
        if meter.due():
            meter.update(done, "cross-validating")

    with closing(ProgressMeter(quiet)) as meter:
        results = cross_validate(comparison, Workers.of(jobs, cluster), report)
    scores = score_candidates([candidate.name for candidate in candidates], results)
    ranking = ranked(scores)
    sentences = verdicts(scores, controls)
    summaries = [score.summary() for score in ranking]
    say(*(f"{score.name}: {score.failure}" for score in ranking if score.failure))
    if as_json:
        show_json(summaries)
        say(*sentences)
    else:
        _show_ranking(summaries, ranking[0].metric, folds)
        if sentences:
            show("", *sentences)


def _show_ranking(summaries: list[dict[str, Any]], metric: str, folds: int) -> None:
    keys = [key for key in TABLE_COLUMNS[metric] if key in summaries[0]["metrics"]]
    rows = (
        [rank, summary["name"], *(_mean_and_std(summary["metrics"].get(key)) for key in keys)]
        for rank, summary in enumerate(summaries, 1)
    )
    show(f"Mean +/- standard deviation over {folds} folds, ranked by {metric}:")
    show_table(["rank", "name", *keys], rows)


def _mean_and_std(metric: dict[str, float] | None) -> str:
    if metric is None:
        return "-"
    two_digits = float(f"{metric['std']:.2g}")
    return f"{number_text(metric['mean'])} +/- {number_text(two_digits)}"
