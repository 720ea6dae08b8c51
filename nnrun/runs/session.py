"""One run from start to end: open or resume it, train, then save the model, the scores and the pictures."""

import contextlib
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
from nnrun.report.page.repetition import Repetition, base_folder
from nnrun.results import Run
from nnrun.runs import result_files
from nnrun.runs.autosave import Checkpointer, HistoryRecorder
from nnrun.runs.checkpoint import FORMAT_VERSION, checkpoint_version, load_checkpoint, restore_defaults, save_checkpoint
from nnrun.runs.directory import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    SEEN_FILES,
    clear_partial_files,
    is_finished,
    is_run_directory,
    new_run_directory,
    require_free,
    seen_hashes,
)
from nnrun.runs.fingerprint import hash_data, hash_rows, make_fingerprint
from nnrun.runs.lock import locked
from nnrun.runs.painter import Painter, write_pictures
from nnrun.runs.resolved_config import resolved_config, write_python_data
from nnrun.runs.signals import SignalHandler
from nnrun.runs.summary import make_run, summarise, training_settings, without_folders
from nnrun.storage.model_file import MODEL_FILE, model_path, save_model
from nnrun.training.event_bus import EventBus
from nnrun.training.fitting import Trainer
from nnrun.training.horizon_errors import with_horizon_errors
from nnrun.training.loaded_inputs import load_inputs
from nnrun.training.model_spec import make_model_spec
from nnrun.training.parallel.workers import Workers
from nnrun.training.setup import make_setup
from nnrun.training.state import RunState


@contextlib.contextmanager
def open_session(
    config: ConfigSource, out: Path | None, overrides: Sequence[str], resume: bool, numbered: bool = False
) -> Iterator["Session"]:
    """Holds the run's directory meanwhile. With no `out` it has none or, if `numbered`, the next of runs/NAME-N."""
    with contextlib.ExitStack() as stack:
        if resume:
            if out or overrides or not isinstance(config, str | os.PathLike):
                raise ConfigError("A run resumes in its own directory, with its own config. Give only that directory.")
            yield stack.enter_context(_resumed(Path(config)))
            return
        if out is not None:
            require_free(out)
        session = Session(read_config(config, overrides))
        if out is not None or numbered:
            new_directory = new_run_directory(out, session.setup.name, fill=session.write_first_files)
            session.directory = stack.enter_context(new_directory)
        yield session


@contextlib.contextmanager
def _resumed(directory: Path) -> Iterator["Session"]:
    refusal = ConfigError(f"{directory}: this is not a run directory. To resume, give one such as runs/NAME-1.")
    if not is_run_directory(directory):
        raise refusal
    with locked(directory):
        if is_finished(directory):
            raise ConfigError(f"{directory}: this run has finished. To train on, use `start_from` in a new run.")
        config = read_config(directory / CONFIG_FILE)
        version = checkpoint_version(directory / CHECKPOINT_FILE)
        restore_defaults(config.settings, version)
        session = Session(config, version)
        if session.setup.settings.chosen and not (directory / CHECKPOINT_FILE).exists():
            raise refusal  # a run's own config.yaml leaves nothing to choose
        session.resume_from(directory)
        yield session


