"""`nnrun train`: runs a config, and prints its progress and its metrics."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nnrun.cli.metrics_table import show_metrics
from nnrun.cli.options import Cluster, Jobs, Overrides, Quiet
from nnrun.cli.terminal import say, show
from nnrun.errors import ConfigError, OutputError, TrainingError, counted
from nnrun.text import number_text

if TYPE_CHECKING:
    from nnrun.cli.monitors import Monitor
    from nnrun.results import Run
    from nnrun.runs.painter import Painter
    from nnrun.runs.session import Session
    from nnrun.training.parallel.workers import Workers

_STOP_WORDS = {
    "epochs": "Finished",
    "converged": "Converged",
    "correct_rate": "Reached the correct rate",
    "loss": "Reached the loss",
    "patience": "Stopped improving",
    "seconds": "Ran out of time",
    "interrupted": "Stopped",
}
_STOP_WORDS_OF_FAILURE = _STOP_WORDS | {"epochs": "Ended", "converged": "Could gain no more"}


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
    with _painter(not no_plots, jobs) as painter:  # before the slow imports, so that its own run beside them
        from nnrun.cli.monitors import Monitor
        from nnrun.runs.directory import is_finished
        from nnrun.runs.session import open_session
        from nnrun.training.parallel.workers import Workers

        if resume and is_finished(config):
            say(f"{config} has already finished. To train on from its model, use `start_from` in a new run.")
            return
        if config.is_dir() and not resume:
            raise ConfigError(
                f"{config}: this is a directory. Give a config file, or add --resume to go on with a run."
            )
        monitors = [Monitor(text) for text in monitor or ()]
        workers = Workers.of(jobs, cluster, processes=not monitors)
        with open_session(config, out, overrides or (), resume, numbered=True) as session:
            run = _run(session, workers, monitors, quiet, painter)
    say(run.summary["verdict"]["text"], _how_it_ended(run))
    show_metrics(run.metrics)
    new_notes = run.summary["notes"][len(session.notes) :]  # the session's were shown before training
    say(_how_to_read_scores(run), *new_notes)
    show(f"Saved in {run.directory}")
    if run.summary["stopped"] == "interrupted":
        say(_how_to_go_on(session))
    _raise_monitor_failure(monitors)


def _painter(plots: bool, jobs: int | None) -> "contextlib.AbstractContextManager[Painter | None]":
    from nnrun.concurrency.cores import usable_cores
    from nnrun.runs.painter import Painter

    if not plots:
        return contextlib.nullcontext()
    has_spare_core = jobs != 1 and usable_cores() > 1
    return contextlib.closing(Painter(in_second_process=has_spare_core and "matplotlib" not in sys.modules))


def _run(
    session: "Session", workers: "Workers", monitors: list["Monitor"], quiet: bool, painter: "Painter | None"
) -> "Run":
    from nnrun.cli.progress import TrainingReporter
    from nnrun.runs.signals import Interrupted

    reporter = TrainingReporter(quiet)
    try:
        with contextlib.closing(reporter.meter):
            return session.run(workers, [reporter, *monitors], painter)
    except Interrupted:
        say(f"Interrupted and saved. {_how_to_go_on(session)}")
        raise
    except OutputError as error:
        error.add_note(f"The last checkpoint is safe. {_how_to_go_on(session)}")
        raise
    except TrainingError:
        _raise_monitor_failure(monitors)  # the cause, if a monitor stopped the run before there was a model
        raise


def _raise_monitor_failure(monitors: list["Monitor"]) -> None:
    for monitor in monitors:
        if monitor.failure:
            raise monitor.failure


def _how_to_go_on(session: "Session") -> str:
    directory = str(session.directory)
    quoted = f'"{directory}"' if " " in directory else directory
    return f"To go on: nnrun train {quoted} --resume"


def _how_it_ended(run: "Run") -> str:
    from nnrun.results import LINEAR_CHOICE

    summary = run.summary
    kept = len(run.model.members)
    verdict = summary["verdict"]
    has_succeeded = verdict["goal_met"] is not False and verdict["beats_baseline"]
    stop_words = _STOP_WORDS if has_succeeded else _STOP_WORDS_OF_FAILURE
    if run.chose_linear_model:
        return f"{stop_words[summary['stopped']]} in {summary['train_seconds']:.2f} s. {LINEAR_CHOICE}"
    words = f"{stop_words[summary['stopped']]} after {counted(summary['epochs'], 'epoch')}"
    words += f", in {summary['train_seconds']:.2f} s"
    if summary["kept_epoch"] != summary["epochs"]:
        words += f"; kept epoch {summary['kept_epoch']:,}"
    if "folds" in summary["training"]:
        variants = dict.fromkeys(row["variant"] for row in run.restarts if row["kept"])
        return f"{words}. The model averages {counted(kept, 'network')}, chosen on folds ({'; '.join(variants)})."
    if summary["training"]["l2"] == "auto":
        words += f"; l2 came to {number_text(summary['l2'])}"
    restarts = len(run.restarts)
    if restarts == 1:
        return f"{words}."
    if kept == restarts:
        return f"{words}. The model averages {restarts:,} restarts."
    choice = "is the best" if kept == 1 else f"averages the best {kept:,}"
    return f"{words}. The model {choice} of {restarts:,} restarts."


def _how_to_read_scores(run: "Run") -> str:
    """How far each score can be trusted."""
    steered = " and validation rows steered it" if "validation" in run.metrics else ""
    if "test" not in run.metrics:
        test = "to score it on other rows, add `data.test`"
    elif run.metrics["test"]["repeats_training_rows"]:
        test = "test rows were held out, but not all are new"
    else:
        test = "test rows were held out"
    return f"Train rows fitted the model{steered}; {test}."
