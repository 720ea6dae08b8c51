"""The callback that reports on training: a bar at a terminal, else plain lines."""

import contextlib
import sys
import time
from typing import TYPE_CHECKING

from nnrun import events
from nnrun.cli.terminal import console, figure, say
from nnrun.errors import counted

if TYPE_CHECKING:
    from rich.progress import Progress

BAR_DELAY = 0.2  # work that ends sooner needs no bar
BAR_SECONDS = 0.1
LINE_SECONDS = 2.0  # longer after every ten lines


class Meter:
    """Shows how far some work has come."""

    def __init__(self, quiet: bool) -> None:
        self._quiet, self._terminal = quiet, sys.stderr.isatty()
        self._bar: Progress | None = None
        self._next = time.monotonic() + (BAR_DELAY if self._terminal else 0)
        self._lines = 0

    def due(self) -> bool:
        return not self._quiet and time.monotonic() >= self._next

    def update(self, done: float, text: str) -> None:
        if self._terminal:
            with contextlib.suppress(OSError):  # the terminal has been closed
                bar = self._bar = self._bar or _started_bar()
                bar.update(bar.task_ids[0], completed=done, description=text, refresh=True)
        else:
            say(f"{done:4.0%}  {text}")
            self._lines += 1
        self._next = time.monotonic() + (BAR_SECONDS if self._terminal else LINE_SECONDS * (1 + self._lines // 10))

    def close(self) -> None:
        if self._bar is not None:
            with contextlib.suppress(OSError):
                self._bar.stop()
            self._bar = None


def _started_bar() -> "Progress":
    from rich import progress
    from rich.table import Column

    # The words take the room that is left, and are cut short on a narrow terminal.
    words = progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    columns = progress.BarColumn(12), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), words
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


class Reporter:
    def __init__(self, quiet: bool) -> None:
        self.meter, self._quiet = Meter(quiet), quiet
        self._restarts, self._epochs, self._ended = 1, 1, 0
        self._done: dict[int, float] = {}  # by restart under way
        self._latest: events.Epoch | None = None

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Epoch():
                self._latest = event
                self._advance(event.restart, event.epoch / self._epochs)
            case events.Progress(restart=0) if self.meter.due():
                self.meter.update(event.done, "choosing l2 by trial runs")
            case events.Progress() if event.restart:
                self._advance(event.restart, event.done)
            case events.RestartEnd():
                self._ended += 1
                self._done.pop(event.restart, None)
            case events.Recovery():
                say(_recovery_words(event, self._restarts))
            case events.Build():
                self._restarts, self._epochs = event.training["restarts"], max(event.training["epochs"], 1)
                say(*(event.notes if self._quiet else _introduction(event)))
            case events.End():
                self.meter.close()

    def _advance(self, restart: int, done: float) -> None:
        self._done[restart] = done
        if self._latest and self.meter.due():
            share = (self._ended + sum(self._done.values())) / self._restarts
            self.meter.update(min(share, 1), _epoch_words(self._latest, self._restarts))


def _epoch_words(epoch: events.Epoch, restarts: int) -> str:
    figures = {
        "restart": f"{epoch.restart}/{restarts}" if restarts > 1 else None,
        "epoch": epoch.epoch,
        "loss": epoch.loss,
        "validation": epoch.validation_loss,
        "correct": epoch.validation_correct_rate,
        "test": epoch.test_loss,
        "test correct": epoch.test_correct_rate,
    }
    return "  ".join(f"{label} {figure(value)}" for label, value in figures.items() if value is not None)


def _recovery_words(recovery: events.Recovery, restarts: int) -> str:
    place = f"Restart {recovery.restart}, step" if restarts > 1 else "Step"
    return (
        f"{place} {recovery.step:,}: {recovery.reason}. Recovery {recovery.attempt}: restored good weights and cut "
        f"the learning rate from {recovery.old_rate:.3g} to {recovery.new_rate:.3g}."
    )


def _introduction(build: events.Build) -> list[str]:
    topology = build.topology
    neurons = f"{counted(topology.size - topology.inputs, 'neuron')} in {counted(len(topology.layers), 'layer')}"
    sizes = f"{counted(topology.inputs, 'input')}, {neurons}, {counted(topology.parameter_count, 'parameter')}"
    rows = ", ".join(f"{count:,} {split}" for split, count in build.rows.items())
    lines = [f"{build.name}: {sizes}. Rows: {rows}.", *build.notes]
    chosen = {key: build.training[key] for key in build.chosen}
    chosen |= chosen.pop("stop", {})
    if chosen:
        lines.append(f"Chose: {', '.join(f'{key} {figure(value)}' for key, value in chosen.items())}.")
    return lines
