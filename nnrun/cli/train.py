"""`nnrun train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nnrun.cli.options import Cluster, Jobs, Overrides, Quiet
from nnrun.cli.scores import show_scores
from nnrun.cli.terminal import figure, say, show
from nnrun.errors import ConfigError, counted

if TYPE_CHECKING:
    from nnrun.results import Run

_STOPS = {
    "epochs": "Finished", "converged": "Converged", "correct_rate": "Reached the correct rate",
    "loss": "Reached the loss", "patience": "Stopped improving", "seconds": "Ran out of time", "interrupted": "Stopped",
}  # fmt: skip


def train(
    config: Annotated[Path, Argument(metavar="CONFIG", help="A YAML file; with --resume, a run directory.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new directory. Default: runs/NAME-1, -2, ...")] = None,
    overrides: Overrides = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    monitor: Annotated[
        list[str] | None, Option(metavar="FILE.py:NAME", help="Your own callback for the events.")
    ] = None,
    quiet: Quiet = False,
    no_plots: Annotated[bool, Option("--no-plots", help="Draw no pictures.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on from the run's checkpoint.")] = False,
) -> None:
    """Train a network, and write its model, curves and pictures to a run directory."""
    from nnrun.cli.monitors import Monitor
    from nnrun.cli.progress import Reporter
    from nnrun.run import Interrupted, open_session
    from nnrun.storage.directory import is_finished
    from nnrun.training.workers import Workers

    if resume and is_finished(config):
        return say(f"{config} has already finished. To train on from its model, use `start_from` in a new run.")
    if config.is_dir() and not resume:
        raise ConfigError(f"{config}: this is a directory. Give a config file, or add --resume to go on with a run.")
    monitors, reporter = [Monitor(text) for text in monitor or ()], Reporter(quiet)
    session = open_session(config, out, overrides or (), resume)
    directory = session.directory or session.create_directory()
    try:
        run = session.run(Workers.of(jobs, cluster, processes=not monitors), [reporter, *monitors], not no_plots)
    except Interrupted:
        reporter.meter.close()
        say(f"Interrupted and saved. To go on: nnrun train {directory} --resume")
        raise
    finally:
        reporter.meter.close()
    _report(run, len(session.notes))
    if failure := next((each.failure for each in monitors if each.failure), None):
        raise failure
    return None


def _report(run: "Run", notes_said: int) -> None:
    summary = run.summary
    words = (
        f"{_STOPS[summary['stopped']]} after {counted(summary['epochs'], 'epoch')}, in {summary['train_seconds']:.2f} s"
    )
    words += f"; kept epoch {summary['kept_epoch']:,}" * (summary["kept_epoch"] != summary["epochs"])
    words += f"; l2 came to {figure(summary['l2'])}" * (summary["training"]["l2"] == "auto")
    if len(run.restarts) > 1:
        kept = len(run.model.members)
        words += f". The model {f'averages the best {kept}' if kept > 1 else 'is the best'} of {len(run.restarts):,} restarts"
    say(f"{words}.")
    show_scores(run.metrics)
    honest = "test rows give the honest score" if "test" in run.metrics else "for an honest score, add `data.test`"
    steered = " and validation rows steered it" * ("validation" in run.metrics)
    say(f"Train rows fitted the model{steered}; {honest}.", *summary["notes"][notes_said:])
    show(f"Saved in {run.directory}")
