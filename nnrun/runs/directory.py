"""Makes and finds run directories. A run is never overwritten."""

import contextlib
import errno
import itertools
import json
import re
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.arrays import Array
from nnrun.errors import OutputError
from nnrun.files import PARTIAL_SUFFIX
from nnrun.runs.lock import LOCK_FILE, locked
from nnrun.storage.model_file import MODEL_FILE

RUNS = Path("runs")
CONFIG_FILE = "config.yaml"
HISTORY_FILE = "history.csv"
LOSS_PLOT_FILE = "loss.png"
SUMMARY_FILE = "summary.json"
PRUNING_FILE = "pruning.csv"
CHECKPOINT_FILE = "checkpoint.npz"
SEEN_FILES = {"train": "train.hashes", "validation": "validation.hashes"}
_LONGEST_STEM = 60  # of NAME in runs/NAME-N, to stay well within the limits on paths
_HISTORY_HEADER = b"epoch,step,seconds,learning_rate,loss"
_DATA_COPY = re.compile(r"(train|validation|test)(-inputs|-targets)?\.(npy|csv)")
_RUN_FILES = re.compile(
    r"(model|summary)\.json|(history|steps|restarts|predictions|pruning)\.csv|(loss|fit|probabilities|pruning)\.png"
    r"|forecast\.png|network\.svg|report\.html"
    r"|config\.yaml|checkpoint\.npz|(train|validation|test)(-inputs|-targets)?\.(hashes|npy|csv)"
)


def _numbered_paths(name: str) -> Iterator[Path]:
    """runs/NAME-N, from the number after the highest so far."""
    stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:_LONGEST_STEM] or "network"
    pattern = re.compile(re.escape(stem) + r"-(\d{1,9})")
    taken = [int(match[1]) for path in RUNS.glob("*") if (match := pattern.fullmatch(path.name))]
    return (RUNS / f"{stem}-{number}" for number in itertools.count(max(taken, default=0) + 1))


def require_free(path: Path) -> None:
    """Refuse a path that is a file, or a directory that holds any."""
    try:
        taken = path.exists() and (not path.is_dir() or any(file.name != LOCK_FILE for file in path.iterdir()))
    except OSError as error:
        raise OutputError(f"{path}: cannot be used: {error.strerror}. Choose another place.") from error
    if taken:
        raise OutputError(f"{path}: already holds files, and a run never overwrites any. Choose a new directory.")


@contextlib.contextmanager
def new_run_directory(out: Path | None, name: str, fill: Callable[[Path], None]) -> Iterator[Path]:
    """`out`, or else the next of runs/NAME-N, locked meanwhile. `fill` writes its first files."""
    if out is not None and out.is_dir():
        with locked(out):
            require_free(out)  # another run may have come and gone since the first look
            fill(out)
            yield out
    else:
        directory = _create(out, name, fill)
        with locked(directory):
            yield directory


def write_whole_run(out: Path | None, name: str, fill: Callable[[Path], None]) -> Path:
    """As `new_run_directory`, for a run that cannot resume: `fill` writes all its files, and none stays if it fails."""

    def fill_or_clear(directory: Path) -> None:
        try:
            fill(directory)
        except BaseException:
            for file in directory.iterdir():
                if _RUN_FILES.fullmatch(file.name):
                    file.unlink()
            raise

    with new_run_directory(out, name, fill_or_clear) as directory:
        return directory


def _create(out: Path | None, name: str, fill: Callable[[Path], None]) -> Path:
    """The directory appears with its first files in it, so it can always be resumed."""
    parent = RUNS if out is None else out.resolve().parent
    draft = parent / f".run.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    try:
        draft.mkdir(parents=True)
        fill(draft)
        candidates = _numbered_paths(name) if out is None else [out]
        for path in candidates:
            if _try_rename(draft, path):
                return path
        raise FileExistsError(errno.EEXIST, "another run has just taken it")
    except (OSError, OutputError) as error:
        reason = getattr(error.__cause__ or error, "strerror", error)
        raise OutputError(
            f"{out or parent}: cannot hold the run: {reason}. Choose another place with --out."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _try_rename(draft: Path, path: Path) -> bool:
    """False if `path` is taken."""
    try:
        draft.rename(path)
    except OSError:
        if not path.exists():
            raise
        return False
    return True


def clear_partial_files(directory: Path) -> None:
    for path in directory.glob(f".*{PARTIAL_SUFFIX}"):
        path.unlink(missing_ok=True)


def newest_run() -> Path | None:
    models = sorted(RUNS.glob(f"*/{MODEL_FILE}"), key=lambda path: path.stat().st_mtime_ns)
    return models[-1].parent if models else None


def is_run_directory(directory: Path) -> bool:
    """Whether `train` made it. Names prove nothing: a user's folder may hold a config.yaml and a history.csv too.

    A checkpoint or a summary proves it by its content. A run that was killed, and whose checkpoint was then deleted,
    has neither, and is known by holding no file that a resumed run would replace, but for its own history.
    """
    if not (directory / CONFIG_FILE).is_file():
        return False
    if _is_checkpoint(directory / CHECKPOINT_FILE) or read_summary(directory):
        return True
    names = {file.name for file in directory.iterdir() if not file.name.startswith(".")}
    if _starts_with(directory / HISTORY_FILE, _HISTORY_HEADER):
        names -= {HISTORY_FILE, LOSS_PLOT_FILE}
    # A damaged checkpoint is never replaced: loading it fails first, with advice.
    return all(map(_DATA_COPY.fullmatch, names - {CONFIG_FILE, CHECKPOINT_FILE}))


def _is_checkpoint(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"ledger.npy", "digest.npy"} <= set(archive.namelist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def read_summary(directory: Path) -> dict[str, Any] | None:
    """The directory's summary.json, if nnrun wrote it."""
    try:
        summary: dict[str, Any] = json.loads((directory / SUMMARY_FILE).read_bytes())
        return summary if "stopped" in summary and "nnrun" in summary["versions"] else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def _starts_with(path: Path, start: bytes) -> bool:
    try:
        with path.open("rb") as stream:
            return stream.read(len(start)) == start
    except OSError:
        return False


def is_run_file(path: Path) -> bool:
    """Whether it has the name of a file that `train` writes, in a run directory."""
    marked = any(path.with_name(name).exists() for name in (SUMMARY_FILE, CHECKPOINT_FILE))
    return marked and path.with_name(CONFIG_FILE).exists() and bool(_RUN_FILES.fullmatch(path.name.lower()))


def is_finished(directory: Path) -> bool:
    """Whether the run has ended for last_good: its checkpoint is deleted only when all else is written."""
    summary = read_summary(directory)
    return summary is not None and summary["stopped"] != "interrupted" and not (directory / CHECKPOINT_FILE).exists()


def seen_hashes(run: Path, split: str) -> Array | None:
    """The hashes of the rows that trained or steered a run's model, if they are there."""
    try:
        return np.frombuffer((run / SEEN_FILES[split]).read_bytes(), "<u8")
    except (OSError, ValueError):
        return None
