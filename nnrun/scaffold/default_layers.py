"""The network that `nnrun init` and the estimators use by default."""

from typing import Any

HIDDEN_NEURONS = 64
MOST_BINS, LEAST_BINS = 32, 4
MOST_BINNED_INPUTS = 1024  # more would make the first layer slow
MOST_BINNED_CELLS = 2**27  # rows x bins: half a gigabyte, once encoded
LEAST_ROWS_FOR_BINS = 50
# A free run adds up each step's error, so a driven system needs the close fit that `lm` gives a small network.
SYSTEM_NEURONS = 16
SYSTEM_TRAINING = {"optimizer": "lm", "l2": "auto", "folds": 3}
LEAST_ROWS_PER_PARAMETER = 4  # with fewer, the penalty of `lm` comes out too weak
MOST_SYSTEM_WORK = 1e9  # rows x parameters squared, of one iteration


def default_bins(rows: int, number_columns: int) -> int | None:
    """For `data.bins`: fewer for a wide or a long table, and None for one that cannot pay for any."""
    if not number_columns or rows < LEAST_ROWS_FOR_BINS:
        return None
    bins = min(MOST_BINS, min(MOST_BINNED_INPUTS, MOST_BINNED_CELLS // rows) // number_columns)
    return bins if bins >= LEAST_BINS else None


def system_layers(rows: int, inputs: int, output_neurons: int) -> list[dict[str, Any]] | None:
    """For `SYSTEM_TRAINING`. None where the rows are too few for it, or too many."""
    parameters = (inputs + 1) * SYSTEM_NEURONS + (SYSTEM_NEURONS + inputs + 1) * output_neurons
    values = rows * output_neurons
    if not LEAST_ROWS_PER_PARAMETER * parameters <= values <= MOST_SYSTEM_WORK / parameters**2:
        return None
    return [
        {"neurons": SYSTEM_NEURONS, "transfer": "tanh", "name": "hidden"},
        {"neurons": output_neurons, "from": ["hidden", "input"]},
    ]


def default_layers(output_neurons: int) -> list[dict[str, Any]]:
    """As a config writes them. The output also reads the input directly, so a straight line is easy to learn."""
    return [
        {"neurons": HIDDEN_NEURONS, "transfer": "auto"},
        {"neurons": HIDDEN_NEURONS, "transfer": "relu", "name": "hidden"},
        {"neurons": output_neurons, "from": ["hidden", "input"]},
    ]