class Session:
    """A run whose data is read and whose network is built."""

    def __init__(self, config: Config, checkpoint_format: int = FORMAT_VERSION) -> None:
        self.checkpoint_format = checkpoint_format
        loaded = load_inputs(config)
        splits = loaded.dataset.splits()
        spec = make_model_spec(loaded, splits["train"])
        self.setup = make_setup(loaded, spec, splits, loaded.dataset.parts["train"])

        self.settings = config.settings
        self.timelines = loaded.dataset.timelines
        self.trainer = Trainer(self.setup, RunState())
        graph_notes = [
            line for layer in self.setup.topology.layers if layer.graph for line in describe_graph(layer.graph)
        ]
        notes = [*config.notes, *loaded.dataset.notes, *spec.notes, *self.setup.notes, *graph_notes]
        self.notes = without_folders(notes, named_files(self.settings))
        self.directory: Path | None = None
        self.hashed_rows = hash_rows(self.setup)
        self.data_hashes = hash_data(loaded, self.setup, self.hashed_rows)
        if start := self.settings.training.start_from:
            self._inherit_seen_rows(model_path(start).parent)
        self.config_text, _ = resolved_config(self.settings, self.setup.settings.training, None)

    def _inherit_seen_rows(self, run: Path) -> None:
        """The rows that the starting model met count as training rows, so that no score on them passes as honest."""
        seen = [hashes for split in SEEN_FILES if (hashes := seen_hashes(run, split)) is not None]
        self.hashed_rows["train"] = np.concatenate([self.hashed_rows["train"], *seen])
        if not seen:
            self.notes.append("The `start_from` model is not in its run directory, so it may have met held-out rows.")

    @property
    def run_state(self) -> RunState:
        return self.trainer.run_state

    @property
    def _fingerprint(self) -> dict[str, str]:
        return make_fingerprint(self.data_hashes, self.config_text)

    def write_first_files(self, directory: Path) -> None:
        """Write the files that a new run needs in order to resume."""
        self.config_text, python_data = resolved_config(self.settings, self.setup.settings.training, directory)
        write_python_data(directory, python_data)
        write_file(directory / CONFIG_FILE, self.config_text)
        save_checkpoint(directory / CHECKPOINT_FILE, self.run_state, self._fingerprint, self.checkpoint_format)

    def resume_from(self, directory: Path) -> None:
        """Go on from the directory's checkpoint or, if it has none, from the start."""
        self.directory = directory
        self.config_text = (directory / CONFIG_FILE).read_text("utf-8", "replace")
        if (checkpoint := directory / CHECKPOINT_FILE).exists():
            self.trainer.run_state = load_checkpoint(checkpoint, self.trainer.parameter_counts(), self._fingerprint)
        clear_partial_files(directory)

    def run(self, workers: Workers, callbacks: Sequence[Callback], painter: Painter | None) -> Run:
        """Train, save and draw. After a signal it saves what there is, then raises `Interrupted`."""
        directory = self.directory
        recorder = HistoryRecorder(directory, self.setup.name, bool(painter), self.run_state) if directory else None
        checkpointer = Checkpointer(directory, self.run_state, self._fingerprint, self.checkpoint_format)
        listeners: Sequence[Callback] = [*callbacks, recorder] if recorder else callbacks
        bus = EventBus(listeners, save=checkpointer.record if directory else None)
        signals = SignalHandler(bus.stop_flag, directory)
        with signals.caught():
            bus.emit(self._build_event())
            signals.run_interruptibly(self.setup.warm_up)
            self.trainer.fit(workers, bus, checkpointer.save_if_due)
            checkpointer.save()
            if not self.run_state.kept(1):
                signals.raise_if_received()
            unfinished = bool(bus.stop_flag) and not self.trainer.has_finished
            run = self._finish(unfinished, hurry=signals.received > 0)
            signals.raise_if_received()
            bus.emit(End(run.summary["stopped"], run.summary["epochs"], run.summary["steps"], run.metrics))
            if directory and recorder and painter:
                signals.run_interruptibly(recorder.wait_for_plot)
                pictures = signals.run_interruptibly(lambda: painter.draw(run, self._repetition(directory)))
                write_pictures(directory, pictures)
        if directory and not unfinished:
            (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
        return run

    def _repetition(self, directory: Path) -> Repetition:
        config, _ = resolved_config(self.settings, self.setup.settings.training, directory, base_folder(directory))
        return Repetition(directory, ["nnrun", "train", directory / CONFIG_FILE], config)

    def _build_event(self) -> Build:
        rows = {name: len(split.raw) for name, split in self.setup.splits.items()}
        return Build(
            name=self.setup.name,
            rows=rows,
            training=training_settings(self.setup) | {"restarts": self.trainer.planned_restarts},
            chosen=self.setup.settings.chosen,
            notes=self.notes[:],
            topology=self.setup.topology,
            columns=len(self.setup.spec.encoder.inputs.names),
        )

    def _finish(self, unfinished: bool, hurry: bool) -> Run:
        """Make the model and score it. It is saved first, so that no later failure can lose it."""
        setup = self.setup
        run_state = self.run_state
        directory = self.directory
        if not run_state.states:
            raise TrainingError("A callback stopped the run before its first epoch.")
        usable = run_state.kept(1)
        best = usable[0] if usable else run_state.ranked()[0]
        summary = summarise(setup, run_state, best, self.data_hashes, self.notes)
        if unfinished:
            summary["stopped"] = "interrupted"
        if directory and not usable:  # the trainer is about to raise, so leave a record of what happened
            result_files.write_history(directory, best, with_steps=False)
            result_files.write_summary(directory, summary)
            if not unfinished:
                (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
        model = self.trainer.model()
        if not hurry:
            model.intervals = with_horizon_errors(model, self.trainer, self.timelines)
        if directory:
            save_model(model, directory / MODEL_FILE)
            result_files.write_history(directory, best, with_steps=setup.settings.record == "step")
        run = make_run(setup, run_state, model, summary, self.hashed_rows, self.config_text, hurry, self.timelines)
        for row in run.restarts:
            row |= self.trainer.fold_columns(row["restart"])
        if directory:
            result_files.write_tables(directory, run, self.hashed_rows)
            result_files.write_summary(directory, summary)
        return replace(run, directory=directory, stages=self.trainer.stages())
