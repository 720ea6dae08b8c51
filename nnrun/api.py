"""The Python interface's functions: `nnrun.train`, `compare`, `explain` and `prune`; and `build`."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.config.loading import ConfigSource, read_layers
from nnrun.data.edges import read_graphs
from nnrun.engine.runtime.network import PRECISIONS, Network
from nnrun.errors import ConfigError
from nnrun.events import Callback
from nnrun.model import Model
from nnrun.network.builder.sources import Source
from nnrun.network.builder.walker import build_network
from nnrun.notebook.progress_bar import notebook_bar
from nnrun.notebook.rankings import RankedCandidates, RankedParts
from nnrun.results import Run
from nnrun.runs.painter import Painter
from nnrun.runs.session import open_session
from nnrun.storage.model_file import load, model_path
from nnrun.training.parallel.workers import Workers
from nnrun.training.progress import TrainingProgress, fraction_listener


def train(
    config: ConfigSource,
    out: str | os.PathLike[str] | None = None,
    callbacks: Sequence[Callback] | Callback | None = None,
    *,
    overrides: Sequence[str] | str = (),
    jobs: int | None = None,
    cluster: str | None = None,
    plots: bool = True,
    resume: bool = False,
    progress: bool = True,
) -> Run:
    """Train a config: a file, or a dict whose data may be arrays. Without `out`, nothing is written.

    `overrides` are as for `--set`. With `resume`, `config` is the directory of a run that was interrupted.
    Ctrl-C saves the run, and then raises `KeyboardInterrupt`. `progress` shows a bar, but only in a notebook.
    """
    if callable(callbacks):
        callbacks = [callbacks]
    callbacks = callbacks or []
    overrides = [overrides] if isinstance(overrides, str) else overrides
    with open_session(config, None if out is None else Path(out), overrides, resume) as session:
        workers = Workers.of(jobs, cluster, processes=not callbacks)  # callbacks run in this process
        logger = logging.getLogger("nnrun")
        for note in session.notes:
            logger.warning("%s", note)
        with notebook_bar(progress) as bar:
            listeners: Sequence[Callback] = [*callbacks, TrainingProgress(bar)] if bar else callbacks
            run = session.run(workers, listeners, Painter() if plots else None)
    for note in run.summary["notes"][len(session.notes) :]:
        logger.warning("%s", note)
    return run


def compare(
    configs: ConfigSource | Sequence[ConfigSource],
    *,
    folds: int = 5,
    vary: Sequence[str] | str = (),
    controls: bool = False,
    metric: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overrides: Sequence[str] | str = (),
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = True,
) -> RankedCandidates:
    """Cross-validate configs, run directories or dicts on the same folds. The arguments are the command's options.

    Returns what `compare --json` prints: an entry per candidate, best first. The notes and the verdicts in words go to
    the `nnrun` logger. Without `out`, nothing is written.
    """
    from nnrun.analysis.compare.running import run_comparison  # SciPy is slow to import

    logger = logging.getLogger("nnrun")
    with notebook_bar(progress) as bar:
        result = run_comparison(
            [configs] if isinstance(configs, str | os.PathLike | Mapping) else list(configs),
            folds=folds,
            vary=[vary] if isinstance(vary, str) else vary,
            overrides=[overrides] if isinstance(overrides, str) else overrides,
            controls=controls,
            metric=metric,
            out=None if out is None else Path(out),
            workers=Workers.of(jobs, cluster),
            tell=lambda note: logger.warning("%s", note),
            progress=fraction_listener(bar, "cross-validating"),
        )
    for sentence in result.sentences:
        logger.warning("%s", sentence)
    return RankedCandidates(result.entries, result.metric)


def explain(
    model: str | os.PathLike[str] | Run | Model,
    data: Any,
    *,
    level: int | None = None,
    rows: bool = False,
    curves: bool = False,
) -> RankedParts:
    """Rank a model's inputs and nodes on `data`, which is as for `Model.predict`. Returns what `explain --json` prints.

    With `rows`, the result's "rows" has the columns of `explain --rows`, by name. Notes go to the `nnrun` logger.
    """
    from nnrun.analysis.explained_rows import explain_rows  # SciPy is slow to import

    if isinstance(model, Run):
        explanation = explain_rows(model.model, data, model.directory)
    elif isinstance(model, Model):
        explanation = explain_rows(model, data, run=None)
    else:
        explanation = explain_rows(load(model), data, model_path(model).parent)
    result = explanation.to_json(level, explanation.curves() if curves else None)
    if rows:
        tables = list(explanation.row_attributions())
        result["rows"] = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    for note in explanation.notes():
        logging.getLogger("nnrun").warning("%s", note)
    return RankedParts(result)


def prune(
    model: str | os.PathLike[str] | Run | Model,
    out: str | os.PathLike[str] | None = None,
    *,
    links: int | None = None,
    tolerance: float | None = None,
    data: Any = None,
    test: Any = None,
    jobs: int | None = None,
    plots: bool = True,
    progress: bool = True,
) -> Run:
    """Turn a model into one small network. The arguments are the command's options. Without `out`, nothing is written.

    `model` is a run, a run directory, a model.json or a model. One that has no run directory needs its training rows as
    `data`: a file, a data frame, or `{"inputs": ..., "targets": ...}`. The path is in `summary["pruning"]`.
    """
    from nnrun.pruning.running import run_pruning  # SciPy is slow to import

    with notebook_bar(progress) as bar:
        run = run_pruning(
            (model.directory or model.model) if isinstance(model, Run) else model,
            links=links,
            tolerance=tolerance,
            data=data,
            test=test,
            out=None if out is None else Path(out),
            numbered=False,
            workers=Workers.of(jobs, None),
            plots=plots,
            on_progress=fraction_listener(bar, "pruning"),
        )
    for note in run.summary["notes"]:
        logging.getLogger("nnrun").warning("%s", note)
    return run


def build(
    layers: Sequence[Mapping[str, Any]],
    inputs: int | Sequence[int] | Sequence[str],
    seed: int = 0,
    precision: str = "double",
) -> Network:
    """A network with start values, from layers as a config writes them.

    `inputs` is their number, a shape (height, width and maybe channels), or their names.
    """
    if precision not in PRECISIONS:
        raise ConfigError(f"There is no precision '{precision}'. Choose from: single, double.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ConfigError(f"seed={seed!r}: give a whole number of 0 or more.")
    checked, mistakes = read_layers(layers)
    blueprint = build_network(checked, _input_source(inputs), read_graphs(checked, mistakes), mistakes)
    return Network(blueprint.topology, blueprint.draw(seed).astype(PRECISIONS[precision]))


def _input_source(inputs: Any) -> Source:
    """What the first layer reads, from the `inputs` of `build`."""
    given = np.atleast_1d(inputs)
    if given.dtype.kind == "U":
        return Source.of_input([len(given)], given.tolist())
    is_shape = given.dtype.kind in "iu" and 1 <= given.size <= 3 and given.min() >= 1
    if not is_shape or given.prod(dtype=float) > limits.NEURONS:
        raise ConfigError(f"inputs={inputs!r}: give a number up to {limits.NEURONS:,}, a shape or a list of names.")
    return Source.of_input(given.tolist())
