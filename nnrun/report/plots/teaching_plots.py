"""Pictures for teaching, of a model with one or two inputs: its map of answers, and its fit as training went on."""

import math

import numpy as np

from nnrun.report.metric_lookup import reported_split
from nnrun.report.plots.canvas import Canvas
from nnrun.report.plots.input_space import InputSpace, can_draw_input_space
from nnrun.results import Run

MAX_STAGES = 6
STAGES_ACROSS = 3

# In inches.
MAP_WIDTH, MAP_HEIGHT = 6.0, 4.8
STAGE_WIDTH, STAGE_HEIGHT = 3.4, 3.0


def map_plot(run: Run) -> Canvas | None:
    """The decision boundary, or a number's levels, under the reported split's rows. None without two inputs."""
    model = run.model
    if len(model.inputs) != 2 or not can_draw_input_space(model):
        return None
    split = reported_split(run)
    space = InputSpace(model, run.scored[split])
    canvas = Canvas(f"{run.summary['name']}: {model.targets[0]}", MAP_WIDTH, space.legend_height + MAP_HEIGHT)
    space.add_legend(canvas)
    axes = canvas.add_panel(0, space.legend_height, MAP_WIDTH, MAP_HEIGHT)
    space.draw(axes, model.mean_outputs(space.grid), f"the model's answers, under the {split} rows")
    return canvas


def stages_plot(run: Run) -> Canvas | None:
    """A panel for each of a few epochs, from the first to the kept one. None if the run recorded too few."""
    model = run.model
    if len(run.stages) < 2 or not can_draw_input_space(model):
        return None
    recorded = sorted(run.stages)
    picks = np.linspace(0, len(recorded) - 1, min(MAX_STAGES, len(recorded))).round().astype(int)
    epochs = [recorded[pick] for pick in picks]
    members = np.array([run.stages[epoch] for epoch in epochs], model.members.dtype)
    space = InputSpace(model, run.scored["train"])
    outputs = model.with_members(members).member_outputs(space.grid)

    height = space.legend_height + STAGE_HEIGHT * math.ceil(len(epochs) / STAGES_ACROSS)
    canvas = Canvas(f"{run.summary['name']}: the fit during training", STAGES_ACROSS * STAGE_WIDTH, height)
    space.add_legend(canvas)
    for index, epoch in enumerate(epochs):
        row, column = divmod(index, STAGES_ACROSS)
        top = space.legend_height + row * STAGE_HEIGHT
        axes = canvas.add_panel(column * STAGE_WIDTH, top, STAGE_WIDTH, STAGE_HEIGHT)
        remark = {0: ": start", epochs[-1]: ": kept"}.get(epoch, "")
        space.draw(axes, outputs[:, index], f"epoch {epoch:,}{remark}")
    return canvas
