"""Makes the picture files of a run's directory: its plots, network.svg and report.html."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from nnrun.explaining.responses import ResponseCurves
from nnrun.report.drawing.scene_builder import build_scene
from nnrun.report.drawing.schematic import Schematic, make_schematic
from nnrun.report.drawing.svg_writer import scene_to_svg
from nnrun.report.page.html_page import PageParts, page_template, report_page
from nnrun.report.page.leaders import Leaders
from nnrun.report.page.network_data import network_data
from nnrun.report.page.repetition import Repetition
from nnrun.results import Run

if TYPE_CHECKING:
    from nnrun.report.plots.canvas import Canvas

Made = TypeVar("Made")
Pictures = dict[str, bytes | Exception]  # by file name: its content, or why it could not be drawn

PLOT_FILES = ("loss", "fit", "probabilities", "forecast", "pruning")  # the other plots are only on the page


class RunPictures:
    """Draws at once all that needs no ranking of the inputs, so that another process can make that meanwhile.

    A file or a part of the page that fails gives its exception, and costs no other.
    """

    def __init__(self, run: Run, repetition: Repetition | None = None) -> None:
        self._run = run
        self._parts = PageParts(repetition)
        self._files: dict[str, bytes] = {}
        for name, make in (self._attempt("the plots", _plot_makers, run) or {}).items():
            self._attempt(f"{name}.png" if name in PLOT_FILES else f"the plot of {name}", self._add_plot, name, make)
        self._attempt("network.svg", self._add_diagram)

    def finish(self, leaders: Leaders | Exception | None = None) -> Pictures:
        if isinstance(leaders, Exception):
            self._parts.failures["the ranking of inputs"] = leaders
        elif leaders:
            self._parts.leaders = leaders
            if leaders.curves.curves and "the plots" not in self._parts.failures:
                self._attempt("the plot of responses", self._add_responses, leaders.curves)
        if page := self._attempt("report.html", report_page, self._run, self._parts):
            self._files["report.html"] = page.encode()
        return self._files | self._parts.failures

    def _attempt(self, name: str, make: Callable[..., Made], *arguments: object) -> Made | None:
        try:
            return make(*arguments)
        except Exception as error:
            self._parts.failures[name] = error
            return None

    def _add_plot(self, name: str, make: Callable[[], "Canvas | None"]) -> None:
        from nnrun.report.page.plot_layout import page_plot

        if canvas := make():
            if name in PLOT_FILES:
                self._files[f"{name}.png"] = canvas.png()
            self._parts.plots[name] = page_plot(canvas)

    def _add_responses(self, curves: ResponseCurves) -> None:
        from nnrun.report.plots.response_curves import response_canvas

        self._add_plot("responses", lambda: response_canvas(curves, self._run.summary["name"]))

    def _add_diagram(self) -> None:
        schematic = _schematic(self._run)
        svg = scene_to_svg(build_scene(schematic, self._run.summary["name"]))
        self._files["network.svg"] = svg.encode()
        self._parts.network = network_data(schematic)
        self._parts.diagram = svg


def warm_up() -> None:
    """Load the libraries, the fonts and the page's template, as a first drawing would."""
    from nnrun.report.page.plot_layout import page_plot
    from nnrun.report.plots.canvas import Canvas

    page_template()
    canvas = Canvas("title", width=2, height=2)
    canvas.add_panel(0, 0, width=2, height=2)
    canvas.png()
    page_plot(canvas)


def _plot_makers(run: Run) -> dict[str, Callable[[], "Canvas | None"]]:
    from nnrun.report.plots.run_plots import plot_makers  # late, so that even a broken Matplotlib costs only the plots

    return plot_makers(run)


def _schematic(run: Run) -> Schematic:
    """Of the best network, if the model averages several."""
    model = run.model
    encoder = model.encoder
    return make_schematic(model.topology, model.members[0], encoder.inputs.input_names(), encoder.output_names())
