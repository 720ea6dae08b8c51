"""`nnrun.train`: from a config to a model and its run directory."""

import os
from collections.abc import Sequence
from pathlib import Path

from nnrun.config.loading import ConfigSource
from nnrun.events import Callback
from nnrun.results import Run
from nnrun.running.session import open_session
from nnrun.training.workers import Workers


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
) -> Run:
    """Train a config: a file, or a dict whose data may be arrays. Without `out`, nothing is written.

    `overrides` are as for `--set`. With `resume`, `config` is the directory of a run that was interrupted.
    Ctrl-C saves the run, and then raises `KeyboardInterrupt`.
    """
    callbacks = [callbacks] if callable(callbacks) else callbacks or []
    overrides = [overrides] if isinstance(overrides, str) else overrides
    with open_session(config, None if out is None else Path(out), overrides, resume) as session:
        return session.run(Workers.of(jobs, cluster, processes=not callbacks), callbacks, plots)
