"""A progress bar under the running cell. It needs no widgets, and is gone when the work ends."""

import contextlib
import sys
import time
from collections.abc import Iterator
from html import escape
from typing import Any

BAR_SECONDS = 0.25  # before the first drawing and between drawings, each of which is a message to the browser


class NotebookBar:
    """A `Meter`. Make it on the cell's own thread, which gives it its place; any thread may update it."""

    def __init__(self) -> None:
        from IPython.display import display

        self._place = display(_content("", ""), raw=True, display_id=True)
        self._began = time.monotonic()
        self._next_update = self._began + BAR_SECONDS

    def due(self) -> bool:
        return time.monotonic() >= self._next_update

    def update(self, done: float, text: str) -> None:
        now = time.monotonic()
        self._next_update = now + BAR_SECONDS
        minutes, seconds = divmod(int(now - self._began), 60)
        line = f"{done:4.0%}  {minutes}:{seconds:02}  {text}"
        html = f'<progress value="{done:.3f}"></progress> <code style="white-space:pre-wrap">{escape(line)}</code>'
        self._place.update(_content(line, html), raw=True)

    def close(self) -> None:
        self._place.update(_content("", ""), raw=True)


def _content(text: str, html: str) -> dict[str, str]:
    return {"text/plain": text, "text/html": html}


def _is_in_notebook() -> bool:
    """IPython at a terminal has no kernel, and cannot redraw what it has shown."""
    ipython: Any = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


@contextlib.contextmanager
def notebook_bar(is_wanted: bool) -> Iterator[NotebookBar | None]:
    """None outside a notebook."""
    if is_wanted and _is_in_notebook():
        with contextlib.closing(NotebookBar()) as bar:
            yield bar
    else:
        yield None
