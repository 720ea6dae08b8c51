"""The life of one run: it is opened or resumed, trained, concluded and drawn."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnrun.config.loading import Config, ConfigSource, named_files, read_config
from nnrun.errors import ConfigError, TrainingError
from nnrun.events import Build, Callback, End
from nnrun.files import write_file
from nnrun.network.graph import describe_graph
from nnrun.results import Run
from nnrun.running import files, outcome
from nnrun.running.checkpoint import load_checkpoint, save_checkpoint
from nnrun.running.recorders import Checkpointer, HistoryRecorder
from nnrun.running.resolved import resolved_config, write_given_data
from nnrun.running.signals import Signals
from nnrun.storage import directory as places
from nnrun.storage.directory import CHECKPOINT_FILE, CONFIG_FILE
from nnrun.storage.lock import locked
from nnrun.storage.model_file import MODEL_FILE, model_path, save_model
from nnrun.training.design import gather, make_design
from nnrun.training.fitting import Ledger, fit, make_model
from nnrun.training.problem import make_problem
from nnrun.training.watcher import Watcher
from nnrun.training.workers import Workers


@contextlib.contextmanager
def open_session(
    config: ConfigSource, out: Path | None, overrides: Sequence[str], resume: bool, numbered: bool = False
) -> Iterator["Session"]:
    """Holds the run's directory meanwhile. With no `out` it has none or, if `numbered`, the next of runs/NAME-N."""
    with contextlib.ExitStack() as held:
        if resume:
            if out or overrides or not isinstance(config, str | os.PathLike):
                raise ConfigError("A run resumes in its own directory, with its own config. Give only that directory.")
            yield held.enter_context(_resumed(Path(config)))
            return
        if out is not None:
            places.require_free(out)
        session = Session(read_config(config, overrides))
        if out is not None or numbered:
            session.directory = held.enter_context(places.new_run_directory(out, session.problem.name, session.begin))
        yield session


@contextlib.contextmanager
def _resumed(directory: Path) -> Iterator["Session"]:
    refusal = ConfigError(f"{directory}: this is not a run directory. To resume, give one such as runs/NAME-1.")
    if not places.is_run_directory(directory):
        raise refusal
    with locked(directory):
        if places.is_finished(directory):
            raise ConfigError(f"{directory}: this run has finished. To train on, use `start_from` in a new run.")
        session = Session(read_config(directory / CONFIG_FILE))
        if session.problem.recipe.chosen and not (directory / CHECKPOINT_FILE).exists():
            raise refusal  # a run's own config.yaml leaves nothing to choose
        session.take_up(directory)
        yield session


class Session:
    """A run whose data is read and whose network is built."""

    def __init__(self, config: Config) -> None:
        materials = gather(config)
        splits = materials.dataset.splits()
        design = make_design(materials, splits["train"])
        self.problem = make_problem(materials, design, splits, materials.dataset.parts["train"])
        self.settings, self.ledger = config.settings, Ledger()
        graphs = [line for layer in self.problem.topology.layers if layer.graph for line in describe_graph(layer.graph)]
        notes = [*config.notes, *materials.dataset.notes, *design.notes, *graphs]
        self.notes = outcome.without_folders(notes, named_files(self.settings))
        self.directory: Path | None = None
        self.rows = outcome.hash_rows(self.problem)
        self.hashes = outcome.data_hashes(materials, self.problem, self.rows)
        if start := self.settings.training.start_from:
            self._inherit_rows(model_path(start).parent)
        self.config_text, _ = resolved_config(self.settings, self.problem.recipe.training, None)

    def _inherit_rows(self, run: Path) -> None:
        """The rows that the starting model met count as training rows, so that no score on them passes as honest."""
        seen = [hashes for split in places.SEEN_FILES if (hashes := places.seen_hashes(run, split)) is not None]
        self.rows["train"] = np.concatenate([self.rows["train"], *seen])
        if not seen:
            self.notes.append("The `start_from` model is not in its run directory, so it may have met held-out rows.")

    @property
    def _fingerprint(self) -> dict[str, str]:
        config = hashlib.sha256(self.config_text.encode()).hexdigest()
        return {f"{name} data": digest for name, digest in self.hashes.items()} | {"config": config}

    def begin(self, directory: Path) -> None:
        """Write the files that a new run needs in order to resume."""
        self.config_text, given = resolved_config(self.settings, self.problem.recipe.training, directory)
        write_given_data(directory, given)
        write_file(directory / CONFIG_FILE, self.config_text)
        save_checkpoint(directory / CHECKPOINT_FILE, self.ledger, self._fingerprint)

    def take_up(self, directory: Path) -> None:
        """Go on from the directory's checkpoint or, if it has none, from the start."""
        self.directory = directory
        self.config_text = (directory / CONFIG_FILE).read_text("utf-8", "replace")
        if (checkpoint := directory / CHECKPOINT_FILE).exists():
            sizes = self.problem.topology.parameter_count, self.problem.recipe.restarts
            self.ledger = load_checkpoint(checkpoint, *sizes, self._fingerprint)
        places.clear_partial_files(directory)

    def run(self, workers: Workers, callbacks: Sequence[Callback], plots: bool) -> Run:
        directory = self.directory
        recorder = HistoryRecorder(directory, self.problem.name, plots, self.ledger) if directory else None
        saver = Checkpointer(directory, self.ledger, self._fingerprint)
        watcher = Watcher([*callbacks, recorder] if recorder else callbacks, save=saver.note if directory else None)
        signals = Signals(watcher.halt, directory)
        with signals.caught():
            watcher.emit(self._build_event())
            signals.abandonable(self.problem.warm_up)
            fit(self.problem, workers, watcher, self.ledger, saver.save_if_due)
            saver.save()
            if not self.ledger.kept(1):
                signals.raise_any()
            unfinished = bool(watcher.halt) and not self.ledger.has_finished(self.problem.recipe.restarts)
            run = self._conclude(unfinished, hurry=signals.received > 0)
            signals.raise_any()
            watcher.emit(End(run.summary["stopped"], run.summary["epochs"], run.summary["steps"], run.metrics))
            if directory and recorder and plots:
                signals.abandonable(recorder.wait)
                files.write_pictures(directory, signals.abandonable(lambda: files.draw_pictures(run)))
        if directory and not unfinished:
            (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
        return run

    def _build_event(self) -> Build:
        problem = self.problem
        rows = {name: len(split.raw) for name, split in problem.splits.items()}
        training = outcome.training_settings(problem)
        return Build(problem.name, rows, training, problem.recipe.chosen, self.notes[:], problem.topology)

    def _conclude(self, unfinished: bool, hurry: bool) -> Run:
        """Make the model and save it, before all else."""
        problem, ledger, directory = self.problem, self.ledger, self.directory
        if not ledger.states:
            raise TrainingError("A callback stopped the run before its first epoch.")
        best = next(iter(ledger.kept(1)), ledger.ranked()[0])
        summary = outcome.summarise(problem, ledger, best, self.hashes, self.notes)
        if unfinished:
            summary["stopped"] = "interrupted"
        if directory and not ledger.kept(1):
            files.write_course(directory, best, with_steps=False)
            files.write_summary(directory, summary)
            if not unfinished:
                (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
        model = make_model(problem, ledger)
        if directory:
            save_model(model, directory / MODEL_FILE)
            files.write_course(directory, best, with_steps=problem.recipe.record == "step")
        run = outcome.make_run(problem, ledger, model, summary, self.rows, self.config_text, hurry)
        if directory:
            files.write_tables(directory, run, self.rows)
            files.write_summary(directory, summary)
        return replace(run, directory=directory)
