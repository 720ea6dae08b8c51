"""Feeds generated and damaged inputs to every parser of nnrun. Each must give a result or an `NnrunError`, in time.

    python scripts/fuzz.py --inputs 200000
    python scripts/fuzz.py --case arff:0:1234    repeats one input, with its traceback

Any other exception fails, as do a warning, a crash, and an input that takes too long or too much memory. An input
follows from its kind, the seed and its number. The first input of each distinct failure is kept.
"""

import argparse
import contextlib
import faulthandler
import logging
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter, defaultdict
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import NamedTuple

from fuzzing.cases import KINDS, PREFIX
from fuzzing.projects import write_projects

import nnrun

MEMORY_BYTES = 4 * 2**30
START_SECONDS = 120  # for a worker's imports
PACKAGE = str(Path(nnrun.__file__).parent)


class Outcome(NamedTuple):
    verdict: str  # accepted, refused or failed
    seconds: float  # of processor time
    cause: str = ""  # the same for all inputs that fail in one way
    details: str = ""


def run_case(case: str) -> None:
    for path in Path().glob(f"{PREFIX}*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with warnings.catch_warnings(action="error"):
        KINDS[case.partition(":")[0]].case(Random(case))


def try_case(case: str) -> Outcome:
    began = time.process_time()
    try:
        run_case(case)
    except nnrun.NnrunError:
        return Outcome("refused", time.process_time() - began)
    except BaseException as error:  # a panic in a Rust library is no `Exception`
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((frame for frame in reversed(frames) if frame.filename.startswith(PACKAGE)), frames[-1])
        cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        return Outcome("failed", time.process_time() - began, cause, traceback.format_exc())
    return Outcome("accepted", time.process_time() - began)


def serve(connection: Connection, seconds: float) -> None:
    """The worker's loop. Its standard error is a file, which says where it was if it dies or hangs."""
    with contextlib.suppress(ImportError, ValueError):  # not every system has the limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    with Path("worker.log").open("w") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    log = sys.stderr
    faulthandler.enable(log)
    with (
        Path(os.devnull).open("w", errors="backslashreplace") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
    ):
        connection.send("ready")
        while case := connection.recv():
            faulthandler.dump_traceback_later(0.9 * seconds, file=log)
            outcome = try_case(case)
            faulthandler.cancel_dump_traceback_later()
            connection.send(outcome)


class Worker:
    """Runs the cases in another process, which is replaced if one of them hangs or crashes it."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.seconds), daemon=True)
        self.process.start()
        theirs.close()
        if not self.connection.poll(START_SECONDS):
            sys.exit("The worker did not start.")
        self.connection.recv()

    def run(self, case: str) -> Outcome:
        self.connection.send(case)
        problem = "Hang"
        try:
            if self.connection.poll(self.seconds):
                return self.connection.recv()
        except (EOFError, ConnectionError):
            problem = "Crash"
        self.close()
        log = Path("worker.log").read_text(errors="replace")
        self._start()
        return Outcome("failed", 0, f"{problem} in {case}", log[-5000:])

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def keep_failure(case: str, outcome: Outcome) -> None:
    folder = Path("failures", case.replace(":", "-"))
    folder.mkdir(parents=True)
    for path in Path().glob(f"{PREFIX}*"):
        path.rename(folder / path.name)
    (folder / "failure.txt").write_text(outcome.details, "utf-8", "backslashreplace")
    print(f"{case}: {outcome.cause}", flush=True)


def fuzz(kinds: list[str], inputs: int, seed: int, seconds: float) -> int:
    """Prints a line for each kind, and returns the number of failures."""
    total_weight = sum(KINDS[kind].weight for kind in kinds)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    causes = set()
    with contextlib.closing(Worker(seconds)) as worker:
        for kind in kinds:
            work = 0.0
            for number in range(max(round(inputs * KINDS[kind].weight / total_weight), 1)):
                case = f"{kind}:{seed}:{number}"
                outcome = worker.run(case)
                counts[kind][outcome.verdict] += 1
                work += outcome.seconds
                if outcome.cause and outcome.cause not in causes:
                    causes.add(outcome.cause)
                    keep_failure(case, outcome)
            verdicts = "".join(f"{counts[kind][verdict]:8,} {verdict}" for verdict in ("accepted", "refused", "failed"))
            print(f"{kind:18}{verdicts}{work:7.1f} s", flush=True)
    total = sum(counts.values(), Counter())
    print(f"{total.total():,} inputs, of which {total['failed']:,} failed.")
    return total["failed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seconds", type=float, default=10, help="the time limit of an input")
    parser.add_argument("--case", metavar="KIND:SEED:NUMBER")
    options = parser.parse_args()

    scratch = Path(tempfile.mkdtemp(prefix="nnrun-fuzz-"))
    logging.getLogger("nnrun").addHandler(logging.NullHandler())
    with contextlib.chdir(scratch):
        write_projects(scratch)
        if options.case:
            print(f"The input is in {scratch}.", flush=True)
            run_case(options.case)
            return
        if fuzz(options.kinds, options.inputs, options.seed, options.seconds):
            sys.exit(f"The inputs that failed are in {scratch / 'failures'}.")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
