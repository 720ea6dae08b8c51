"""The callback that reports on training: a bar at a terminal, else plain lines."""

import sys
import time
from typing import Any

from nnrun import events
from nnrun.cli.terminal import console, figure, say
from nnrun.errors import counted

LINE_SECONDS = 2.0


class Meter:
    """Shows how far some work has come."""

    def __init__(self, quiet: bool) -> None:
        self._quiet, self._terminal, self._bar = quiet, sys.stderr.isatty(), None
        self._next = time.monotonic() + (0.2 if self._terminal else 0)
        self._lines = 0

    def due(self) -> bool:
        return not self._quiet and time.monotonic() >= self._next

    def update(self, done: float, text: str) -> None:
        if self._terminal:
            bar = self._started()
            bar.update(bar.task_ids[0], completed=done, description=text, refresh=True)
        else:
            say(f"{done:4.0%}  {text}")
            self._lines += 1
        self._next = time.monotonic() + (0.1 if self._terminal else LINE_SECONDS * (1 + self._lines // 10))

    def _started(self) -> Any:
        if self._bar is None:
            from rich import progress

            text = progress.TextColumn("{task.description}", markup=False)
            columns = (
                progress.BarColumn(20),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                text,
            )
            bar: Any = progress.Progress(*columns, console=console(stderr=True), transient=True, auto_refresh=False)
            bar.add_task("", total=1)
            bar.start()
            self._bar = bar
        return self._bar

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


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
                say(
                    f"{f'Restart {event.restart}, step' if self._restarts > 1 else 'Step'} {event.step:,}: {event.reason}. "
                    f"Recovery {event.attempt}: restored good weights and cut the learning rate from "
                    f"{event.old_rate:.3g} to {event.new_rate:.3g}."
                )
            case events.Build():
                self._restarts, self._epochs = event.training["restarts"], max(event.training["epochs"], 1)
                say(*(event.notes if self._quiet else _introduction(event)))
            case events.End():
                self.meter.close()

    def _advance(self, restart: int, done: float) -> None:
        self._done[restart] = done
        if self._latest and self.meter.due():
            latest = self._latest
            words = [f"restart {latest.restart}/{self._restarts}"] * (self._restarts > 1)
            words += [f"epoch {latest.epoch:,}", f"loss {figure(latest.loss)}"]
            for label, value in (
                ("validation", latest.validation_loss), ("correct", latest.validation_correct_rate),
                ("test", latest.test_loss), ("test correct", latest.test_correct_rate),
            ):  # fmt: skip
                words += [f"{label} {figure(value)}"] * (value is not None)
            self.meter.update(min((self._ended + sum(self._done.values())) / self._restarts, 1), "  ".join(words))


def _introduction(build: events.Build) -> list[str]:
    topology = build.topology
    sizes = [
        counted(topology.inputs, "input"), f"{counted(topology.size - topology.inputs, 'neuron')} in "
        f"{counted(len(topology.layers), 'layer')}", counted(topology.parameter_count, "parameter"),
    ]  # fmt: skip
    rows = ", ".join(f"{count:,} {split}" for split, count in build.rows.items())
    chosen = ", ".join(f"{key} {figure(build.training[key])}" for key in build.chosen if key != "stop")
    patience = f", patience {build.training['stop']['patience']}" if "stop" in build.chosen else ""
    return [
        f"{build.name}: {', '.join(sizes)}. Rows: {rows}.",
        *build.notes,
        *[f"Chose: {chosen}{patience}."] * bool(chosen),
    ]
