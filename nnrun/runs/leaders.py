"""Explains a run's model for its page, on so few rows that it costs a small part of the run."""

from nnrun.explaining.explanation import CURVES, Explanation
from nnrun.explaining.ranking import FEWEST_ROWS, row_work
from nnrun.report.page.leaders import Leaders
from nnrun.results import Run

PASSES_PER_ROW = 3  # in training: one forward, and two back
SHARE_OF_TRAINING = (
    0.01  # of its multiply-adds, for the ranking. With the curves and NumPy, the time is several times that
)
# In multiply-adds.
FREE_WORK = 1e8  # any run may spend this
MOST_WORK_OF_SHORT_RUN = 1e10  # on the fewest rows that can be ranked: under a second


def find_leaders(run: Run) -> Leaders | None:
    """On the training rows. None with one input or one row, or where even the fewest rows would cost too much."""
    model = run.model
    raw = run.scored["train"].raw
    if len(model.inputs) < 2 or len(raw) < 2:
        return None
    epochs = sum(restart["epochs"] for restart in run.restarts)
    training_work = PASSES_PER_ROW * epochs * len(raw) * model.topology.work
    budget = max(SHARE_OF_TRAINING * training_work, FREE_WORK)
    if min(FEWEST_ROWS, len(raw)) * row_work(model) > max(budget, MOST_WORK_OF_SHORT_RUN):
        return None
    lots = max(int(budget / (FEWEST_ROWS * row_work(model))), 1)  # a part of a tile of rows costs as much as a whole
    explanation = Explanation(model, raw, model.has_skill, most_rows=lots * FEWEST_ROWS)
    is_image = len(model.topology.input_shape) > 1  # one pixel's curve says nothing
    has_nodes = "pruning" not in run.summary  # pruning makes up its neurons' names
    return Leaders(
        inputs=explanation.inputs,
        nodes=explanation.nodes() if has_nodes else [],
        curves=explanation.curves(0 if is_image else CURVES),
        notes=[*explanation.sample_notes(), *(explanation.node_notes() if has_nodes else ())],
    )
