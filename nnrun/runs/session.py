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
from nnrun.network.builder.graph import describe_graph
from nnrun.results import Run
from nnrun.runs import directory as places
from nnrun.runs import summary as summaries
from nnrun.runs import writers
from nnrun.runs.checkpoint import load_checkpoint, save_checkpoint
from nnrun.runs.directory import CHECKPOINT_FILE, CONFIG_FILE
from nnrun.runs.lock import locked
from nnrun.runs.recorders import Checkpointer, HistoryRecorder
from nnrun.runs.resolved import resolved_config, write_given_data
from nnrun.runs.signals import Signals
from nnrun.storage.model_file import MODEL_FILE, model_path, save_model
from nnrun.training.event_bus import EventBus
from nnrun.training.fitting import RunState, fit, make_model
from nnrun.training.model_spec import load_inputs, make_model_spec
from nnrun.training.parallel.workers import Workers
from nnrun.training.setup import make_setup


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
            session.directory = held.enter_context(places.new_run_directory(out, session.setup.name, session.begin))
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
        if session.setup.settings.chosen and not (directory / CHECKPOINT_FILE).exists():
            raise refusal  # a run's own config.yaml leaves nothing to choose
        session.take_up(directory)
        yield session


class Session:
    """A run whose data is read and whose network is built."""

    def __init__(self, config: Config) -> None:
        loaded = load_inputs(config)
        splits = loaded.dataset.splits()
        spec = make_model_spec(loaded, splits["train"])
        self.setup = make_setup(loaded, spec, splits, loaded.dataset.parts["train"])
        self.settings, self.run_state = config.settings, RunState()
        graphs = [line for layer in self.setup.topology.layers if layer.graph for line in describe_graph(layer.graph)]
        notes = [*config.notes, *loaded.dataset.notes, *spec.notes, *graphs]
        self.notes = summaries.without_folders(notes, named_files(self.settings))
        self.directory: Path | None = None
        self.rows = summaries.hash_rows(self.setup)
        self.hashes = summaries.data_hashes(loaded, self.setup, self.rows)
        if start := self.settings.training.start_from:
            self._inherit_rows(model_path(start).parent)
        self.config_text, _ = resolved_config(self.settings, self.setup.settings.training, None)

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
        self.config_text, given = resolved_config(self.settings, self.setup.settings.training, directory)
        write_given_data(directory, given)
        write_file(directory / CONFIG_FILE, self.config_text)
        save_checkpoint(directory / CHECKPOINT_FILE, self.run_state, self._fingerprint)

    def take_up(self, directory: Path) -> None:
        """Go on from the directory's checkpoint or, if it has none, from the start."""
        self.directory = directory
        self.config_text = (directory / CONFIG_FILE).read_text("utf-8", "replace")
        if (checkpoint := directory / CHECKPOINT_FILE).exists():
            sizes = self.setup.topology.parameter_count, self.setup.settings.restarts
            self.run_state = load_checkpoint(checkpoint, *sizes, self._fingerprint)
        places.clear_partial_files(directory)

    def run(self, workers: Workers, callbacks: Sequence[Callback], plots: bool) -> Run:
        directory = self.directory
        recorder = HistoryRecorder(directory, self.setup.name, plots, self.run_state) if directory else None
        saver = Checkpointer(directory, self.run_state, self._fingerprint)
        bus = EventBus([*callbacks, recorder] if recorder else callbacks, save=saver.note if directory else None)
        signals = Signals(bus.stop_flag, directory)
        with signals.caught():
            bus.emit(self._build_event())
            signals.abandonable(self.setup.warm_up)
            fit(self.setup, workers, bus, self.run_state, saver.save_if_due)
            saver.save()
            if not self.run_state.kept(1):
                signals.raise_any()
            unfinished = bool(bus.stop_flag) and not self.run_state.has_finished(self.setup.settings.restarts)
            run = self._conclude(unfinished, hurry=signals.received > 0)
            signals.raise_any()
            bus.emit(End(run.summary["stopped"], run.summary["epochs"], run.summary["steps"], run.metrics))
            if directory and recorder and plots:
                signals.abandonable(recorder.wait)
                writers.write_pictures(directory, signals.abandonable(lambda: writers.draw_pictures(run)))
        if directory and not unfinished:
            (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
        return run

    def _build_event(self) -> Build:
        setup = self.setup
        rows = {name: len(split.raw) for name, split in setup.splits.items()}
        training = summaries.training_settings(setup)
        return Build(setup.name, rows, training, setup.settings.chosen, self.notes[:], setup.topology)

    def _conclude(self, unfinished: bool, hurry: bool) -> Run:
        """Make the model and save it, before all else."""
        setup, run_state, directory = self.setup, self.run_state, self.directory
        if not run_state.states:
            raise TrainingError("A callback stopped the run before its first epoch.")
        best = next(iter(run_state.kept(1)), run_state.ranked()[0])
        summary = summaries.summarise(setup, run_state, best, self.hashes, self.notes)
        if unfinished:
            summary["stopped"] = "interrupted"
        if directory and not run_state.kept(1):
            writers.write_history(directory, best, with_steps=False)
            writers.write_summary(directory, summary)
            if not unfinished:
                (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
        model = make_model(setup, run_state)
        if directory:
            save_model(model, directory / MODEL_FILE)
            writers.write_history(directory, best, with_steps=setup.settings.record == "step")
        run = summaries.make_run(setup, run_state, model, summary, self.rows, self.config_text, hurry)
        if directory:
            writers.write_tables(directory, run, self.rows)
            writers.write_summary(directory, summary)
        return replace(run, directory=directory)
