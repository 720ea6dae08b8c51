"""Carries events from training out to the callbacks, and requests to stop or to save back in."""

import math
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np

from nnrun.engine.runtime.threads import StopFlag
from nnrun.errors import ConfigError
from nnrun.events import Callback, Event, Progress
from nnrun.training.state import RestartState

PROGRESS_SECONDS = 0.1  # as often as an eye can follow
SAVE_SECONDS = 5.0  # the most training that a crash loses

Saver = Callable[[RestartState | None], None]  # takes the state of a restart under way; or None, to save at once


def steps_between(callback: Callback) -> int | None:
    """How often a callback wants a `Progress` event, if it says."""
    every = getattr(callback, "every", None)
    if every is not None and not (isinstance(every, int | np.integer) and every >= 1):
        raise ConfigError(f"A callback has `every = {every!r}`. Give a whole number of steps, 1 or more.")
    return None if every is None else int(every)


class EventBus:
    """Restarts on several threads may share one; callbacks are then called one at a time."""

    def __init__(
        self,
        callbacks: Sequence[Callback] = (),
        stop_flag: StopFlag | None = None,
        save: Saver | None = None,
    ) -> None:
        self.callbacks = list(callbacks)
        self.stop_flag = StopFlag() if stop_flag is None else stop_flag
        self.deadline = math.inf  # on the monotonic clock
        # A callback gets `Progress` either by the clock or by the count of steps.
        self.timed = [callback for callback in callbacks if steps_between(callback) is None]
        self._counted = [(every, callback) for callback in callbacks if (every := steps_between(callback))]
        self._next_progress = 0.0
        self._save = save
        self._saved_at: dict[int, float] = {}  # by restart
        self._lock = threading.RLock()

    def emit(self, event: Event, callbacks: Sequence[Callback] | None = None) -> None:
        """Send an event to all callbacks, or to the given ones. One that answers True stops the run."""
        with self._lock:
            for callback in self.callbacks if callbacks is None else callbacks:
                answer = callback(event)
                if answer is True or answer is np.True_:
                    self.stop_flag.set()

    def next_pause(self, step: int) -> float:
        """The next step after which a callback wants an event; infinite if none counts steps."""
        return min([(step // every + 1) * every for every, _ in self._counted], default=math.inf)

    def progress(self, step: int, make_event: Callable[[], Progress]) -> None:
        """Send `Progress` to the callbacks for which it is due. The event is made only if there are any."""
        due = [callback for every, callback in self._counted if step % every == 0]
        if self.timed and (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + PROGRESS_SECONDS
            due += self.timed
        if due:
            self.emit(make_event(), due)

    def offer_state(self, restart: int, make_state: Callable[[], RestartState]) -> None:
        """Take the restart's state for the checkpoint, if it is time."""
        if self._save is None:
            return
        now = time.monotonic()
        if now - self._saved_at.setdefault(restart, now) > SAVE_SECONDS:
            self._save(make_state())
            self._saved_at[restart] = time.monotonic()

    def save_now(self) -> bool:
        """Have the checkpoint written, and return whether the run keeps one."""
        if self._save is not None:
            self._save(None)
        return self._save is not None
