"""Kills the default training at random moments, resumes it, and compares the outcome with an unbroken run's.

    python scripts/kill_and_resume.py --kills 200

Each run is killed again and again until it ends by itself. It saves its checkpoint far more often than usual, so that
a short run resumes from many different states, and some kills land in the middle of a write. It needs POSIX signals.
"""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROWS = 150
TARGETS = ("price", "kind")  # a regression and a classification take turns
COMPARED_FILES = ("model.json", "predictions.csv")
KILLS_PER_RUN = 8  # on average: each costs a start-up, but they share one run's training
EARLY_FRACTION = 0.1  # of the kills come before training, while the command starts
RUNS_PER_PLOTTED_RUN = 5
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
INTERRUPTED = 130
PATIENCE = 600  # seconds, after which a command counts as hung
NNRUN = [sys.executable, "-m", "nnrun"]
EAGERLY_SAVING_NNRUN = """
from nnrun.cli.main import main
from nnrun.runs import autosave
from nnrun.training import event_bus

event_bus.SAVE_SECONDS = autosave.CHECKPOINT_SECONDS = autosave.HISTORY_SECONDS = 0.01
autosave.WAIT_PER_SAVE_SECOND = 5
main()
"""


@dataclass(frozen=True)
class Project:
    """A folder with a table, the config that `init` wrote for it, and an unbroken run."""

    folder: Path
    start_seconds: float  # until training began
    train_seconds: float  # from then to the end


def write_table(path: Path, target: str, seed: int) -> None:
    generator = np.random.default_rng(seed)
    lines = [f"a,b,colour,{target}"]
    for a, b, noise in generator.normal(size=(ROWS, 3)):
        colour = generator.choice(["red", "green", "blue"])
        value = np.sin(2 * a) + b * (colour == "red") + 0.3 * noise
        label = ("low", "middle", "high")[np.digitize(value, [-0.5, 0.5])]
        lines.append(f"{a:.4f},{b:.4f},{colour},{f'{value:.4f}' if target == 'price' else label}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def start(command: list[str], folder: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_training(process: subprocess.Popen[str]) -> str:
    """Returns the messages so far. The last of them counts the rows, unless the command has ended."""
    messages = ""
    while "Rows:" not in messages and (line := process.stderr.readline()):
        messages += line
    return messages


def finish(process: subprocess.Popen[str], statuses: tuple[int, ...], messages: str = "") -> None:
    try:
        messages += process.communicate(timeout=PATIENCE)[1]
    finally:
        process.kill()
    # Until nnrun's own code runs, it is Python that answers Ctrl-C, with a traceback.
    has_traceback = "Traceback" in messages and process.returncode != -signal.SIGINT
    if process.returncode not in statuses or has_traceback:
        sys.exit(f"A command ended with status {process.returncode}:\n{messages}")


def make_project(folder: Path, target: str, seed: int) -> Project:
    folder.mkdir()
    write_table(folder / "rows.csv", target, seed)
    finish(start([*NNRUN, "init", "rows.csv", "--target", target], folder), (0,))
    train = [*NNRUN, "train", "config.yaml", "--no-plots"]
    finish(start([*train, "--out", "warm-up", "--set", "training.epochs=1"], folder), (0,))  # it may compile
    began = time.monotonic()
    process = start([*train, "--out", "unbroken"], folder)
    messages = wait_for_training(process)
    training_began = time.monotonic()
    finish(process, (0,), messages)
    return Project(folder, training_began - began, time.monotonic() - training_began)


def stage(run: Path, was_training: bool) -> str:
    """Where a kill came, as far as the files tell."""
    if not was_training:
        return "while starting"
    if list(run.glob(".*.partial")):
        return "while writing a file"
    summary = run / "summary.json"
    if summary.exists() and '"stopped": "interrupted"' not in summary.read_text(encoding="utf-8"):
        return "after training"
    return "while training"


def break_one_run(project: Project, most_kills: int, plots: bool, generator: random.Random) -> list[str]:
    """Trains into the folder `broken` until that run has finished. Returns the signal and the stage of each kill."""
    run = project.folder / "broken"
    shutil.rmtree(run, ignore_errors=True)
    kills: list[str] = []
    while True:
        words = ["broken", "--resume"] if run.exists() else ["config.yaml", "--out", "broken"]
        words += ["--jobs", generator.choice("12")] + ([] if plots else ["--no-plots"])
        process = start([sys.executable, "-c", EAGERLY_SAVING_NNRUN, "train", *words], project.folder)
        if len(kills) == most_kills:
            finish(process, (0,))
            return kills
        is_early = generator.random() < EARLY_FRACTION
        messages = "" if is_early else wait_for_training(process)
        longest_delay = project.start_seconds if is_early else 2 * project.train_seconds / KILLS_PER_RUN
        time.sleep(generator.uniform(0, longest_delay))
        number = generator.choice(SIGNALS)
        process.send_signal(number)
        finish(process, (0, INTERRUPTED, -number), messages)
        if process.returncode == 0:
            return kills
        kills.append(f"{number.name} {stage(run, was_training=not is_early)}")


def differences(project: Project) -> list[str]:
    """The files that are not as after the unbroken run."""
    broken = project.folder / "broken"
    unbroken = project.folder / "unbroken"
    unlike = [name for name in COMPARED_FILES if (broken / name).read_bytes() != (unbroken / name).read_bytes()]
    return unlike + [path.name for pattern in (".*", "checkpoint.npz") for path in broken.glob(pattern)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the tables, the signals and the delays")
    options = parser.parse_args()

    scratch = Path(tempfile.mkdtemp(prefix="nnrun-kills-"))
    print(f"Working in {scratch}, which is kept if anything fails.", flush=True)
    projects = [make_project(scratch / target, target, options.seed) for target in TARGETS]
    generator = random.Random(options.seed)
    kills: Counter[str] = Counter()
    runs = 0
    while kills.total() < options.kills:
        project = projects[runs % len(projects)]
        runs += 1
        plots = runs % RUNS_PER_PLOTTED_RUN == 0
        kills.update(break_one_run(project, options.kills - kills.total(), plots, generator))
        if unlike := differences(project):
            sys.exit(f"{project.folder}: `broken` differs from `unbroken` in {', '.join(unlike)}.")
        print(f"Run {runs} ({project.folder.name}) is the same as the unbroken one. Kills: {kills.total()}", flush=True)
    for kind, count in sorted(kills.items()):
        print(f"{count:5} {kind}")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
