"""`nnrun compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nnrun.cli.options import AsJson, Cluster, Jobs, Overrides, Quiet
from nnrun.cli.terminal import figure, say, show, show_json, show_table

SHOWN = {
    "rmse": ("rmse", "mae", "r2", "correct_rate", "accuracy"),
    "accuracy": ("accuracy", "auc", "mcc", "loss"),
}


def compare(
    configs: Annotated[list[Path], Argument(metavar="CONFIG...", help="Configs on the same rows and targets.")],
    folds: Annotated[int, Option(min=2, metavar="K", help="The number of folds.")] = 5,
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Try each value; several make a grid.")] = None,
    controls: Annotated[bool, Option("--controls", help="Add a rewired, a dense and a linear network.")] = False,
    as_json: AsJson = False,
    overrides: Overrides = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    quiet: Quiet = False,
) -> None:
    """Cross-validate configs side by side on the same folds."""
    from nnrun.cli.progress import Meter
    from nnrun.comparison.candidates import read_candidates
    from nnrun.comparison.folds import cross_validate, make_contest
    from nnrun.comparison.verdicts import ranked, standings, verdicts
    from nnrun.training.workers import Workers

    notes: list[str] = []
    candidates = read_candidates(configs, vary or (), overrides or (), controls, notes)
    contest, meter = make_contest(candidates, folds), Meter(quiet)
    say(*notes)
    try:
        results = cross_validate(
            contest,
            Workers.of(jobs, cluster),
            lambda done: meter.update(done, "cross-validating") if meter.due() else None,
        )
    finally:
        meter.close()
    found = standings([candidate.name for candidate in candidates], results)
    order = ranked(found)
    summaries = [standing.summary() for standing in order]
    sentences = list(verdicts(found[0], found[1:]) if controls else verdicts(order[0], order[1:2]))
    say(*(f"{standing.name}: {standing.failure}" for standing in order if standing.failure))
    if as_json:
        show_json(summaries)
        return say(*sentences)
    keys = [key for key in SHOWN[order[0].metric] if key in summaries[0]["metrics"]]
    show(f"Mean +/- standard deviation over {folds} folds, ranked by {order[0].metric}:")
    rows = (
        [rank, own["name"], *(_spread(own["metrics"].get(key)) for key in keys)]
        for rank, own in enumerate(summaries, 1)
    )
    show_table(["rank", "name", *keys], rows)
    return show(*[""] * bool(sentences), *sentences)


def _spread(metric: dict[str, Any] | None) -> str:
    if metric is None:
        return "-"
    return f"{figure(metric['mean'])} +/- {figure(float(format(metric['std'], '.2g')))}"
