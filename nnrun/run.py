"""`nnrun.train`: from a config to a model and its run directory."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnrun.config.loading import Config, ConfigSource, read_config
from nnrun.errors import ConfigError, TrainingError
from nnrun.events import Build, Callback, End
from nnrun.files import write_file
from nnrun.network.graph import describe_graph
from nnrun.results import Run
from nnrun.running import files, outcome
from nnrun.running.recorders import Checkpointer, HistoryRecorder
from nnrun.running.signals import halting_on_signals
from nnrun.storage import directory as places
from nnrun.storage.checkpoint import load_checkpoint, save_checkpoint
from nnrun.storage.directory import CHECKPOINT_FILE, is_finished
from nnrun.storage.model_file import MODEL_FILE, save_model
from nnrun.training.design import gather, make_design
from nnrun.training.fitting import Ledger, fit, make_model
from nnrun.training.problem import make_problem
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a run, which was saved first."""

    def __init__(self, directory: Path | None) -> None:
        super().__init__()
        self.directory = directory


def train(
    config: ConfigSource,
    out: str | os.PathLike[str] | None = None,
    callbacks: Sequence[Callback] = (),
    *,
    overrides: Sequence[str] = (),
    jobs: int | None = None,
    cluster: str | None = None,
    plots: bool = True,
    resume: bool = False,
) -> Run:
    """Train a config: a file, or a dict whose data may be arrays. Without `out`, nothing is written.

    `overrides` are as for `--set`. With `resume`, `config` is the directory of a run that was interrupted.
    """
    session = open_session(config, None if out is None else Path(out), overrides, resume)
    if out is not None:
        session.create_directory()
    return session.run(Workers.of(jobs, cluster, processes=not callbacks), callbacks, plots)


def open_session(config: ConfigSource, out: Path | None, overrides: Sequence[str], resume: bool) -> "Session":
    if not resume:
        return Session(read_config(config, overrides), out)
    if out or overrides or not isinstance(config, str | os.PathLike):
        raise ConfigError("A run resumes in its own directory, with its own config. Give only that directory.")
    return Session.resumed(Path(config))


class Session:
    """A run whose data is read and whose network is built."""

    def __init__(self, config: Config, out: Path | None = None) -> None:
        if out is not None:
            places.require_free(out)
        materials = gather(config)
        splits = materials.dataset.splits()
        design = make_design(materials, splits["train"])
        self.problem = make_problem(materials, design, splits, materials.dataset.parts["train"])
        graphs = [line for layer in self.problem.topology.layers if layer.graph for line in describe_graph(layer.graph)]
        self.notes = [*config.notes, *materials.dataset.notes, *design.notes, *graphs]
        self.settings, self.out, self.ledger = config.settings, out, Ledger()
        self.directory: Path | None = None
        self.rows = outcome.hash_rows(self.problem)
        self.hashes = outcome.data_hashes(materials, self.problem, self.rows)
        self.config_text, _ = files.resolved_config(self.settings, self.problem.recipe.training, None)

    @property
    def _fingerprint(self) -> dict[str, str]:
        config = hashlib.sha256(self.config_text.encode()).hexdigest()
        return {f"{name} data": digest for name, digest in self.hashes.items()} | {"config": config}

    def create_directory(self) -> Path:
        """At `out`, or else the next of runs/NAME-1, -2, ..."""

        def fill(directory: Path) -> None:
            self.config_text, given = files.resolved_config(self.settings, self.problem.recipe.training, directory)
            files.write_given_data(directory, given)
            write_file(directory / places.CONFIG_FILE, self.config_text)
            save_checkpoint(directory / CHECKPOINT_FILE, self.ledger, self._fingerprint)

        self.directory = places.create_run_directory(self.out, self.problem.name, fill)
        return self.directory

    @classmethod
    def resumed(cls, directory: Path) -> "Session":
        if not (directory / places.CONFIG_FILE).is_file():
            raise ConfigError(f"{directory}: this is not a run directory. To resume, give one such as runs/NAME-1.")
        if is_finished(directory):
            raise ConfigError(f"{directory}: this run has finished. To train on, use `start_from` in a new run.")
        session = cls(read_config(directory / places.CONFIG_FILE))
        session.directory, session.config_text = (
            directory,
            (directory / places.CONFIG_FILE).read_text("utf-8", "replace"),
        )
        if (checkpoint := directory / CHECKPOINT_FILE).exists():
            sizes = session.problem.topology.parameter_count, session.problem.recipe.restarts
            session.ledger = load_checkpoint(checkpoint, *sizes, session._fingerprint)
        places.clear_partial_files(directory)
        return session

    def run(self, workers: Workers, callbacks: Sequence[Callback], plots: bool) -> Run:
        problem, directory = self.problem, self.directory
        recorder = directory and HistoryRecorder(directory, problem.name, plots, self.ledger)
        saver = directory and Checkpointer(directory, self.ledger, self._fingerprint)
        watcher = Watcher([*callbacks, recorder] if recorder else callbacks, save=saver.note if saver else None)
        rows = {name: len(split.raw) for name, split in problem.splits.items()}
        training = outcome.training_settings(problem)
        watcher.emit(Build(problem.name, rows, training, problem.recipe.chosen, self.notes[:], problem.topology))
        problem.warm_up()
        with halting_on_signals(watcher.halt) as signals:
            fit(problem, workers, watcher, self.ledger, saver.save_if_due if saver else lambda: None)
            unfinished = bool(watcher.halt) and not self._all_finished()
            if saver and unfinished:
                saver.save()
            if signals and not self.ledger.kept(1):
                raise Interrupted(directory)
            run = self._conclude(unfinished, hurry=bool(signals))
        if signals:
            raise Interrupted(directory)
        watcher.emit(End(run.summary["stopped"], run.summary["epochs"], run.summary["steps"], run.metrics))
        if directory and recorder:
            recorder.wait()
            if plots:
                files.write_pictures(directory, run)
            if not unfinished:
                (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
        return run

    def _all_finished(self) -> bool:
        return sum(state.finished for state in self.ledger.states.values()) == self.problem.recipe.restarts

    def _conclude(self, unfinished: bool, hurry: bool) -> Run:
        """Make the model and save it, before all else."""
        problem, ledger, directory = self.problem, self.ledger, self.directory
        if not ledger.states:
            raise TrainingError("A callback stopped the run before its first epoch.")
        best = next(iter(ledger.kept(1)), ledger.ranked()[0])
        summary = outcome.summarise(problem, ledger, best, self.hashes, self.notes[:])
        if failed := sum(state.stopped == "diverged" for state in ledger.states.values()):
            summary["notes"].append(f"{failed:,} of {len(ledger.states):,} restarts diverged.")
        try:
            model = make_model(problem, ledger)
        except TrainingError:
            if directory:
                files.write_course(directory, best, False)
                files.write_summary(directory, summary)
                (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
            raise
        if directory:
            save_model(model, directory / MODEL_FILE)
            files.write_course(directory, best, problem.recipe.record == "step")
        if unfinished:
            summary["stopped"] = "interrupted"
        run = replace(
            outcome.make_run(problem, ledger, model, summary, self.rows, self.config_text, hurry),
            directory=directory,
        )
        if directory:
            files.write_tables(directory, run, self.rows)
            files.write_summary(directory, summary)
        return run
