"""Makes and finds run directories. A run is never overwritten."""

import errno
import itertools
import json
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from nnrun.errors import OutputError
from nnrun.files import PARTIAL_SUFFIX
from nnrun.storage.model_file import MODEL_FILE

RUNS = Path("runs")
CONFIG_FILE = "config.yaml"
SUMMARY_FILE = "summary.json"
CHECKPOINT_FILE = "checkpoint.npz"
SEEN_FILES = {"train": "train.hashes", "validation": "validation.hashes"}
_RUN_FILES = re.compile(
    r"(model|summary)\.json|(history|steps|restarts|predictions)\.csv|(loss|fit)\.png|network\.svg|report\.html"
    r"|config\.yaml|checkpoint\.npz|(train|validation|test)(-inputs|-targets)?\.(hashes|npy|csv)"
)


def numbered(name: str) -> Iterator[Path]:
    """runs/NAME-N, from the number after the highest so far."""
    stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "network"
    pattern = re.compile(re.escape(stem) + r"-(\d{1,9})")
    taken = [int(match[1]) for path in RUNS.glob("*") if (match := pattern.fullmatch(path.name))]
    return (RUNS / f"{stem}-{number}" for number in itertools.count(max(taken, default=0) + 1))


def require_free(path: Path) -> None:
    try:
        taken = path.exists() and not (path.is_dir() and next(path.iterdir(), None) is None)
    except OSError as error:
        raise OutputError(f"{path}: cannot be used: {error.strerror}. Choose another place.") from error
    if taken:
        raise OutputError(f"{path}: already holds files, and a run never overwrites any. Choose a new directory.")


def create_run_directory(out: Path | None, name: str, fill: Callable[[Path], None]) -> Path:
    """`fill` writes the first files. The directory appears with them in it, so it can always be resumed."""
    parent = RUNS if out is None else out.resolve().parent
    try:
        if out is not None and out.is_dir():
            (out / CONFIG_FILE).touch(exist_ok=False)  # of two runs that start at once, one gets it
            fill(out)
            return out
        draft = parent / f".run.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
        draft.mkdir(parents=True)
        try:
            fill(draft)
            for path in numbered(name) if out is None else [out]:
                if _moved(draft, path):
                    return path
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        raise FileExistsError(errno.EEXIST, "another run has just taken it")
    except OSError as error:
        raise OutputError(
            f"{out or parent}: cannot hold the run: {error.strerror}. Choose another with --out."
        ) from error


def _moved(draft: Path, path: Path) -> bool:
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


def is_run_file(path: Path) -> bool:
    """Whether it is one of those that `train` writes, in a run directory."""
    in_run = path.with_name(CONFIG_FILE).exists() and any(
        path.with_name(name).exists() for name in (SUMMARY_FILE, CHECKPOINT_FILE)
    )
    return in_run and bool(_RUN_FILES.fullmatch(path.name.lower()))


def is_finished(directory: Path) -> bool:
    """The checkpoint goes when all else is written."""
    try:
        stopped = json.loads((directory / SUMMARY_FILE).read_bytes())["stopped"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return bool(stopped != "interrupted") and not (directory / CHECKPOINT_FILE).exists()
