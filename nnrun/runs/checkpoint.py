"""Saves and loads checkpoint.npz: a run's state as one JSON text and plain arrays. Loading unpickles nothing."""

import array
import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AllowInfNan, Field, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from nnrun import limits
from nnrun.config.schema import Settings
from nnrun.config.unused_keys import walk_layers
from nnrun.errors import ModelError
from nnrun.events import Recovery
from nnrun.files import replacing
from nnrun.storage.schema import Migration, Stored, check, one_of, upgrade
from nnrun.training.history import HISTORY_COLUMNS
from nnrun.training.state import RestartState, RunState, Snapshot

# Format 2 has the keys of format 1. Its number says that the run's columns are encoded by today's defaults.
MIGRATIONS: list[Migration] = [lambda content: content]
FORMAT_VERSION = len(MIGRATIONS) + 1
STATE_ENTRY = "ledger"  # the archive's entry that holds the JSON
DIGEST_ENTRY = "digest"  # its SHA-256: the counts in it depend on each other in many ways, so any change is refused
STOPS = ("", "epochs", "converged", "correct_rate", "loss", "patience", "seconds", "interrupted", "diverged")


def _add_to_archive(vector: Any, info: "SerializationInfo[Any]") -> str:
    """The name of its entry. The context maps `id` to (name, vector), since snapshots share vectors."""
    if not len(vector):
        return ""
    name: str = info.context.setdefault(id(vector), (f"array{len(info.context)}", vector))[0]
    return name


def _read_from_archive(name: Any, info: ValidationInfo) -> Any:
    """The context is the open archive. In saving there is none, and `name` is the vector itself."""
    if info.context is None:
        return name
    vector = np.zeros(0) if name == "" else info.context[name]
    check(vector.dtype.kind == "f" and vector.ndim == 1, "its array has the wrong size or type")
    return vector


Vector = Annotated[Any, PlainValidator(_read_from_archive), PlainSerializer(_add_to_archive)]
Count = Annotated[int, Field(ge=0, le=2**62)]  # leaves room to count on in 64 bits
Number = int | Annotated[float, AllowInfNan()]  # a whole number stays whole


class StoredSnapshot(Stored):
    parameters: Vector
    epoch: Count
    step: Count
    history_rows: Count
    moments: dict[str, Vector]
    scalars: dict[str, Number] = Field(alias="figures")
    best: Vector | None
    best_loss: Number
    best_epoch: Count
    improved_loss: Number = Field(alias="mark_loss")
    improved_epoch: Count = Field(alias="mark_epoch")

    def restore(self, parameter_count: int) -> Snapshot:
        for vector in (self.parameters, self.best, *self.moments.values()):
            check(vector is None or len(vector) == parameter_count, "an array of parameters has the wrong size")
        return self.to(Snapshot)


class StoredRecovery(Stored):
    restart: Count
    epoch: Count
    step: Count
    attempt: Count
    reason: str
    old_rate: float
    new_rate: float


class StoredRestart(Stored):
    restart: int = Field(ge=1)
    latest: StoredSnapshot = Field(alias="point")
    last_good: StoredSnapshot | None = Field(alias="good")
    history: Vector
    step_losses: Vector
    recoveries: list[StoredRecovery]
    seconds: float
    stopped: Annotated[str, one_of(STOPS)]
    loss: Number
    diagnosis: str
    metrics: dict[str, Number]

    def restore(self, parameter_count: int) -> RestartState:
        check(len(self.history) == self.latest.history_rows * len(HISTORY_COLUMNS), "'history' has the wrong size")
        # A finished restart that is not among the best keeps no arrays.
        has_no_arrays = not len(self.history) and self.stopped not in ("", "interrupted", "diverged")
        return self.to(
            RestartState,
            latest=self.latest.restore(0 if has_no_arrays else parameter_count),
            last_good=self.last_good.restore(parameter_count) if self.last_good else None,
            history=array.array("d", self.history.astype(np.float64).tobytes()),
            step_losses=array.array("d", self.step_losses.astype(np.float64).tobytes()),
            recoveries=[recovery.to(Recovery) for recovery in self.recoveries],
            stages={},
        )


