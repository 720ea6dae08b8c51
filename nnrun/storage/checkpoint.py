"""checkpoint.npz: a run's ledger as plain arrays and one JSON text. Loading it unpickles nothing."""

import array
import json
import math
import zipfile
import zlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from nnrun import limits
from nnrun.errors import ModelError
from nnrun.events import Recovery
from nnrun.files import replacing
from nnrun.network.blocks import Array
from nnrun.storage.fields import DamageError, Fields, check
from nnrun.storage.model_file import require_version
from nnrun.training.fitting import Ledger
from nnrun.training.state import HISTORY_COLUMNS, Point, State

FORMAT_VERSION = 1
STOPS = ("", "epochs", "converged", "correct_rate", "loss", "patience", "seconds", "interrupted", "diverged")


def save_checkpoint(path: Path, ledger: Ledger, fingerprint: dict[str, str]) -> None:
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | array.array):
            if not len(value):
                return ""
            arrays[f"array{len(arrays)}"] = np.asarray(value)
            return f"array{len(arrays) - 1}"
        return asdict(value) if isinstance(value, Recovery) else vars(value)

    content = {
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "l2": ledger.l2,
        "seconds": ledger.seconds,
    }
    text = json.dumps(content | {"states": list(ledger.states.copy().values())}, default=plain)
    with replacing(path) as stream:
        np.savez(stream, ledger=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_checkpoint(path: Path, parameter_count: int, restarts: int, fingerprint: dict[str, str]) -> Ledger:
    """`fingerprint` must be the one that it was saved with."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            check(
                sum(entry.file_size for entry in arrays.zip.infolist()) <= limits.WORKING_BYTES,
                "it is too large",
            )  # type: ignore[union-attr]
            content = Fields(json.loads(arrays["ledger"].tobytes()), "ledger")
            require_version(content, FORMAT_VERSION, path)
            _require_same(content.get("fingerprint", dict), fingerprint, path)
            reader = _Reader(arrays, parameter_count)
            states = [reader.state(Fields(state, "states"), restarts) for state in content.get("states", list)]
            l2 = None if content.stored.get("l2") is None else content.get("l2", float)
            return Ledger({state.restart: state for state in states}, l2, content.get("seconds", float))
    except ModelError:
        raise
    except (
        DamageError,
        OSError,
        ValueError,
        KeyError,
        EOFError,
        MemoryError,
        RuntimeError,
        AttributeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ModelError(f"{path}: the checkpoint is damaged: {error}. Delete it to resume from the start.") from error


def _require_same(stored: dict[str, Any], now: dict[str, str], path: Path) -> None:
    if changed := [name for name in now | stored if stored.get(name) != now.get(name)]:
        raise ModelError(
            f"{path.parent}: the {' and the '.join(changed)} changed since this run began, so it cannot go on. "
            "Undo the change, or start a new run."
        )


class _Reader:
    def __init__(self, arrays: Any, parameter_count: int) -> None:
        self.arrays, self.parameter_count = arrays, parameter_count

    def numbers(self, stored: Fields, key: str, size: int | None = None) -> Array:
        name = stored.get(key, str)
        values: Array = self.arrays[name] if name else np.zeros(0)
        check(
            values.dtype.kind == "f" and values.ndim == 1 and size in (None, len(values)),
            f"'{key}' has the wrong size",
        )
        return values

    def real(self, stored: Fields, key: str) -> float:
        """One that may be infinite."""
        check(type(stored.stored.get(key)) in (int, float), f"'{key}' is not a number")
        return stored.stored[key]  # type: ignore[no-any-return]

    def point(self, stored: Fields, size: int | None) -> Point:
        moments, figures = stored.child("moments"), stored.child("figures")
        return Point(
            parameters=self.numbers(stored, "parameters", size),
            moments={name: self.numbers(moments, name, self.parameter_count) for name in moments.stored},
            figures={name: self.real(figures, name) for name in figures.stored},
            best=None if stored.stored.get("best") is None else self.numbers(stored, "best", self.parameter_count),
            **{key: self.real(stored, key) for key in ("best_loss", "mark_loss")},  # type: ignore[arg-type]
            **{
                key: stored.whole(key, 0, 2**62)
                for key in ("epoch", "step", "history_rows", "best_epoch", "mark_epoch")
            },  # type: ignore[arg-type]
        )

    def state(self, stored: Fields, restarts: int) -> State:
        history, metrics = self.numbers(stored, "history"), stored.child("metrics")
        stopped = stored.word("stopped", STOPS)
        outline = not len(history) and stopped not in ("", "interrupted", "diverged")
        point = self.point(stored.child("point"), 0 if outline else self.parameter_count)
        check(len(history) == point.history_rows * len(HISTORY_COLUMNS), "'history' has the wrong size")
        looked_at = point.figures.get("looked_at", point.step)
        check(math.isfinite(looked_at) and 0 <= looked_at <= point.step, "a step count is wrong")
        recoveries = [Fields(recovery, "recoveries") for recovery in stored.get("recoveries", list)]
        return State(
            stored.whole("restart", 1, restarts), point,
            None if stored.stored.get("good") is None else self.point(stored.child("good"), self.parameter_count),
            array.array("d", history.astype(np.float64).tobytes()),
            array.array("d", self.numbers(stored, "step_losses").astype(np.float64).tobytes()),
            [Recovery(*(each.get(key.name, key.type) for key in fields(Recovery))) for each in recoveries],  # type: ignore[arg-type]
            stored.get("seconds", float), stopped, self.real(stored, "loss"), stored.get("diagnosis", str),
            {name: self.real(metrics, name) for name in metrics.stored},
        )  # fmt: skip
