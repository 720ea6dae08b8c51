"""Makes the picture files of a run's directory: its plots, network.svg and report.html."""

from collections.abc import Callable, Iterator
from functools import cache

from nnrun.report.drawing.scene_builder import build_scene
from nnrun.report.drawing.schematic import Schematic, make_schematic
from nnrun.report.drawing.svg_writer import scene_to_svg
from nnrun.report.html_page import report_page
from nnrun.report.metric_lookup import reported_split
from nnrun.results import Run


def run_pictures(run: Run) -> Iterator[tuple[str, bytes | Exception]]:
    """Each file's name and content. One that fails gives its exception, and the others are still made."""
    made: dict[str, bytes | Exception] = {}
    schematic = cache(lambda: _schematic(run))
    makers: dict[str, Callable[[], bytes]] = {
        "loss.png": lambda: _loss_png(run),
        "fit.png": lambda: _fit_png(run),
        "forecast.png": lambda: _forecast_png(run),
        "probabilities.png": lambda: _probabilities_png(run),
        "network.svg": lambda: scene_to_svg(build_scene(schematic(), run.summary["name"])).encode(),
        "report.html": lambda: report_page(run, made, schematic).encode(),
    }
    if not (any(run.model.encoder.output_is_class) and run.scored.keys() - {"train"}):
        del makers["probabilities.png"]
    if "forecast" not in run.metrics[reported_split(run)]:
        del makers["forecast.png"]
    for name, make in makers.items():
        try:
            made[name] = make()
        except Exception as error:
            made[name] = error
        yield name, made[name]


def _schematic(run: Run) -> Schematic:
    """Of the best network, if the model averages several."""
    model = run.model
    encoder = model.encoder
    return make_schematic(model.topology, model.members[0], encoder.inputs.input_names(), encoder.output_names())


# These import late, so that even a broken Matplotlib costs only the plots.
def _loss_png(run: Run) -> bytes:
    from nnrun.report.plots import loss_plot

    title = run.summary["name"]
    if len(run.model.members) > 1:  # the average does better than any one's curve shows
        title += f": one of the {len(run.model.members):,} networks that the model averages"
    elif len(run.restarts) > 1:
        title += f": the best of {len(run.restarts):,} restarts"
    return loss_plot(run.curves, title)


def _fit_png(run: Run) -> bytes:
    from nnrun.report.plots import fit_plot

    return fit_plot(run)


def _forecast_png(run: Run) -> bytes:
    from nnrun.report.plots.forecast_panels import forecast_plot

    return forecast_plot(run)


def _probabilities_png(run: Run) -> bytes:
    from nnrun.report.plots import probabilities_plot

    return probabilities_plot(run)
