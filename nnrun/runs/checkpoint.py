"""checkpoint.npz: a run's ledger as plain arrays and one JSON text. Loading it unpickles nothing."""

import array
import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.arrays import Array
from nnrun.errors import ModelError
from nnrun.events import Recovery
from nnrun.files import replacing
from nnrun.storage.fields import Fields, check
from nnrun.storage.model_file import require_version
from nnrun.training.fitting import RunState
from nnrun.training.state import HISTORY_COLUMNS, RestartState, Snapshot

FORMAT_VERSION = 1
STOPS = ("", "epochs", "converged", "correct_rate", "loss", "patience", "seconds", "interrupted", "diverged")


def save_checkpoint(path: Path, run_state: RunState, fingerprint: dict[str, str]) -> None:
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}  # by identity: a state's points share arrays

    def plain(value: Any) -> Any:
        if not isinstance(value, np.ndarray | array.array):
            return asdict(value) if isinstance(value, Recovery) else vars(value)
        if not len(value):
            return ""
        name = names.setdefault(id(value), f"array{len(names)}")
        arrays[name] = np.asarray(value)
        return name

    content = {
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "l2": run_state.l2,
        "seconds": run_state.seconds,
        "states": list(run_state.states.copy().values()),
    }
    text = json.dumps(content, default=plain).encode()
    with replacing(path) as stream:
        np.savez(stream, ledger=np.frombuffer(text, np.uint8), digest=np.frombuffer(_digest(text), np.uint8), **arrays)


def _digest(text: bytes) -> bytes:
    """The ledger's counts depend on each other in many ways, so any change to it is refused."""
    return hashlib.sha256(text).digest()


def load_checkpoint(path: Path, parameter_count: int, restarts: int, fingerprint: dict[str, str]) -> RunState:
    """`fingerprint` must be the one that it was saved with."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            assert arrays.zip
            check(sum(entry.file_size for entry in arrays.zip.infolist()) <= limits.WORKING_BYTES, "it is too large")
            text = arrays["ledger"].tobytes()
            content = Fields(json.loads(text), "ledger")
            require_version(content, FORMAT_VERSION, path)
            check(arrays["digest"].tobytes() == _digest(text), "its ledger has been changed")
            _require_same(content.get("fingerprint", dict), fingerprint, path)
            return _Reader(arrays, parameter_count, restarts).run_state(content)
    except ModelError:
        raise
    except Exception as error:  # zipfile and NumPy have a dozen ways to fail on a damaged file
        raise ModelError(f"{path}: the checkpoint is damaged: {error}. Delete it to resume from the start.") from error


def _require_same(stored: dict[str, Any], now: dict[str, str], path: Path) -> None:
    if changed := [name for name in now | stored if stored.get(name) != now.get(name)]:
        raise ModelError(
            f"{path.parent}: the {' and the '.join(changed)} changed since this run began, so it cannot go on. "
            "Undo the change, or start a new run."
        )


class _Reader:
    def __init__(self, arrays: Any, parameter_count: int, restarts: int) -> None:
        self.arrays, self.parameter_count, self.restarts = arrays, parameter_count, restarts

    def run_state(self, stored: Fields) -> RunState:
        states = [self.state(Fields(state, "states")) for state in stored.get("states", list)]
        l2 = stored.get("l2", float) if stored.has("l2") else None
        return RunState({state.restart: state for state in states}, l2, stored.get("seconds", float))

    def numbers(self, stored: Fields, key: str, size: int | None = None) -> Array:
        name = stored.get(key, str)
        values: Array = self.arrays[name] if name else np.zeros(0)
        fits = values.dtype.kind == "f" and values.ndim == 1 and size in (None, len(values))
        check(fits, f"'{key}' has the wrong size")
        return values

    def series(self, stored: Fields, key: str) -> "array.array[float]":
        return array.array("d", self.numbers(stored, key).astype(np.float64).tobytes())

    def point(self, stored: Fields, size: int) -> Snapshot:
        moments = stored.child("moments")
        return Snapshot(
            parameters=self.numbers(stored, "parameters", size),
            epoch=_count(stored, "epoch"),
            step=_count(stored, "step"),
            history_rows=_count(stored, "history_rows"),
            moments={name: self.numbers(moments, name, self.parameter_count) for name in moments.stored},
            figures=_reals(stored.child("figures")),
            best=self.numbers(stored, "best", self.parameter_count) if stored.has("best") else None,
            best_loss=_real(stored, "best_loss"),
            best_epoch=_count(stored, "best_epoch"),
            mark_loss=_real(stored, "mark_loss"),
            mark_epoch=_count(stored, "mark_epoch"),
        )

    def state(self, stored: Fields) -> RestartState:
        history, stopped = self.series(stored, "history"), stored.word("stopped", STOPS)
        is_outline = not history and stopped not in ("", "interrupted", "diverged")
        point = self.point(stored.child("point"), 0 if is_outline else self.parameter_count)
        check(len(history) == point.history_rows * len(HISTORY_COLUMNS), "'history' has the wrong size")
        return RestartState(
            restart=stored.whole("restart", 1, self.restarts),
            point=point,
            good=self.point(stored.child("good"), self.parameter_count) if stored.has("good") else None,
            history=history,
            step_losses=self.series(stored, "step_losses"),
            recoveries=[_recovery(Fields(each, "recoveries")) for each in stored.get("recoveries", list)],
            seconds=stored.get("seconds", float),
            stopped=stopped,
            loss=_real(stored, "loss"),
            diagnosis=stored.get("diagnosis", str),
            metrics=_reals(stored.child("metrics")),
        )


def _count(stored: Fields, key: str) -> int:
    return stored.whole(key, 0, 2**62)


def _real(stored: Fields, key: str) -> float:
    """One that may be infinite. A whole number stays whole."""
    value: float = stored.stored[key]
    check(type(value) in (int, float), f"'{key}' is not a number")
    return value


def _reals(stored: Fields) -> dict[str, float]:
    return {name: _real(stored, name) for name in stored.stored}


def _recovery(stored: Fields) -> Recovery:
    restart, epoch, step, attempt = (_count(stored, key) for key in ("restart", "epoch", "step", "attempt"))
    rates = stored.get("old_rate", float), stored.get("new_rate", float)
    return Recovery(restart, epoch, step, attempt, stored.get("reason", str), *rates)