class StoredRun(Stored):
    format_version: int
    fingerprint: dict[str, str]
    l2: float | None
    seconds: float
    states: list[StoredRestart]

    def restore(self, parameter_counts: dict[int, int]) -> RunState:
        check(all(state.restart in parameter_counts for state in self.states), "a 'restart' is past the last")
        states = {state.restart: state.restore(parameter_counts[state.restart]) for state in self.states}
        return self.to(RunState, states=states, selected=None)


def _store_restart(state: RestartState) -> StoredRestart:
    return StoredRestart.of(
        state,
        latest=StoredSnapshot.of(state.latest),
        last_good=StoredSnapshot.of(state.last_good) if state.last_good else None,
        recoveries=list(map(StoredRecovery.of, state.recoveries)),
    )


def save_checkpoint(path: Path, run_state: RunState, fingerprint: dict[str, str], version: int) -> None:
    """A resumed run keeps the `version` that it began with, and so keeps its encoding."""
    states = list(map(_store_restart, run_state.states.copy().values()))  # a copy, since other threads add to it
    stored = StoredRun.of(run_state, format_version=version, fingerprint=fingerprint, states=states)
    vectors: dict[int, tuple[str, Any]] = {}
    text = json.dumps(stored.model_dump(by_alias=True, context=vectors)).encode()
    entries: dict[str, Any] = {
        STATE_ENTRY: np.frombuffer(text, np.uint8),
        DIGEST_ENTRY: np.frombuffer(hashlib.sha256(text).digest(), np.uint8),
    }
    with replacing(path) as stream:
        np.savez(stream, **entries, **dict(vectors.values()))


def checkpoint_version(path: Path) -> int:
    """The newest where there is no checkpoint, or a damaged one, which `load_checkpoint` will report."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            _require_modest_size(archive)
            return int(json.loads(archive[STATE_ENTRY].tobytes())["format_version"])
    except Exception:
        return FORMAT_VERSION


def restore_defaults(settings: Settings, version: int) -> None:
    """Give a resumed run's config the keys that bring back the defaults under which the run began."""
    if version < 2:
        settings.data.encoding = "basic"
        settings.data.balance = "loss"
        settings.data.splitting = "basic"
        for _, layer in walk_layers(settings.layers):
            for edges in layer.graph.edges if layer.graph else ():
                edges.model_fields_set.update({"source", "to"})  # a stated direction is never turned


def _require_modest_size(archive: Any) -> None:
    check(sum(entry.file_size for entry in archive.zip.infolist()) <= limits.WORKING_BYTES, "it is too large")


def load_checkpoint(path: Path, parameter_counts: dict[int, int], fingerprint: dict[str, str]) -> RunState:
    """`parameter_counts` are by restart. `fingerprint` must be the one that it was saved with."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            _require_modest_size(archive)
            text = archive[STATE_ENTRY].tobytes()
            content = upgrade(json.loads(text), MIGRATIONS, path)
            check(archive[DIGEST_ENTRY].tobytes() == hashlib.sha256(text).digest(), "its ledger has been changed")
            stored = StoredRun.parse(content, context=archive)
        _require_same(stored.fingerprint, fingerprint, path)
        return stored.restore(parameter_counts)
    except ModelError:
        raise
    except Exception as error:  # zipfile and NumPy have a dozen ways to fail on a damaged file
        raise ModelError(f"{path}: the checkpoint is damaged: {error}. Delete it to resume from the start.") from error


def _require_same(stored: dict[str, str], now: dict[str, str], path: Path) -> None:
    if changed := [name for name in now | stored if stored.get(name) != now.get(name)]:
        raise ModelError(
            f"{path.parent}: the {' and the '.join(changed)} changed since this run began, so it cannot go on. "
            "Undo the change, or start a new run."
        )
