"""All the pictures of a run."""

from collections.abc import Callable, Iterator
from functools import cache

from nnrun.report.drawing.layout import lay_out
from nnrun.report.drawing.outline import Outline, outline_network
from nnrun.report.drawing.svg import scene_svg
from nnrun.report.page import report_page
from nnrun.results import Run


def run_pictures(run: Run) -> Iterator[tuple[str, bytes | Exception]]:
    """Each file's name and content. One that fails gives its exception, and the others are still made."""
    made: dict[str, bytes | Exception] = {}
    outline = cache(lambda: _outline(run))
    makers: dict[str, Callable[[], bytes]] = {
        "loss.png": lambda: _loss(run),
        "fit.png": lambda: _fit(run),
        "network.svg": lambda: scene_svg(lay_out(outline(), run.summary["name"])).encode(),
        "report.html": lambda: report_page(run, made, outline).encode(),
    }
    for name, make in makers.items():
        try:
            made[name] = make()
        except Exception as error:
            made[name] = error
        yield name, made[name]


def _outline(run: Run) -> Outline:
    model, encoder = run.model, run.model.encoder
    return outline_network(model.topology, model.members[0], encoder.inputs.input_names(), encoder.output_names())


# These two import late, so that even a broken Matplotlib costs only the plots.
def _loss(run: Run) -> bytes:
    from nnrun.report.plots import loss_plot

    which = f": the best of {len(run.restarts):,} restarts" * (len(run.restarts) > 1)
    return loss_plot(run.curves, run.summary["name"] + which)


def _fit(run: Run) -> bytes:
    from nnrun.report.plots import fit_plot

    return fit_plot(run)
