"""Draws a run's pictures, here or in a second process.

Importing Matplotlib takes longer than drawing. A second process can do that on a spare core while the run starts. So
this module imports the rest of nnrun late, and can start that process first.
"""

import contextlib
import gc
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from nnrun.concurrency.worker_process import WorkerError, WorkerProcess
from nnrun.errors import OutputError
from nnrun.files import write_file

if TYPE_CHECKING:
    from nnrun.report.page.leaders import Leaders
    from nnrun.report.page.repetition import Repetition
    from nnrun.report.pictures import Pictures, RunPictures
    from nnrun.results import Run

MOST_SENT_BYTES = 2**27  # of a run's rows and networks: a second copy of more would cost more than it saves


class Painter:
    """For one run. If its second process fails, it draws in this one, which then meets any real fault itself."""

    def __init__(self, in_second_process: bool = False) -> None:
        self._process: WorkerProcess | None = None
        if in_second_process:
            with contextlib.suppress(WorkerError):
                self._process = WorkerProcess(shared=[])
                self._process.submit(_get_ready)

    def close(self) -> None:
        if self._process:
            self._process.close()

    def draw(self, run: "Run", repetition: "Repetition") -> "Pictures":
        size = run.model.members.nbytes + sum(rows.raw.nbytes + rows.outputs.nbytes for rows in run.scored.values())
        process = self._process if size <= MOST_SENT_BYTES else None
        if process:
            process.submit(_begin, run, repetition)
        leaders = _find_leaders(run)
        if process:
            with contextlib.suppress(Exception):
                finished = process.submit(_finish, leaders)
                process.wait_for(finished)
                pictures: Pictures = finished.result()
                return pictures
        try:
            from nnrun.report.pictures import RunPictures

            return RunPictures(run, repetition).finish(leaders)
        except Exception as error:
            return {"the pictures": error}


def _get_ready(begun: list["RunPictures"]) -> None:
    gc.disable()  # it draws once, and then ends
    from nnrun.report.pictures import warm_up

    warm_up()


def _begin(begun: list["RunPictures"], run: "Run", repetition: "Repetition") -> None:
    from nnrun.report.pictures import RunPictures

    begun.append(RunPictures(run, repetition))


def _finish(begun: list["RunPictures"], leaders: "Leaders | Exception | None") -> "Pictures":
    return begun[0].finish(leaders)


def _find_leaders(run: "Run") -> "Leaders | Exception | None":
    try:
        from nnrun.runs.leaders import find_leaders

        return find_leaders(run)
    except Exception as error:
        return error


def write_pictures(directory: Path, pictures: "Pictures") -> None:
    """A picture that fails is reported, and costs nothing else."""
    for name, picture in pictures.items():
        if isinstance(picture, Exception):
            _report_failure(name, picture)
            continue
        try:
            write_file(directory / name, picture)
        except OutputError as error:
            _report_failure(name, error)


def _report_failure(name: str, error: Exception) -> None:
    logging.getLogger("nnrun").warning("Could not make %s (%s). The model is saved.", name, error)
