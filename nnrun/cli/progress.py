"""The callback that reports on training: a bar at a terminal, else plain lines."""

import contextlib
import sys
import time
from typing import TYPE_CHECKING

from nnrun import events
from nnrun.cli.terminal import console, say
from nnrun.errors import counted
from nnrun.text import number_text
from nnrun.training.progress import TrainingProgress

if TYPE_CHECKING:
    from rich.progress import Progress

BAR_DELAY = 0.2  # work that ends sooner needs no bar
BAR_SECONDS = 0.1  # between redraws, which cost time and would not be read any faster
BAR_WIDTH = 12  # leaves most of the line for the losses
# In a log, the wait between lines grows by this many seconds after every so many lines, so a long run stays short.
LINE_SECONDS = 2.0
LINES_PER_SLOWDOWN = 10


class ProgressMeter:
    """A `Meter` on standard error."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._terminal = sys.stderr is not None and sys.stderr.isatty()
        self._bar: Progress | None = None
        self._next_update = time.monotonic() + (BAR_DELAY if self._terminal else 0)
        self._lines = 0

    def due(self) -> bool:
        return not self._quiet and time.monotonic() >= self._next_update

    def update(self, done: float, text: str) -> None:
        if self._terminal:
            with contextlib.suppress(OSError):  # the terminal has been closed
                bar = self._bar = self._bar or _started_bar()
                bar.update(bar.task_ids[0], completed=done, description=text, refresh=True)
            wait = BAR_SECONDS
        else:
            say(f"{done:4.0%}  {text}")
            self._lines += 1
            wait = LINE_SECONDS * (1 + self._lines // LINES_PER_SLOWDOWN)
        self._next_update = time.monotonic() + wait

    def close(self) -> None:
        if self._bar is not None:
            with contextlib.suppress(OSError):
                self._bar.stop()
            self._bar = None


def _started_bar() -> "Progress":
    from rich import progress
    from rich.table import Column

    # The description takes the room that is left, and is cut short on a narrow terminal.
    description = progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    columns = progress.BarColumn(BAR_WIDTH), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), description
    bar = progress.Progress(
        *columns,
        console=console(stderr=True),
        transient=True,
        auto_refresh=False,
        expand=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    bar.add_task("", total=1)
    bar.start()
    return bar


class TrainingReporter:
    """The callback that turns a run's events into messages and progress."""

    def __init__(self, quiet: bool) -> None:
        self.meter = ProgressMeter(quiet)
        self._quiet = quiet
        self._progress = TrainingProgress(self.meter)

    def __call__(self, event: events.Event) -> None:
        self._progress(event)
        match event:
            case events.Recovery():
                say(_recovery_line(event, self._progress.restarts))
            case events.Build():
                say(*(event.notes if self._quiet else _introduction(event)))
            case events.End():
                self.meter.close()


def _recovery_line(recovery: events.Recovery, restarts: int) -> str:
    place = f"Restart {recovery.restart}, step" if restarts > 1 else "Step"
    return (
        f"{place} {recovery.step:,}: {recovery.reason}. Recovery {recovery.attempt}: restored good weights and cut "
        f"the learning rate from {recovery.old_rate:.3g} to {recovery.new_rate:.3g}."
    )


def _introduction(build: events.Build) -> list[str]:
    """What is said before training: the sizes, the notes, and the settings that nnrun chose."""
    topology = build.topology
    neurons = f"{counted(topology.size - topology.inputs, 'neuron')} in {counted(len(topology.layers), 'layer')}"
    inputs = counted(topology.inputs, "input")
    if build.columns != topology.inputs:
        inputs = f"{counted(build.columns, 'column')} coded as {inputs}"
    sizes = f"{inputs}, {neurons}, {counted(topology.parameter_count, 'parameter')}"
    rows = ", ".join(f"{count:,} {split}" for split, count in build.rows.items())
    lines = [f"{build.name}: {sizes}. Rows: {rows}.", *build.notes]
    chosen = {key: build.training[key] for key in build.chosen}
    chosen |= chosen.pop("stop", {})
    if chosen:
        lines.append(f"Chose: {', '.join(f'{key} {number_text(value)}' for key, value in chosen.items())}.")
    return lines
