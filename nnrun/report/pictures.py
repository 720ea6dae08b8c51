"""Makes the picture files of a run's directory: its plots, network.svg and report.html."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from nnrun.report.drawing.scene_builder import build_scene
from nnrun.report.drawing.schematic import Schematic, make_schematic
from nnrun.report.drawing.svg_writer import scene_to_svg
from nnrun.report.page.html_page import PageParts, report_page
from nnrun.report.page.leaders import Leaders
from nnrun.report.page.network_data import network_data
from nnrun.report.page.repetition import Repetition
from nnrun.results import Run

if TYPE_CHECKING:
    from nnrun.report.plots.canvas import Canvas

Made = TypeVar("Made")

PLOT_FILES = ("loss", "fit", "probabilities", "forecast", "pruning")  # the other plots are only on the page


def run_pictures(
    run: Run, repetition: Repetition | None = None, find_leaders: Callable[[Run], Leaders | None] = lambda run: None
) -> Iterator[tuple[str, bytes | Exception]]:
    """Each file's name and content. A file or a part of the page that fails gives its exception, and costs no other."""
    parts = PageParts(repetition)
    files: dict[str, bytes] = {}

    def attempt(name: str, make: Callable[..., Made], *arguments: object) -> Made | None:
        try:
            return make(*arguments)
        except Exception as error:
            parts.failures[name] = error
            return None

    def add_plot(name: str, make: Callable[[], "Canvas | None"]) -> None:
        from nnrun.report.page.plot_layout import page_plot

        if canvas := make():
            if name in PLOT_FILES:
                files[f"{name}.png"] = canvas.png()
            parts.plots[name] = page_plot(canvas)

    def add_diagram() -> None:
        schematic = _schematic(run)
        svg = scene_to_svg(build_scene(schematic, run.summary["name"]))
        files["network.svg"] = svg.encode()
        parts.network = network_data(schematic)
        parts.diagram = svg

    parts.leaders = attempt("the ranking of inputs", find_leaders, run)
    for name, make in (attempt("the plots", _plot_makers, run, parts.leaders) or {}).items():
        attempt(f"{name}.png" if name in PLOT_FILES else f"the plot of {name}", add_plot, name, make)
    attempt("network.svg", add_diagram)
    if page := attempt("report.html", report_page, run, parts):
        files["report.html"] = page.encode()
    yield from (files | parts.failures).items()


def _plot_makers(run: Run, leaders: Leaders | None) -> dict[str, Callable[[], "Canvas | None"]]:
    from nnrun.report.plots.run_plots import plot_makers  # late, so that even a broken Matplotlib costs only the plots

    return plot_makers(run, leaders.curves if leaders else None)


def _schematic(run: Run) -> Schematic:
    """Of the best network, if the model averages several."""
    model = run.model
    encoder = model.encoder
    return make_schematic(model.topology, model.members[0], encoder.inputs.input_names(), encoder.output_names())
